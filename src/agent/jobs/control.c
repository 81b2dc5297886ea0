/* Pause, Resume and Cancel. */
#include <inttypes.h>

#include "agent/exec/attach.h"
#include "agent/exec/job_lookup.h"
#include "agent/exec/keeper.h"
#include "agent/jobs/record.h"
#include "agent/rpc/methods.h"
#include "agent/state/backlog.h"
#include "agent/state/module.h"
#include "format/spec.h"

static int read_jobs(Call *call, const json_t *request, bool ended_is_fine, Error *error) {
    int r = call_read_ids(call, request, BATCH_JOBS_MAX, error);
    if (r >= 0)
        r = call_narrow_ids(call, request, error);
    for (size_t i = 0; r >= 0 && i < call->ids.count; i++) {
        const Job *live = core_find_job(call->agent->core, call->ids.items[i]);
        if (live && !job_is_ended(live) && client_may_see_live_job(call->client, live))
            continue;
        CLEANUP(stored_job_clear) StoredJob job = {};
        r = call_find_job(call, call->ids.items[i], &job, error);
        if (r >= 0 && state_is_ended(job.progress.state) && !ended_is_fine)
            r = error_set(error, EINVAL, "job %" PRIu64 " has already ended (%s)", job.id,
                          job_state_names[job.progress.state]);
    }
    return r;
}

static int control(Call *call, const json_t *request, bool ended_is_fine,
                   void (*change)(Core *core, Job *job), Error *error) {
    int r = read_jobs(call, request, ended_is_fine, error);
    if (r < 0)
        return r;
    /* The latest first, so that a job named with its prerequisite has its own reason. */
    for (size_t i = call->ids.count; i-- > 0;) {
        Job *job = core_find_job(call->agent->core, call->ids.items[i]);
        if (!job)
            continue;
        change(call->agent->core, job);
        backlog_note_repeat(call->agent, job);
    }
    return call_reply_when_applied(call, call_answer_outcomes);
}

static void pause_job(Core *core, Job *job) {
    core_set_paused(core, job, true, agent_now());
}

static void resume_job(Core *core, Job *job) {
    core_set_paused(core, job, false, agent_now());
}

static void cancel_job(Core *core, Job *job) {
    core_cancel(core, job, WHY_CANCELLED, 0, agent_now());
}

static int method_pause(Call *call, const json_t *request, Error *error) {
    return control(call, request, false, pause_job, error);
}

static int method_resume(Call *call, const json_t *request, Error *error) {
    return control(call, request, false, resume_job, error);
}

static int method_cancel(Call *call, const json_t *request, Error *error) {
    return control(call, request, true, cancel_job, error);
}

static int read_signal(const Call *call, const json_t *request, JobSignal *ret, Error *error) {
    CLEANUP(freep) char *text = NULL;
    int r = json_get_bytes(request, "signal", &text, error);
    if (r <= 0)
        return r ?: error_set(error, EINVAL, "the request needs a \"signal\"");
    if (job_signal_parse(text, ret, error) < 0)
        return -EINVAL;
    if (ret->scope != SIGNAL_TO_GROUP && keeper_is_first_release(call->agent))
        return error_set(error, EOPNOTSUPP, "the keeper is too old to send any but group:SIGNAL: %s",
                         keeper_upgrade_advice(call->agent) ?: "restart it");
    return 0;
}

/* Answers with the jobs that it reached. */
static int method_signal_jobs(Call *call, const json_t *request, Error *error) {
    JobSignal signal = {};
    int r;
    if ((r = read_signal(call, request, &signal, error)) < 0 ||
        (r = read_jobs(call, request, true, error)) < 0)
        return r;
    CLEANUP(job_ids_clear) JobIds named = call->ids;
    call->ids = (JobIds){};
    for (size_t i = named.count; i-- > 0;) {
        Job *job = core_find_job(call->agent->core, named.items[i]);
        if (job && !job_is_ended(job) && job_signal(call->agent, job, signal))
            job_ids_push(&call->ids, named.items[i]);
    }
    job_ids_sort(&call->ids);
    return call_reply_when_applied(call, call_answer_outcomes);
}

static const Method methods[] = {
    {"Pause", method_pause, STRINGS("ids", "states"), .scope = SCOPE_CONTROL, .makes_room = true},
    {"Resume", method_resume, STRINGS("ids", "states"), .scope = SCOPE_CONTROL, .makes_room = true},
    {"Cancel", method_cancel, STRINGS("ids", "states"), .scope = SCOPE_CONTROL, .makes_room = true},
    {"SignalJobs", method_signal_jobs, STRINGS("ids", "states", "signal"), .makes_room = true},
    {},
};

const Module control_module = {.methods = methods};
