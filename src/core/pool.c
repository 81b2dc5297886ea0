#include <math.h>

#include "base/memory.h"
#include "core/berg.h"
#include "core/internal.h"

const char *const placement_names[] = {"soonest", "cheapest", "berg", "min-min", "ann", "best", NULL};

void core_set_pools(Core *core, const PoolTerms *terms, size_t count) {
    free(core->pools);
    core->pools = NEW_ARRAY(Pool, count);
    core->pool_count = count;
    for (size_t i = 0; i < count; i++)
        core->pools[i] = (Pool){
            .terms = terms[i],
            /* The host's slots are all the bound that a lone pool needs. */
            .slots = {count > 1 ? terms[i].slots : NO_LIMIT, .why = WHY_POOL_SLOTS, .seats = true},
            .memory = {terms[i].memory_bytes ?: NO_LIMIT, .why = WHY_POOL_MEMORY},
        };
}

uint8_t core_find_pool(const Core *core, const char *name) {
    for (size_t i = 0; name && i < core->pool_count; i++)
        if (streq(core->pools[i].terms.name, name))
            return (uint8_t)(i + 1);
    return 0;
}

Pool *job_pool(const Core *core, const Job *job) {
    return job->progress.pool > 0 ? &core->pools[job->progress.pool - 1] : NULL;
}

int64_t pool_slots(const Core *core, const Pool *pool) {
    return core->pool_count > 1 ? pool->terms.slots : core->slots;
}

bool pool_takes(const Core *core, const Pool *pool, int64_t cpus, int64_t memory_bytes) {
    return cpus <= pool_slots(core, pool) && memory_bytes <= pool->memory.capacity;
}

void pools_count_queued(Core *core, const Job *job, int sign) {
    Pool *pool = job_pool(core, job);
    if (job->progress.state == JOB_QUEUED)
        *(pool ? &pool->queued : &core->unplaced) += (int64_t)sign * job_cpus(job);
}

double pool_demand(const Core *core, const Pool *pool) {
    double part = pool->terms.reserve ? 0 : (double)pool_slots(core, pool) / core->slots;
    return (double)(pool->slots.used + pool->queued) + part * (double)core->unplaced;
}

int64_t price_at(int64_t base, double demand, int64_t capacity) {
    double slots = (double)capacity;
    return (int64_t)ceil((double)base * CLAMP(demand, slots / 2, 2 * slots) / slots);
}

int64_t pool_price(const Core *core, const Pool *pool) {
    return price_at(pool->terms.price, pool_demand(core, pool), pool_slots(core, pool));
}

void job_admit(Core *core, Job *job, uint8_t pool) {
    pools_count_queued(core, job, -1);
    job->progress.pool = pool;
    pools_count_queued(core, job, 1);
    if (pool > 0)
        job->progress.price = (uint32_t)pool_price(core, job_pool(core, job));
}

/* Speed shortens only the part of a run that is spent on a CPU. A slow pool may be slow by a quota, under
 * which a busy job shows less than a whole CPU. */
static double speedup(const Core *core, const Pool *pool, const Job *job) {
    if (core->pool_count == 1)
        return 1;
    double speed = pool->terms.speed, busy = predict_demand(job).cpus / MIN(speed, 1);
    return 1 + (speed - 1) * MIN(busy, 1);
}

void core_pin(Core *core, Job *job, uint8_t pool, usec_t now) {
    job_stand_aside(core, job, now);
    job->terms.pinned = true;
    job_admit(core, job, pool);
    job_reconsider(core, job, now);
}

usec_t pool_run_usec(const Core *core, const Pool *pool, const Job *job) {
    double usec = (double)predict_service_usec(job, 0) / speedup(core, pool, job);
    return predict_pool_usec(job->kind, pool->terms.name, (usec_t)usec);
}

void pool_learn_run(Core *core, const Job *job, usec_t run_usec, bool succeeded) {
    const Pool *pool = job_pool(core, job);
    predictor_learn_run(core->predictor, job, (usec_t)((double)run_usec * speedup(core, pool, job)),
                        succeeded);
    if (!succeeded)
        return;
    if (core->pool_count > 1)
        predictor_learn_pool(core->predictor, job->kind, pool->terms.name, run_usec);
    predictor_learn_justice(core->predictor, job->kind,
                            justice_of_run(&job->terms, run_usec, job->demand.bandwidth));
}

double pool_score(const Core *core, const Pool *pool, const Job *job) {
    double seconds = usec_to_seconds(pool_run_usec(core, pool, job));
    switch (core->policy.placement) {
    case PLACE_CHEAPEST:
        return seconds * (double)pool_price(core, pool);
    case PLACE_BERG:
        return berg_score(core, pool, job);
    case PLACE_SOONEST:
    case PLACE_MIN_MIN:
    case PLACE_ANN:
    case PLACE_BEST:
        break;
    }
    return seconds;
}

bool pool_admits(const Core *core, const Pool *pool, const Job *job) {
    return pool_takes(core, pool, job_cpus(job), job->terms.memory_bytes) &&
           (!pool->terms.reserve || (job->need == PROXIMITY_IN && !job->terms.service));
}

size_t job_rank_pools(const Core *core, const Job *job, uint8_t ret[POOLS_MAX]) {
    double scores[POOLS_MAX + 1];
    size_t count = 0;
    for (size_t number = 1; number <= core->pool_count; number++) {
        const Pool *pool = &core->pools[number - 1];
        if (!pool_admits(core, pool, job) || limit_is_crowded(&pool->memory, job->terms.memory_bytes))
            continue;
        scores[number] = pool_score(core, pool, job);
        size_t place = count++;
        for (; place > 0; place--) {
            const Pool *other = &core->pools[ret[place - 1] - 1];
            /* Of equals, the emptier. */
            if ((COMPARE(other->terms.reserve, pool->terms.reserve) ?: COMPARE(scores[ret[place - 1]], scores[number])
                 ?: COMPARE(other->slots.used * pool->terms.slots, pool->slots.used * other->terms.slots)) <= 0)
                break;
            ret[place] = ret[place - 1];
        }
        ret[place] = (uint8_t)number;
    }
    return count;
}
