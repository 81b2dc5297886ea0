#include "agent/exec/caller.h"

#include <inttypes.h>

#include "agent/exec/pipes.h"
#include "agent/exec/resources.h"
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

/* Lists the job and those that are blocked for it, through any number of calls. Returns how deep it is. */
static int list_nest(const Core *core, const Job *job, JobIds *nest) {
    CLEANUP(job_ids_clear) JobIds level = {};
    job_ids_push(&level, job->id);
    int depth = 0;
    for (; depth < NESTING_MAX && level.count > 0; depth++) {
        for (size_t i = 0; i < level.count; i++)
            job_ids_push(nest, level.items[i]);
        climb(core, &level);
    }
    job_ids_sort(nest);
    return depth;
}

/* Of memory or a resource, which are not lent. */
static int64_t part_of(const Core *core, const Job *job, const Limit *limit) {
    const struct Portion *portion = job_portion_at(job, limit);
    if (portion)
        return portion->count;
    return limit == &core->memory || limit == &job->user->memory ? job->terms.memory_bytes : 0;
}

static bool leaves_room(const Core *core, const JobIds *nest, const Job *job, const Limit *limit) {
    int64_t wanted = MIN(part_of(core, job, limit), limit->capacity), held = 0;
    for (size_t i = 0; wanted > 0 && i < nest->count; i++)
        held += part_of(core, core_find_job(core, nest->items[i]), limit);
    return held <= limit->capacity - wanted;
}

/* What the job can never have while the nest waits for it, or NULL. */
static const char *find_lack(const Core *core, const JobIds *nest, const Job *job) {
    if (!job || job->progress.state != JOB_QUEUED)
        return NULL;
    for (size_t i = 0; job->holdings && i < job->holdings->count; i++)
        if (!leaves_room(core, nest, job, &job->holdings->items[i].resource->limit))
            return job->holdings->items[i].resource->name;
    bool fits =
        leaves_room(core, nest, job, &job->user->memory) && leaves_room(core, nest, job, &core->memory);
    return fits ? NULL : "--memory";
}

static int check_nest(const Core *core, const Job *caller, const JobIds *ids, Error *error) {
    CLEANUP(job_ids_clear) JobIds nest = {};
    if (list_nest(core, caller, &nest) == NESTING_MAX)
        return error_set(error, E2BIG, "jobs that wait for jobs can be nested only %d deep", NESTING_MAX);
    for (size_t i = 0; i < ids->count; i++) {
        const char *lack = find_lack(core, &nest, core_find_job(core, ids->items[i]));
        if (lack)
            return error_set(error, EDQUOT,
                             "job %" PRIu64 " cannot wait for job %" PRIu64 ", which wants more %s than %s",
                             caller->id, ids->items[i], lack,
                             nest.count > 1 ? "it and the jobs around it leave" : "it leaves");
    }
    return 0;
}

int caller_check_wait(Core *core, Job *caller, const JobIds *ids, Error *error) {
    if (job_ids_find(ids, caller->id))
        return error_set(error, EINVAL, "job %" PRIu64 " cannot wait for itself", caller->id);
    CLEANUP(job_ids_clear) JobIds held_up = caller_held_up(core, caller);
    /* A writer can end before its reader does, if that reads on or the pipe has room. */
    for (size_t i = 0; i < held_up.count; i++)
        if (job_ids_find(ids, held_up.items[i]) && !pipes_lead_to(caller->run, held_up.items[i]))
            return error_set(error, EINVAL,
                             "job %" PRIu64 " cannot wait for job %" PRIu64
                             ", which cannot end before it does",
                             caller->id, held_up.items[i]);
    return ids->count > 0 ? check_nest(core, caller, ids, error) : 0;
}
