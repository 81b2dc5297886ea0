/* Tells the core which running jobs have long used no CPU time, since they may be waiting for a frozen one in
 * a way that nothing shows. It looks only while there is a job to thaw for that. */
#include "agent/exec/run.h"
#include "agent/state/module.h"
#include "core/need.h"

/* Polling and timers take a little. A job is idle if it uses less than one such part of the patience. */
#define IDLE_PARTS 100
#define LOOKS_PER_PATIENCE 30
#define INTERVAL_MIN_USEC (100 * USEC_PER_MSEC)

typedef struct Idleness {
    usec_t looked_at;
} Idleness;

static bool has_job_to_thaw(const Core *core) {
    list_foreach (Job, job, &core->started, started) {
        const JobProgress *progress = &job->progress;
        if (job->guest == WHY_SLOTS_IDLE || (progress->state == JOB_FROZEN && !progress->paused &&
                                             progress->why != WHY_PROXIMITY && !job->terms.service))
            return true;
    }
    return false;
}

static usec_t idleness_next(Agent *agent, usec_t now) {
    usec_t patience_usec = agent->config.idle_patience_usec;
    if (patience_usec == 0 || agent->core->slots_held == 0 || !has_job_to_thaw(agent->core))
        return USEC_NEVER;
    return agent->idleness->looked_at +
           CLAMP(patience_usec / LOOKS_PER_PATIENCE, INTERVAL_MIN_USEC, USEC_PER_SEC);
}

static void look_at(Run *run, usec_t patience_usec, usec_t now) {
    Applied *applied = &run->applied;
    Usage usage;
    if (!run_cgroup(run) || cgroup_read_usage(applied->cgroup, &usage) < 0)
        return;
    usec_t run_usec = job_attempt_usec(run->job, now);
    bool is_busy = usage.cpu_usec - applied->calm_cpu_usec >= patience_usec / IDLE_PARTS;
    if (!is_busy && run_usec - applied->calm_after_usec < patience_usec)
        return;
    core_set_idle(run->agent->core, run->job, !is_busy);
    applied->calm_after_usec = run_usec;
    applied->calm_cpu_usec = usage.cpu_usec;
}

static void idleness_advance(Agent *agent, usec_t now) {
    Core *core = agent->core;
    usec_t due_at = idleness_next(agent, now);
    /* What is no longer watched is no longer known. */
    if (due_at == USEC_NEVER && core->idle_jobs > 0) {
        list_foreach (Job, job, &core->started, started) {
            core_set_idle(core, job, false);
        }
    }
    if (due_at > now)
        return;
    agent->idleness->looked_at = now;
    list_foreach (Run, run, runs_all(agent), of_agent) {
        if (run->job->progress.state == JOB_RUNNING && run->job->guest != WHY_SLOTS_IDLE)
            look_at(run, agent->config.idle_patience_usec, now);
    }
}

const Module idleness_module = {
    .state = {offsetof(Agent, idleness), sizeof(Idleness)},
    .advance = idleness_advance,
    .settle = idleness_next,
};
