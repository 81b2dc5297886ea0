#include "agent/services/report.h"

#include "agent/exec/reason.h"
#include "agent/exec/run.h"
#include "agent/services/stop_after.h"
#include "core/service.h"
#include "format/units.h"

const char *const service_state_names[SERVICE_STATE_COUNT] = {
    "queued", "starting", "running", "frozen", "stopped", "restarting", "paused", "removing",
};

ServiceState service_state(const Service *service) {
    const Job *job = service->job;
    if (job_is_ended(job) || job->progress.stop == STOP_CANCEL)
        return SERVICE_REMOVING;
    if (job->progress.paused)
        return SERVICE_PAUSED;
    if (job->progress.stop != STOP_NONE)
        return SERVICE_RESTARTING;
    if (!job_is_started(job))
        return job->held && !service->refusal ? SERVICE_RESTARTING : SERVICE_QUEUED;
    if (!service->sleeper)
        return service_is_stopped(service) ? SERVICE_STOPPED : SERVICE_STARTING;
    SleeperState state = sleeper_status(service->sleeper)->state;
    if (state == SLEEPER_STARTING || state == SLEEPER_NOT_LISTENING)
        return SERVICE_STARTING;
    return state == SLEEPER_ASLEEP ? SERVICE_FROZEN : SERVICE_RUNNING;
}

static char *failures_text(const Service *service) {
    if (service->backoff.failures < 2)
        return string_copy(service->failure);
    return string_format("it has failed %u times in a row; %s", service->backoff.failures, service->failure);
}

static char *awake_reason(const Service *service) {
    const SleeperStatus *status = sleeper_status(service->sleeper);
    const Tie *tie = service_kept_awake_by(service->job);
    if (tie)
        return string_copy(tie->waiter == service->job ? "it is waiting for a job"
                                                       : "a job wants a file lock that it holds");
    switch (status->state) {
    case SLEEPER_STARTING:
        if (service->backoff.failures >= 2)
            return failures_text(service);
        return service->failure ? string_format("it does not listen yet; last time: %s", service->failure)
                                : string_copy("it does not listen yet");
    case SLEEPER_NOT_LISTENING:
        return string_copy("it has never listened on a socket, so it cannot sleep");
    case SLEEPER_ANSWERING:
        return string_copy("it is answering requests");
    case SLEEPER_CONNECTED:
        return string_copy(sleeper_has_unread_input(service->sleeper) ? "it has input that it has not read"
                                                                      : "a client is connected");
    case SLEEPER_BUSY:
        return string_copy("it is busy with work of its own");
    case SLEEPER_ASLEEP:
        return string_copy(sleeper_is_reclaimed(service->sleeper)
                               ? "asleep until it is asked; its memory was reclaimed"
                               : "asleep until it is asked");
    case SLEEPER_QUIET:
    case SLEEPER_SUSPENDED:
        break;
    }
    return string_format("it sleeps once it has been idle for %s", format_duration(service->idle_usec).text);
}

char *service_reason(const Service *service) {
    const Job *job = service->job;
    ServiceState state = service_state(service);
    if (state == SERVICE_REMOVING)
        return string_copy("it is being removed");
    if (state == SERVICE_STOPPED)
        return service_stopped_reason(service);
    if (state != SERVICE_PAUSED && job->held && service->refusal)
        return string_copy(service->refusal);
    if (state != SERVICE_PAUSED && job->held && service->failure)
        return failures_text(service);
    if (state != SERVICE_PAUSED && job->progress.stop == STOP_NONE && service->sleeper)
        return awake_reason(service);
    return reason_unfinished(service->agent, NULL, job);
}

static void put_memory(json_t *record, const Job *job) {
    Cgroup *cgroup = job->run ? run_cgroup(job->run) : NULL;
    int64_t bytes;
    bool is_known = cgroup && cgroup_read_memory(cgroup, &bytes) >= 0;
    json_object_set_new(record, "memory_bytes", is_known ? json_integer(bytes) : json_null());
}

json_t *service_describe(const Service *service) {
    const Job *job = service->job;
    ServiceState state = service_state(service);
    CLEANUP(freep) char *reason = service_reason(service);
    bool backs_off = state == SERVICE_RESTARTING && service->backoff.until > agent_now();
    json_t *record =
        must(json_pack("{s:s, s:s, s:I, s:I}", "name", service->name, "state", service_state_names[state],
                       "job", (json_int_t)job->id, "uid", (json_int_t)job->user->uid));
    json_put_bytes(record, "reason", reason);
    json_put_strv(record, "addresses",
                  service->sleeper ? sleeper_addresses(service->sleeper) : &service->listen);
    json_put_bytes(record, "since", format_timestamp(job->progress.since + wall_offset()).text);
    json_put_bytes(record, "last_failure", service->failure);
    json_put_bytes(record, "restart_at",
                   backs_off ? format_timestamp(service->backoff.until + wall_offset()).text : NULL);
    json_object_update_new(record,
                           must(json_pack("{s:I, s:f, s:b}", "starts", (json_int_t)job->progress.attempt,
                                          "idle_s", usec_to_seconds(service->idle_usec), "reclaimed",
                                          service->sleeper && sleeper_is_reclaimed(service->sleeper))));
    put_memory(record, job);
    return record;
}

void services_count(const Agent *agent, uid_t uid, int64_t ret[SERVICE_STATE_COUNT]) {
    memset(ret, 0, SERVICE_STATE_COUNT * sizeof(*ret));
    list_foreach (Service, service, services_all(agent), link) {
        ret[service_state(service)] += uid == EVERY_USER || uid == service->job->user->uid;
    }
}
