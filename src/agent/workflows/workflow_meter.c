#include "agent/workflows/workflow_meter.h"

#include "agent/exec/run.h"
#include "plan/charge.h"

#define INTERVAL_LEAST_USEC (5 * USEC_PER_MSEC)
#define INTERVAL_MOST_USEC (10 * USEC_PER_SEC)

int64_t workflow_job_charge(const Job *job, usec_t *ret_cpu_usec) {
    Run *run = job->run;
    Usage usage = {};
    if (run && run->has_end)
        usage = run->end.usage;
    else if (run && run_cgroup(run) && cgroup_read_usage(run->applied.cgroup, &usage) < 0)
        usage = run->applied.measured;
    *ret_cpu_usec = MAX(usage.cpu_usec, 0);
    return charge_for(*ret_cpu_usec, job->progress.price);
}

/* The usual grace would be paid for. */
static void kill_jobs(Agent *agent, const LiveWorkflow *live, usec_t now) {
    for (size_t i = 0; i < live->jobs.count; i++) {
        Job *job = core_find_job(agent->core, live->jobs.items[i]);
        if (!job)
            continue;
        core_cancel(agent->core, job, WHY_BUDGET, 0, now);
        const Run *run = job->run;
        if (run && run->applied.phase != RUN_UNSPAWNED)
            keeper_link_stop(agent->keeper, run_attempt(run), 0, 0);
    }
}

void workflow_meter(Agent *agent, LiveWorkflow *live, usec_t now) {
    live->meter_at = USEC_NEVER;
    if (live->budget == WORKFLOW_NO_LIMIT)
        return;
    usec_t interval = INTERVAL_MOST_USEC;
    double left = (double)(live->budget - live->spent), dearest = 0;
    for (size_t i = 0; i < live->jobs.count; i++) {
        const Job *job = core_find_job(agent->core, live->jobs.items[i]);
        usec_t cpu_usec;
        if (!job)
            continue;
        left -= (double)workflow_job_charge(job, &cpu_usec);
        if (job_is_ended(job))
            continue;
        double cpus = (double)cpu_usec / (double)MAX(job_attempt_usec(job, now), WORKFLOW_HEADROOM_USEC);
        left -= MAX(cpus, 1) * usec_to_seconds(WORKFLOW_HEADROOM_USEC) * job->progress.price;
        dearest = MAX(dearest, job->progress.price);
    }
    if (dearest == 0)
        return;
    if (left < 0) {
        kill_jobs(agent, live, now);
    } else {
        /* Not even every CPU at the dearest price could spend what is left any sooner. */
        double safe_usec = left / dearest / (double)sysconf(_SC_NPROCESSORS_ONLN) * USEC_PER_SEC;
        interval = (usec_t)CLAMP(safe_usec, INTERVAL_LEAST_USEC, INTERVAL_MOST_USEC);
    }
    live->meter_at = now + interval;
}
