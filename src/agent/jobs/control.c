/* Pause, Resume and Cancel. */
#include <inttypes.h>

#include "agent/exec/job_lookup.h"
#include "agent/jobs/record.h"
#include "agent/rpc/methods.h"
#include "agent/state/module.h"
#include "format/spec.h"

static int control(Call *call, const json_t *request, bool ended_is_fine,
                   void (*change)(Core *core, Job *job), Error *error) {
    int r = call_read_ids(call, request, BATCH_JOBS_MAX, error);
    if (r >= 0)
        r = call_narrow_ids(call, request, error);
    for (size_t i = 0; r >= 0 && i < call->ids.count; i++) {
        CLEANUP(stored_job_clear) StoredJob job = {};
        r = call_find_job(call, call->ids.items[i], &job, error);
        if (r >= 0 && state_is_ended(job.progress.state) && !ended_is_fine)
            r = error_set(error, EINVAL, "job %" PRIu64 " has already ended (%s)", job.id,
                          job_state_names[job.progress.state]);
    }
    if (r < 0)
        return r;
    /* The latest first, so that a job named with its prerequisite has its own reason. */
    for (size_t i = call->ids.count; i-- > 0;) {
        Job *job = core_find_job(call->agent->core, call->ids.items[i]);
        if (job)
            change(call->agent->core, job);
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

static const Method methods[] = {
    {"Pause", method_pause, STRINGS("ids", "states"), .scope = SCOPE_CONTROL, .makes_room = true},
    {"Resume", method_resume, STRINGS("ids", "states"), .scope = SCOPE_CONTROL, .makes_room = true},
    {"Cancel", method_cancel, STRINGS("ids", "states"), .scope = SCOPE_CONTROL, .makes_room = true},
    {},
};

const Module control_module = {.methods = methods};
