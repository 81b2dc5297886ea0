#include "agent/jobs/keys.h"

#include "store/arrays.h"

/* How far a cancellation is followed up its chain of --after. */
#define CHAIN_MAX 64

static bool load_cause(Agent *agent, JobId id, JobProgress *ret, bool *ret_closed) {
    StoredArray array = {};
    if (store_get_array(agent->store, id, &array) >= 0 && array.jobs[JOB_QUEUED] == 0)
        id = array.first_failure;
    if (store_get_job_cause(agent->store, id, ret, ret_closed) < 0)
        return false;
    const Job *job = core_find_job(agent->core, id);
    if (job)
        *ret = job->progress;
    return true;
}

static bool context_cancelled(Agent *agent, JobId id) {
    JobProgress progress;
    bool closed = false;
    if (!load_cause(agent, id, &progress, &closed))
        return false;
    /* Where the first cause cannot be found, its own window decides. */
    for (int steps = 0; progress.why == WHY_DEPENDENCY_FAILED; steps++)
        if (steps == CHAIN_MAX || !load_cause(agent, progress.other, &progress, &(bool){0}))
            return closed;
    return (progress.state == JOB_CANCELLED || progress.stop == STOP_CANCEL) &&
           (progress.why == WHY_PROXIMITY || progress.why == WHY_NO_ROOM || progress.why == WHY_CALENDAR);
}

JobId key_holder(Agent *agent, JobId id) {
    if (id == 0 || !context_cancelled(agent, id))
        return id;
    store_release_key(agent->store, id);
    return 0;
}
