#include "agent/exec/caller.h"

#include <inttypes.h>

#include "core/need.h"
#include "host/cgroup.h"

/* Each level keeps its processes and its memory, outside the slots. */
#define NESTING_MAX 32

Job *call_find_caller(const Call *call) {
    const Agent *agent = call->agent;
    const Client *client = call->client;
    AttemptId attempt;
    if (client->has_token || !agent->keeper || agent->core->started.count == 0 ||
        cgroup_attempt_of(keeper_link_info(agent->keeper)->tree, client->pid, &attempt) < 0)
        return NULL;
    /* The PID may be another process's by now. That can gain the client only a job that it could cancel. */
    Job *job = core_find_job(agent->core, attempt.job);
    bool is_current = job && job_is_started(job) && job->progress.attempt == attempt.number;
    return is_current && client_may_see(client, job->user->uid) ? job : NULL;
}

static void push_id(Job *job, void *ids) {
    job_ids_push(ids, job->id);
}

JobIds caller_held_up(Core *core, Job *caller) {
    JobIds ids = {};
    job_ids_push(&ids, caller->id);
    core_visit_waiters(core, caller, push_id, &ids);
    job_ids_sort(&ids);
    return ids;
}

/* Replaces the jobs with those that are blocked for them. */
static void climb(const Core *core, JobIds *level) {
    CLEANUP(job_ids_clear) JobIds below = *level;
    *level = (JobIds){};
    for (size_t i = 0; i < below.count; i++) {
        list_foreach (Tie, tie, job_waiter_ties(core_find_job(core, below.items[i])), of_job) {
            if (tie->kind == TIE_CALL)
                job_ids_push(level, tie->waiter->id);
        }
    }
    job_ids_sort(level);
}

static bool is_innermost(const Core *core, const Job *job) {
    CLEANUP(job_ids_clear) JobIds level = {};
    job_ids_push(&level, job->id);
    for (int depth = 1; depth < NESTING_MAX && level.count > 0; depth++)
        climb(core, &level);
    return level.count > 0;
}

int caller_check_wait(Core *core, Job *caller, const JobIds *ids, Error *error) {
    if (job_ids_find(ids, caller->id))
        return error_set(error, EINVAL, "job %" PRIu64 " cannot wait for itself", caller->id);
    CLEANUP(job_ids_clear) JobIds held_up = caller_held_up(core, caller);
    for (size_t i = 0; i < held_up.count; i++)
        if (job_ids_find(ids, held_up.items[i]))
            return error_set(error, EINVAL,
                             "job %" PRIu64 " cannot wait for job %" PRIu64
                             ", which cannot end before it does",
                             caller->id, held_up.items[i]);
    if (ids->count > 0 && is_innermost(core, caller))
        return error_set(error, E2BIG, "jobs that wait for jobs can be nested only %d deep", NESTING_MAX);
    return 0;
}
