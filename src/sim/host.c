/* One simulated host: how its running jobs divide its CPUs. */
#include <math.h>

#include "sim/state.h"

/* An idle job's share beside weight 1, small enough to count as none. */
#define IDLE_SHARE 1e-6
#define CPU_EPSILON 1e-6

static void set_speed(Engine *engine, SimJob *sim_job, double speed) {
    if (sim_job->speed == speed)
        return;
    double done_usec = (double)(engine->now - sim_job->since) * sim_job->speed;
    sim_job->left_usec = fmax(sim_job->left_usec - done_usec * sim_job->host->speed, 0);
    sim_job->result->cpu_seconds += done_usec * sim_job->cpu_demand / (double)USEC_PER_SEC;
    sim_job->since = engine->now;
    sim_job->speed = speed;
    if (speed == 0) {
        heap_remove(&engine->finishes, sim_job);
        return;
    }
    /* A starved job is sped up long before this cap. */
    sim_job->finishes_at =
        engine->now + llround(fmin(sim_job->left_usec / (speed * sim_job->host->speed), 0x1p62));
    heap_put(&engine->finishes, sim_job);
}

void set_running(Engine *engine, SimJob *sim_job, bool running) {
    SimHost *host = sim_job->host;
    host->shares_changed = true;
    if (list_contains(&host->running, &sim_job->running) == running)
        return;
    (running ? list_append : list_remove)(&host->running, &sim_job->running);
    host->cpu_demand += running ? sim_job->cpu_demand : -sim_job->cpu_demand;
    set_speed(engine, sim_job, running);
    if (running)
        sim_job->result->started_at = MIN(sim_job->result->started_at, engine->now);
}

static double share_of(const SimJob *sim_job) {
    return sim_job->local->weight == WEIGHT_IDLE ? IDLE_SHARE : sim_job->local->weight;
}

/* The CPUs that a unit of weight gets, when no job gets more than it can use and the others have the rest. */
static double cpus_per_weight(const SimHost *host) {
    for (double level = 0;;) {
        double cpus = host->cpus, weight = 0;
        list_foreach (SimJob, sim_job, &host->running, running) {
            if (level * share_of(sim_job) >= sim_job->cpu_demand)
                cpus -= sim_job->cpu_demand;
            else
                weight += share_of(sim_job);
        }
        if (weight == 0 || cpus / weight <= level)
            return level;
        level = cpus / weight;
    }
}

void share_cpus(Engine *engine, SimHost *host) {
    bool contended = host->cpu_demand > host->cpus + CPU_EPSILON;
    if (host->shares_changed && (contended || host->contended)) {
        double level = contended ? cpus_per_weight(host) : INFINITY;
        list_foreach (SimJob, sim_job, &host->running, running) {
            set_speed(engine, sim_job, fmin(level * share_of(sim_job) / sim_job->cpu_demand, 1));
        }
    }
    host->contended = contended;
    host->shares_changed = false;
}

void update_slotted_demand(SimJob *sim_job, bool holds_slots) {
    SimHost *host = sim_job->host;
    if (sim_job->holds_slots != holds_slots)
        host->slotted_cpu_demand += holds_slots ? sim_job->cpu_demand : -sim_job->cpu_demand;
    sim_job->result->preemptions += sim_job->holds_slots && !holds_slots && !job_is_ended(sim_job->local);
    sim_job->holds_slots = holds_slots;
}

bool allow_backfill(SimHost *host) {
    Core *core = host->core;
    if (core->backfill_max == 0)
        return false;
    uint32_t before = core->backfill_allowed;
    core->backfill_allowed = (uint32_t)fmax(core->slots_held - host->slotted_cpu_demand + CPU_EPSILON, 0);
    return core->backfill_allowed != before;
}

void exit_job(Engine *engine, SimJob *sim_job, Outcome outcome) {
    set_running(engine, sim_job, false);
    sim_job->left_usec = (double)sim_job->traced->run_usec;
    sim_job->result->finished = outcome == OUTCOME_SUCCESS;
    core_exited(sim_job->host->core, sim_job->local, outcome, engine->now, engine->now);
}

void measure_job(const Engine *engine, Core *core, Job *job, const TraceJob *traced) {
    Demand demand = {traced->cpu_demand, (float)traced->terms.memory_bytes, (float)traced->terms.bandwidth};
    if (traced->cpu_demand > 0)
        core_measure(core, job, demand, engine->now);
}

void host_take_job(Engine *engine, SimHost *host, SimJob *sim_job, Job *job) {
    const TraceJob *traced = sim_job->traced;
    job->driver = sim_job;
    sim_job->host = host;
    sim_job->local = job;
    sim_job->left_usec = (double)traced->run_usec;
    sim_job->cpu_demand = MIN(traced->terms.cpus, MIN(host->core->slots, host->cpus));
    if (traced->cpu_demand > 0)
        sim_job->cpu_demand = fmin(sim_job->cpu_demand, traced->cpu_demand);
    measure_job(engine, host->core, job, traced);
}

SimHost host_new(const Policy *policy, uint32_t cpus, uint32_t slots, bool backfill) {
    SimHost host = {.core = core_new(policy, slots), .cpus = cpus, .speed = 1};
    host.core->backfill_max = backfill && policy->backfill ? slots : 0;
    return host;
}
