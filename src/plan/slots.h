/* Plans a workflow for pools that have fewer slots than a stage has tasks.
 *
 * That is bin packing, so the plan is good and not exact. The work is bounded by the numbers of tasks, stages
 * and slots, whatever the times and prices are. */
#pragma once

#include "plan/workflow.h"

#define SLOTS_WIDTH_MAX 128 /* of one pool's slots, a plan uses no more */

typedef struct SlotPool {
    size_t slots;
    double pace, cpu; /* the time and the CPU time that a unit of size takes */
    int64_t price;    /* of a second of CPU time */
} SlotPool;

typedef struct SlotTask {
    usec_t size;
    uint64_t pools; /* a bit for each that it may use */
    /* The answer. */
    size_t pool;
    usec_t start, time; /* from the start of its stage */
    int64_t cost;
} SlotTask;

typedef struct SlotStage {
    SlotTask *tasks; /* the largest first, which is the order in which each pool must start them */
    size_t task_count;
    const SlotPool *pools;
    size_t pool_count;
    usec_t
        headroom; /* CPU time that is set aside for each slot in use, and counted in its first task's cost */
} SlotStage;

/* The soonest plan within a budget, or the cheapest within a deadline. If none is within the limit, it gives
 * the nearest. Every task needs a pool that has a slot. */
TimeCost slots_plan(const SlotStage *stages, size_t stage_count, PlanLimit limit);
