/* A pool is a share of the host with a speed and a price. Nothing here says how it is enforced.
 *
 * A pinned job has its pool from the start. Any other is placed when its turn comes, by the policy's rule,
 * among the pools that have room. It stays there until that attempt ends. */
#pragma once

#include "core/job.h"

#define POOLS_MAX 64
#define POOL_NAME_MAX 32
#define POOL_CPUS_MAX 200
#define DEFAULT_POOL "default"

typedef struct PoolTerms {
    char name[POOL_NAME_MAX + 1];
    bool reserve;                 /* only for jobs that are in, when the others are full */
    char cpus[POOL_CPUS_MAX + 1]; /* such as 0-3,8; empty for all */
    int64_t slots;
    double speed;
    int64_t price;                   /* for a second of CPU time, when demand equals the slots */
    int64_t memory_bytes, bandwidth; /* 0 for no limit; bandwidth in bytes a second */
    double quota;                    /* in CPUs; 0 for no limit */
} PoolTerms;

typedef struct Pool {
    PoolTerms terms;
    Limit slots, memory;
    int64_t queued; /* the slots that its pinned jobs wait for */
} Pool;

typedef enum Placement {
    PLACE_SOONEST,
    PLACE_CHEAPEST,
    PLACE_BERG,
    /* These plan the jobs of a batch together, and place any other job as PLACE_SOONEST does. */
    PLACE_MIN_MIN,
    PLACE_ANN,
    PLACE_BEST,
} Placement;

static inline bool placement_plans_batches(Placement placement) {
    return placement == PLACE_MIN_MIN || placement == PLACE_ANN || placement == PLACE_BEST;
}

/* Ends in NULL. */
extern const char *const placement_names[];

typedef struct Core Core;

/* Before there are jobs. Bounds.slots must then be the slots of those that are no reserve. Without this call
 * there is one pool, of all the slots. */
void core_set_pools(Core *core, const PoolTerms *terms, size_t count);
/* Its number, from 1; 0 if there is none. */
uint8_t core_find_pool(const Core *core, const char *name);
/* NULL while it has none. */
Pool *job_pool(const Core *core, const Job *job);

/* Keeps a queued job to the pool of this number. */
void core_pin(Core *core, Job *job, uint8_t pool, usec_t now);

int64_t pool_slots(const Core *core, const Pool *pool);
/* Whether a job of this size could ever run there. */
bool pool_takes(const Core *core, const Pool *pool, int64_t cpus, int64_t memory_bytes);
/* Slots running and queued. Jobs that have no pool yet count towards each in proportion to its slots. */
double pool_demand(const Core *core, const Pool *pool);
/* ⌈base × clamp(demand ÷ capacity, ½, 2)⌉ */
int64_t price_at(int64_t base, double demand, int64_t capacity);
int64_t pool_price(const Core *core, const Pool *pool);

/* How long the job is expected to run there. */
usec_t pool_run_usec(const Core *core, const Pool *pool, const Job *job);
/* By the policy's rule, a job goes to the pool with room that has the lowest score. */
double pool_score(const Core *core, const Pool *pool, const Job *job);
