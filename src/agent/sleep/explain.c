#include "agent/sleep/explain.h"

#include "base/memory.h"
#include "format/units.h"

/* To the second, since it is stale when it is read. */
static ShortText roughly(usec_t duration) {
    return format_duration(MAX((duration + USEC_PER_SEC / 2) / USEC_PER_SEC, 1) * USEC_PER_SEC);
}

static char *explain_work(const Judge *judge) {
    switch (judge->work) {
    case WORK_CPU:
        return string_format("It stays awake because it uses %.0f%% of a CPU by itself.",
                             MAX(judge->cpus * 100, 1));
    case WORK_DISK:
        return string_copy("It stays awake because it reads or writes a disk by itself.");
    case WORK_REPLY:
        break;
    }
    return string_copy("It stays awake because it waits for another server's reply.");
}

static char *explain_quiet(const Judge *judge, usec_t now) {
    usec_t left_usec = judge->used_at + judge->idle_usec - now;
    if (left_usec <= 0)
        return string_copy("It has had no request for its idle time, and sleeps as soon as it is calm.");
    return string_format("It has had no request or work for %s, and sleeps in %s unless one comes.",
                         roughly(now - judge->used_at).text, roughly(left_usec).text);
}

static char *explain_state(const Judge *judge, const SocketCensus *census, usec_t now) {
    const SleeperStatus *status = &judge->status;
    CLEANUP(freep) char *obstacle = census_obstacle_text(census);
    bool is_idle = status->state == SLEEPER_CONNECTED || status->state == SLEEPER_QUIET;
    bool is_unknown = status->state <= SLEEPER_NOT_LISTENING && !census_is_whole(census);
    if (obstacle && (is_idle || is_unknown))
        return string_format("It stays awake because %s.", obstacle);
    switch (status->state) {
    case SLEEPER_STARTING:
        return string_copy("It does not listen on any socket yet, and stays awake until it does.");
    case SLEEPER_NOT_LISTENING:
        return string_copy("It does not listen on any socket, so it stays awake: no request could wake it.");
    case SLEEPER_ANSWERING:
        return string_format("It is answering requests, and sleeps once it has had none for %s.",
                             format_duration(judge->idle_usec).text);
    case SLEEPER_BUSY:
        return explain_work(judge);
    case SLEEPER_CONNECTED:
    case SLEEPER_QUIET:
        return explain_quiet(judge, now);
    case SLEEPER_ASLEEP:
        return string_format("It fell asleep after %s without a request or work.",
                             format_duration(judge->idle_usec).text);
    case SLEEPER_SUSPENDED:
        break;
    }
    return string_copy("No request wakes it while it is paused.");
}

char *judge_explain(const Judge *judge, const SocketCensus *census, bool has_health, usec_t now) {
    CLEANUP(freep) char *sentence = explain_state(judge, census, now);
    bool takes_checks_for_requests = has_health && judge->sockets.listens && !judge->sees_inet;
    return string_format("%s%s", sentence,
                         takes_checks_for_requests
                             ? " The eBPF probes do not see its traffic, so health checks count as requests."
                             : "");
}
