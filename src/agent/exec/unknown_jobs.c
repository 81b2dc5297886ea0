#include "agent/exec/unknown_jobs.h"

#include "agent/state/module.h"
#include "base/log.h"
#include "format/ids.h"
#include "format/membership.h"
#include "host/cgroup.h"

typedef struct UnknownJobs {
    JobIds running;
} UnknownJobs;

void unknown_job_started(Agent *agent, AttemptId id, pid_t pid) {
    /* It is not to be thawed: member/member.c has had it killed. */
    if (id_is_fleets(id.job)) {
        log_write(LOG_WARNING, id.job, 0,
                  "the store does not have this attempt of the fleet's; it is killed");
        return;
    }
    log_write(LOG_WARNING, id.job, 0,
              "the store does not have it; it goes on as process %d, until it ends or `nigh shutdown`", pid);
    job_ids_push(&agent->unknown_jobs->running, id.job);
    /* Nobody could resume it. */
    Cgroup *cgroup = NULL;
    int r = cgroup_open(keeper_link_info(agent->keeper)->tree, id, &cgroup);
    if (r >= 0)
        r = cgroup_set_frozen(cgroup, false);
    if (r < 0 && r != -ENOENT)
        log_job_errno(id.job, r, "cannot thaw it");
    cgroup_free(cgroup);
}

void unknown_job_ended(Agent *agent, const AttemptEnd *end) {
    JobIds *jobs = &agent->unknown_jobs->running;
    for (size_t i = jobs->count; i-- > 0;) {
        if (jobs->items[i] != end->id.job)
            continue;
        jobs->items[i] = jobs->items[--jobs->count];
        log_write(LOG_WARNING, end->id.job, 0, "the store does not have it; it has %s",
                  attempt_succeeded(end) ? "succeeded" : "failed");
    }
    keeper_link_release(agent->keeper, end->id);
}

size_t unknown_jobs_count(const Agent *agent) {
    return agent->unknown_jobs->running.count;
}

void unknown_jobs_forget(Agent *agent) {
    job_ids_clear(&agent->unknown_jobs->running);
}

const Module unknown_jobs_module = {
    .state = {offsetof(Agent, unknown_jobs), sizeof(UnknownJobs)},
    .free = unknown_jobs_forget,
};
