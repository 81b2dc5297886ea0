#include "agent/jobs/timing.h"

#include <inttypes.h>

#include "agent/exec/job_lookup.h"
#include "agent/jobs/record.h"
#include "agent/rpc/methods.h"
#include "agent/state/module.h"
#include "core/start_time.h"
#include "format/condition.h"
#include "format/units.h"

/* A time that a script has just worked out may be over by the time that it arrives. */
#define PAST_ALLOWED_USEC USEC_PER_MINUTE

typedef struct Timing {
    sd_event_source *timer; /* on the wall clock, so that the kernel follows its leaps and a suspend */
    usec_t due_at;          /* of that; USEC_NEVER while it is off */
} Timing;

static int check_window(const Spec *spec, usec_t now, Error *error) {
    for (size_t i = 0; i < spec->when.count && !spec->must_finish; i++) {
        CLEANUP(condition_clear) Condition condition = {};
        if (condition_parse(spec->when.items[i], now, &condition, error) >= 0 &&
            condition.dimension == DIMENSION_TIME && condition.until <= spec->begin_at)
            return error_set(error, EINVAL, "it could not start until its --when time has ended, at %s",
                             format_timestamp(condition.until).text);
    }
    return 0;
}

int timing_admit(Spec *spec, bool is_new, Error *error) {
    if (spec->begin_at == 0 && spec->delay_usec == 0)
        return 0;
    usec_t now = clock_usec(CLOCK_REALTIME);
    if (spec->delay_usec > 0)
        spec->begin_at = (now + spec->delay_usec + USEC_PER_MSEC - 1) / USEC_PER_MSEC * USEC_PER_MSEC;
    else if (is_new && spec->begin_at < now - PAST_ALLOWED_USEC)
        return error_set(error, EINVAL, "begin: that time passed %s ago; to start at once, leave it out",
                         format_duration(now - spec->begin_at).text);
    else if (is_new && spec->begin_at > now + DURATION_MAX_USEC + PAST_ALLOWED_USEC)
        return error_set(error, EINVAL, "begin: %s is more than %s away",
                         format_timestamp(spec->begin_at).text, format_duration(DURATION_MAX_USEC).text);
    spec->delay_usec = 0;
    return check_window(spec, now, error);
}

void timing_renew(Spec *spec) {
    spec->hold = false;
    if (spec->begin_at <= clock_usec(CLOCK_REALTIME))
        spec->begin_at = 0;
}

static bool names_start(const char *option) {
    return option && (strcasecmp(option, "begin") == 0 || strcasecmp(option, "delay") == 0);
}

bool timing_is_set_by(const json_t *request) {
    const json_t *unset = json_object_get(request, "unset");
    for (size_t i = 0; i < json_array_size(unset); i++)
        if (names_start(json_string_value(json_array_get(unset, i))))
            return true;
    const char *key;
    json_t *value;
    json_object_foreach (json_object_get(request, "set"), key, value)
        if (names_start(key) && !json_is_null(value))
            return true;
    return false;
}

int call_check_requeue(const Call *call, JobId id, Error *error) {
    CLEANUP(stored_job_clear) StoredJob stored = {};
    int r = call_find_job(call, id, &stored, error);
    if (r < 0)
        return r;
    const Job *job = core_find_job(call->agent->core, id);
    const char *problem = !job || job_is_ended(job) ? "has already ended; `nigh rerun` queues a copy"
                          : job->terms.service      ? "is a service; use `nigh service restart`"
                          : stored.attached         ? "belongs to a `nigh run`, and so runs only once"
                          : job->progress.stop == STOP_CANCEL ? "is being cancelled"
                                                              : NULL;
    return problem ? error_set(error, EINVAL, "job %" PRIu64 " %s", id, problem) : 0;
}

/* The reply does not wait for the stop, since the caller may be one of the job's own processes. */
static int method_requeue(Call *call, const json_t *request, Error *error) {
    Agent *agent = call->agent;
    if (transaction_failure(agent))
        return error_set(error, EIO, "%s; nothing was changed", transaction_failure(agent)->message);
    bool hold = false;
    int r = json_get_boolean(request, "hold", &hold, error);
    if (r >= 0)
        r = call_read_ids(call, request, BATCH_JOBS_MAX, error);
    for (size_t i = 0; r >= 0 && i < call->ids.count; i++)
        r = call_check_requeue(call, call->ids.items[i], error);
    if (r < 0)
        return r;
    for (size_t i = 0; i < call->ids.count; i++) {
        Job *job = core_find_job(agent->core, call->ids.items[i]);
        core_requeue(agent->core, job, agent_now());
        if (hold)
            core_set_paused(agent->core, job, true, agent_now());
    }
    return call_reply_when_stored(call, call_answer_outcomes);
}

/* The flush that follows does the rest. */
static int on_due(sd_event_source *source, uint64_t now, void *userdata) {
    ((Timing *)userdata)->due_at = USEC_NEVER;
    return 0;
}

static int timing_restore(Agent *agent, Error *error) {
    Timing *self = agent->timing;
    self->due_at = USEC_NEVER;
    int r = sd_event_add_time(agent->event, &self->timer, CLOCK_REALTIME, UINT64_MAX, 1, on_due, self);
    return r < 0 ? error_errno(error, r, "cannot set a timer") : 0;
}

static void timing_advance(Agent *agent, usec_t now) {
    agent->core->wall_offset_usec = wall_offset();
}

static usec_t timing_settle(Agent *agent, usec_t now) {
    Timing *self = agent->timing;
    usec_t next = core_next_start(agent->core);
    if (next == self->due_at)
        return USEC_NEVER;
    self->due_at = next;
    sd_event_source_set_time(self->timer, (uint64_t)next);
    sd_event_source_set_enabled(self->timer, next == USEC_NEVER ? SD_EVENT_OFF : SD_EVENT_ONESHOT);
    return USEC_NEVER;
}

static void timing_free(Agent *agent) {
    sd_event_source_disable_unref(agent->timing->timer);
}

static const Method methods[] = {
    {"Requeue", method_requeue, STRINGS("ids", "hold"), .writes = true},
    {},
};

const Module timing_module = {
    .state = {offsetof(Agent, timing), sizeof(Timing)},
    .methods = methods,
    .restore = timing_restore,
    .free = timing_free,
    .advance = timing_advance,
    .settle = timing_settle,
};
