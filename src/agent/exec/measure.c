#include "agent/exec/measure.h"

#include "agent/state/module.h"
#include "core/order.h"

#define INTERVAL_USEC (500 * USEC_PER_MSEC)
#define MEMORY_INTERVAL_USEC (2 * USEC_PER_SEC)
/* Over less, a rate shows mostly how the job began. */
#define SPAN_LEAST_USEC (50 * USEC_PER_MSEC)
/* In CPUs. The gap between them keeps a job from being frozen and thawed by turns. */
#define IDLE_TO_BEGIN 0.5
#define IDLE_TO_GO_ON 0.2

typedef struct Measures {
    usec_t measured_at;
} Measures;

static float rate(int64_t now, int64_t before, usec_t span_usec) {
    return (float)((double)MAX(MAX(now, 0) - MAX(before, 0), 0) / usec_to_seconds(MAX(span_usec, 1)));
}

/* Time spent waiting for a CPU counts: the job wanted it. */
static Demand demand_between(const Usage *before, const Usage *now, usec_t span_usec) {
    return (Demand){
        .cpus = (rate(now->cpu_usec, before->cpu_usec, span_usec) +
                 rate(now->wait_usec, before->wait_usec, span_usec)) /
                (float)USEC_PER_SEC,
        .bandwidth = rate(now->net_rx_bytes, before->net_rx_bytes, span_usec) +
                     rate(now->net_tx_bytes, before->net_tx_bytes, span_usec),
    };
}

void run_measure(Run *run) {
    Applied *applied = &run->applied;
    Job *job = run->job;
    Core *core = run->agent->core;
    usec_t now = agent_now(), span_usec = job_attempt_usec(job, now) - applied->measured_after_usec;
    Usage usage;
    if (!run_cgroup(run) || cgroup_read_usage(applied->cgroup, &usage) < 0)
        return;

    Demand demand = predict_demand(job);
    if (span_usec >= SPAN_LEAST_USEC) {
        Demand recent = demand_between(&applied->measured, &usage, span_usec);
        bool first = applied->measured_after_usec == 0;
        demand.cpus = first ? recent.cpus : (demand.cpus + recent.cpus) / 2;
        demand.bandwidth = first ? recent.bandwidth : (demand.bandwidth + recent.bandwidth) / 2;
        applied->measured = usage;
        applied->measured_after_usec += span_usec;
    }
    int64_t memory_bytes;
    if (cgroup_read_memory(applied->cgroup, &memory_bytes) >= 0)
        demand.memory_bytes = (float)memory_bytes;
    core_measure(core, job, demand, now);
}

void run_measure_end(Run *run, const AttemptEnd *end) {
    if (end->usage.cpu_usec == USAGE_UNKNOWN || !job_is_started(run->job))
        return;
    usec_t now = agent_now();
    Demand demand = demand_between(&(Usage){}, &end->usage, job_attempt_usec(run->job, now));
    demand.memory_bytes =
        run->job->measured ? run->job->demand.memory_bytes : (float)MAX(end->usage.memory_peak_bytes, 0);
    core_measure(run->agent->core, run->job, demand, now);
}

/* A job that has not been measured yet may fill its slots. */
static double cpus_wanted(const Core *core, const Job *job) {
    const Run *run = job->run;
    return run && run->applied.measured_after_usec > 0 ? (double)job->demand.cpus : job_slots(core, job);
}

static uint32_t backfill_allowance(const Core *core) {
    double unused = core->slots, backfilled = 0;
    list_foreach (Job, job, &core->started, started) {
        if (job->backfilled)
            backfilled += cpus_wanted(core, job);
        else if (job->progress.state == JOB_RUNNING)
            unused -= cpus_wanted(core, job);
    }
    if (unused < IDLE_TO_GO_ON)
        return 0;
    return core->backfilled + (uint32_t)MAX(unused - backfilled + 1 - IDLE_TO_BEGIN, 0);
}

/* Never, unless the policy has a use for it. */
static usec_t measure_next(Agent *agent, usec_t now) {
    const Core *core = agent->core;
    if (core->services.compete)
        return agent->measures->measured_at + INTERVAL_USEC;
    if (core->slots_held == 0)
        return USEC_NEVER;
    if (core->spare.count > 0 || core->backfilled > 0 || core->order->type->uses_demand ||
        core->policy.placement == PLACE_BERG)
        return agent->measures->measured_at + INTERVAL_USEC;
    /* A job's memory must be known before it is displaced. */
    return core->waiting > 0 && core->order->type->displaces
               ? agent->measures->measured_at + MEMORY_INTERVAL_USEC
               : USEC_NEVER;
}

/* Measures the running jobs if that is due, and sets how many may backfill. */
static void measure_advance(Agent *agent, usec_t now) {
    Core *core = agent->core;
    if (core->spare.count == 0 && core->backfilled == 0)
        core->backfill_allowed = 0;
    if (measure_next(agent, now) > now)
        return;
    agent->measures->measured_at = now;
    list_foreach (Run, run, runs_all(agent), of_agent) {
        if (run->job->progress.state == JOB_RUNNING)
            run_measure(run);
    }
    core->backfill_allowed = backfill_allowance(core);
}

const Module measure_module = {
    .state = {offsetof(Agent, measures), sizeof(Measures)},
    .advance = measure_advance,
    .settle = measure_next,
};
