#include "agent/jobs/keys.h"

#include "agent/state/backlog.h"
#include "core/array.h"
#include "store/arrays.h"

/* How far a cancellation is followed up its chain of --after. */
#define CHAIN_MAX 64

/* 0 unless the array has ended without success. The store may not have its tasks' ends yet. */
static JobId first_failure(const Core *core, const StoredArray *array) {
    const Array *live = core_find_array(core, array->id);
    if (live ? live->unfinished > 0 : array->jobs[JOB_QUEUED] > 0)
        return 0;
    for (JobId id = array->id + 1; live && array->first_failure == 0 && id <= array->last; id++) {
        const Job *task = core_find_job(core, id);
        if (task && task->progress.state != JOB_DONE)
            return id;
    }
    return array->first_failure;
}

static bool load_cause(Agent *agent, JobId id, JobProgress *ret, bool *ret_closed) {
    StoredArray array = {};
    if (store_get_array(agent->store, id, &array) >= 0)
        id = first_failure(agent->core, &array);
    if (store_get_job_cause(agent->store, id, ret, ret_closed) < 0)
        return false;
    const Job *job = core_find_job(agent->core, id);
    if (!job)
        return true;
    StoredJob noted = {};
    backlog_refresh_times(job, &noted);
    *ret = job->progress;
    *ret_closed |= noted.closed_at > 0;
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

bool key_is_kept_by(Agent *agent, JobId id) {
    return id > 0 && !context_cancelled(agent, id);
}

JobId key_holder(Agent *agent, JobId id) {
    if (id == 0 || !context_cancelled(agent, id))
        return id;
    store_release_key(agent->store, id);
    return 0;
}
