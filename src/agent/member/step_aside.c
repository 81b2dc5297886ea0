#include "agent/member/step_aside.h"

#include "agent/exec/caller.h"

JobIds step_aside(const Call *call) {
    Core *core = call->agent->core;
    Job *caller = call_find_caller(call);
    CLEANUP(job_ids_clear) JobIds held_up = caller ? caller_held_up(core, caller) : (JobIds){};
    JobIds aside = {};
    for (size_t i = 0; i < held_up.count; i++) {
        Job *job = core_find_job(core, held_up.items[i]);
        if (!job || !job_is_started(job) || job->terms.service)
            continue;
        core_count_fleet_wait(core, job, 1, agent_now());
        job_ids_push(&aside, job->id);
    }
    return aside;
}

void step_back(Agent *agent, JobIds *ids) {
    for (size_t i = 0; i < ids->count; i++) {
        Job *job = core_find_job(agent->core, ids->items[i]);
        if (job && job->fleet_waits > 0)
            core_count_fleet_wait(agent->core, job, -1, agent_now());
    }
    job_ids_clear(ids);
}
