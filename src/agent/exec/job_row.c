#include "agent/exec/job_row.h"

#include "agent/exec/reason.h"
#include "agent/exec/resources.h"
#include "agent/exec/run.h"
#include "agent/state/backlog.h"
#include "host/joblog.h"

/* As a shell reports them. */
#define STATUS_CANNOT_RUN 126
#define STATUS_NOT_FOUND 127

static void take_status(StoredJob *job, const AttemptEnd *end) {
    switch (end->ending) {
    case ENDING_EXITED:
        job->exit_code = end->code;
        break;
    case ENDING_SIGNALED:
        job->signal = end->code;
        break;
    case ENDING_NO_PROGRAM:
        job->exit_code = end->code == ENOENT ? STATUS_NOT_FOUND : STATUS_CANNOT_RUN;
        break;
    case ENDING_NO_DIRECTORY:
    case ENDING_NO_INPUT:
    case ENDING_NO_OUTPUT:
    case ENDING_NO_ERROR_FILE:
    case ENDING_NO_LISTEN:
    case ENDING_NO_TERMINAL:
    case ENDING_NO_IDENTITY:
    case ENDING_NO_RESOURCES:
        job->exit_code = STATUS_CANNOT_RUN;
        break;
    case ENDING_LOST:
        break;
    }
}

char *job_pool_name(const Agent *agent, const Job *job) {
    const Pool *pool = job_pool(agent->core, job);
    return pool ? string_copy(pool->terms.name) : NULL;
}

void job_refresh(Agent *agent, StoredJob *stored) {
    const Job *job = core_find_job(agent->core, stored->id);
    if (!job || state_is_ended(stored->progress.state))
        return;
    const Run *run = job->run;
    const AttemptEnd *end = run && run->has_end ? &run->end : NULL;
    stored->progress = job->progress;
    backlog_refresh_times(job, stored);
    free(stored->pool);
    stored->pool = job_pool_name(agent, job);
    free(stored->indices);
    stored->indices = job->progress.state == JOB_QUEUED ? NULL : resources_print_indices(job);
    if (end) {
        usage_add(&stored->usage, &end->usage);
        stored->charge += run->charge.sums.charge;
        stored->log_cut_bytes += end->unlogged_bytes;
        stored->strays = end->strays;
    }
    if (job_is_started(job) && stored->started_at == 0)
        stored->started_at = job->progress.since + wall_offset();
    if (!job_is_ended(job))
        return;
    stored->ended_at = job->progress.since + wall_offset();
    stored->log_bytes = job->progress.attempt > 0 ? joblog_size(agent->logs_fd, job->id) : 0;
    if (stored->log_bytes >= JOBLOG_MIN_BYTES)
        stored->log_cut_bytes += joblog_cut_bytes(agent->logs_fd, job->id);
    /* An earlier attempt's status is not that of a job cancelled before its retry. */
    if (end &&
        (end->id.number != job->progress.attempt || !(end->stopped || job->progress.why == WHY_EXITED)))
        end = NULL;
    if (end)
        take_status(stored, end);
    stored->reason = reason_ended(agent, job, stored, end);
}

int job_load(Agent *agent, JobId id, StoredJob *ret) {
    int r = store_get_job(agent->store, id, ret);
    if (r >= 0)
        job_refresh(agent, ret);
    return r;
}

int64_t job_log_cut_bytes(const Agent *agent, const StoredJob *stored) {
    bool is_counted = state_is_ended(stored->progress.state) && stored->log_cut_bytes != LOG_CUT_UNKNOWN;
    if (is_counted || stored->progress.attempt == 0)
        return stored->log_cut_bytes;
    return MAX(stored->log_cut_bytes, 0) + joblog_cut_bytes(agent->logs_fd, stored->id);
}
