/* Runs a trace through the scheduler's core, standing in for the agent, the kernel and the users. */
#pragma once

#include <stdatomic.h>

#include "analysis/trace.h"
#include "core/policy.h"

/* The lists are repeated over the hosts. Without them, all have speed 1 and no price. */
typedef struct Hosts {
    int64_t count; /* 0 for one host without a dispatcher */
    double *speeds;
    int64_t *prices;
    size_t speed_count, price_count;
} Hosts;

typedef struct Machine {
    uint32_t cpus, slots;
    bool backfill; /* as with --slots auto */
    Hosts hosts;   /* among which the CPUs and slots are divided */
} Machine;

/* What became of a job. A moment that never came is USEC_NEVER. */
typedef struct JobResult {
    usec_t started_at, ended_at;
    double cpu_seconds;
    uint32_t preemptions;
    bool finished;
} JobResult;

/* Returns a result for each job of the trace, for the caller to free. Another thread may watch `ended`, which
 * grows by the number of jobs in all. */
JobResult *engine_run(const Trace *trace, const Policy *policy, Machine machine, atomic_size_t *ended);
