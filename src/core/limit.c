#include "base/memory.h"
#include "core/internal.h"
#include "core/orders/priority.h"
#include "core/pipeline.h"
#include "core/ties.h"

static void claim(Claims *claims, Limit *limit, int64_t amount) {
    if (amount == 0)
        return;
    claims->limits[claims->count] = limit;
    claims->amounts[claims->count++] = amount;
}

Claims job_claims(Core *core, const Job *job) {
    Claims claims = {};
    const Lodging *lodging = job->ties ? &job->ties->lodging : &(Lodging){};
    claim(&claims, &job->user->memory, job->terms.memory_bytes);
    claim(&claims, &core->memory, job->terms.memory_bytes);
    claim(&claims, &job->user->plain_slots, job->window || lodging->uncounted ? 0 : job_cpus(job));
    claim(&claims, &job->user->slots, job_cpus(job));
    claim(&claims, &job->account->running, lodging->place_from[CAP_ACCOUNT] || job->terms.service ? 0 : 1);
    if (job->array)
        claim(&claims, &job->array->running, lodging->place_from[CAP_ARRAY] ? 0 : 1);
    for (size_t i = 0; job->holdings && i < job->holdings->count; i++)
        claim(&claims, &job->holdings->items[i].resource->limit, job->holdings->items[i].count);
    Pool *pool = job_pool(core, job);
    if (pool) {
        claim(&claims, &pool->memory, job->terms.memory_bytes);
        claim(&claims, &pool->slots, job_cpus(job));
    }
    return claims;
}

Claims job_needs(Core *core, const Job *job) {
    Claims all = job_claims(core, job), needs = {};
    pipeline_add_claims(core, job, &all);
    for (size_t i = 0; i < all.count; i++)
        if (all.limits[i]->capacity != NO_LIMIT && (all.limits[i]->seats || !job_is_started(job)))
            claim(&needs, all.limits[i], all.amounts[i]);
    return needs;
}

void limit_mark_dirty(Core *core, Limit *limit) {
    if (limit->wait_queues.count > 0)
        list_append(&core->dirty_limits, &limit->dirty);
}

void limits_count(Core *core, const Job *job, bool seats, int sign) {
    Claims claims = job_claims(core, job);
    for (size_t i = 0; i < claims.count; i++) {
        if (claims.limits[i]->seats != seats)
            continue;
        claims.limits[i]->used += sign * claims.amounts[i];
        if (job->terms.service) {
            claims.limits[i]->of_services += sign * claims.amounts[i];
            core->services.have_changed_holdings = true;
        }
        if (sign <= 0)
            limit_mark_dirty(core, claims.limits[i]);
    }
}

int wait_queue_compare(const void *first, const void *second) {
    const WaitQueue *a = first, *b = second;
    return COMPARE((uintptr_t)a->owner, (uintptr_t)b->owner)
               ?: COMPARE(a->sort, b->sort)
               ?: memcmp(a->claims.limits, b->claims.limits, sizeof(a->claims.limits));
}

void wait_queue_free(void *item) {
    WaitQueue *wait_queue = item;
    heap_clear(&wait_queue->jobs);
    free(wait_queue);
}

static int waits_apart(Core *core, const Job *job) {
    return core->order->type->waits_apart ? core->order->type->waits_apart(core->order, job) : 0;
}

static int sort_of(Core *core, const Job *job) {
    return 2 * (job->terms.service ? -1 : waits_apart(core, job)) +
           (job->progress.pool == 0 && job->terms.memory_bytes > 0);
}

static WaitQueue *wait_queue_find(Core *core, const Job *job, const Claims *needs) {
    if (core->wait_queues.count == 0)
        return NULL;
    return index_find(&core->wait_queues, &(WaitQueue){job->account, sort_of(core, job), *needs});
}

static void wait_queue_move(Core *core, WaitQueue *wait_queue, Limit *limit) {
    if (wait_queue->limit) {
        list_remove(&wait_queue->limit->wait_queues, &wait_queue->of_limit);
        limit_mark_dirty(core, wait_queue->limit);
    }
    wait_queue->limit = limit;
    if (limit)
        list_append(&limit->wait_queues, &wait_queue->of_limit);
}

void wait_queue_join(Core *core, Job *job, Limit *limit, usec_t now) {
    Claims needs = job_needs(core, job);
    WaitQueue *wait_queue = wait_queue_find(core, job, &needs);
    /* Its account may have gained or lost a cap since it joined. */
    if (job->wait_queue != wait_queue)
        wait_queue_leave(core, job, false);
    if (!wait_queue) {
        wait_queue = NEW(WaitQueue);
        *wait_queue = (WaitQueue){job->account, sort_of(core, job), needs,
                                  .jobs = HEAP_INIT(Job, wait_queue_place, priority_goes_before)};
        wait_queue->refused_at = USEC_NEVER;
        index_add(&core->wait_queues, wait_queue);
    }
    bool is_new = !job->wait_queue;
    if (!is_new)
        wait_queue->refused_at = MIN(wait_queue->refused_at, now);
    job->wait_queue = wait_queue;
    job->round = core->round;
    heap_put(&wait_queue->jobs, job);
    if (wait_queue->limit != limit)
        wait_queue_move(core, wait_queue, limit);
    else if (is_new && heap_top(&wait_queue->jobs) == job)
        limit_mark_dirty(core, limit); /* room was saved up for the head that it has replaced */
}

void wait_queue_leave(Core *core, Job *job, bool served) {
    WaitQueue *wait_queue = TAKE(job->wait_queue);
    if (!wait_queue)
        return;
    heap_remove(&wait_queue->jobs, job);
    if (wait_queue->jobs.count == 0) {
        wait_queue_move(core, wait_queue, NULL);
        index_remove(&core->wait_queues, wait_queue);
        wait_queue_free(wait_queue);
        return;
    }
    if (served) {
        wait_queue->refused_at = USEC_NEVER;
        wait_queue_move(core, wait_queue, wait_queue->limit);
    }
    limit_mark_dirty(core, wait_queue->limit);
}

int64_t limit_lack(const Limit *limit, int64_t amount) {
    return amount > 0 ? limit->used + MIN(amount, limit->capacity) - limit->capacity : 0;
}

bool limit_is_crowded(const Limit *limit, int64_t amount) {
    return amount > 0 && limit->of_services > limit->capacity - MIN(amount, limit->capacity);
}

/* A job without a pool may wait at the limit of any. */
static bool is_placing(const Limit *limit, const Job *job) {
    return job->progress.pool == 0 && (limit->why == WHY_POOL_SLOTS || limit->why == WHY_POOL_MEMORY);
}

int64_t limit_wanted_by(Core *core, const Limit *limit, const Job *job) {
    if (is_placing(limit, job))
        return limit->seats ? job->terms.cpus : job->terms.memory_bytes;
    Claims claims = job_claims(core, job);
    pipeline_add_claims(core, job, &claims);
    return claims_on(&claims, limit);
}

static bool may_overtake(const Job *job, const Job *waiting) {
    return waiting->window && waiting->class < job->class;
}

void wait_queues_overtake(Core *core, const Job *job) {
    Claims needs = core->wait_queues.count > 0 ? job_needs(core, job) : (Claims){};
    for (size_t i = 0; i < needs.count; i++) {
        WaitQueue *front = list_first(&needs.limits[i]->wait_queues, WaitQueue, of_limit);
        if (front && may_overtake(job, heap_top(&front->jobs)))
            wait_queue_move(core, front, front->limit);
    }
}

/* Room is saved up for a larger request that has waited longest, or smaller ones would starve it. But not
 * against a nearer job: the policy may never give a slot to one whose result is merely possible. */
static bool is_kept_from(Core *core, const Limit *limit, const Job *job, int64_t amount) {
    size_t seen = 0;
    list_foreach (WaitQueue, wait_queue, &limit->wait_queues, of_limit) {
        const Job *waiting = heap_top(&wait_queue->jobs);
        if (wait_queue == job->wait_queue || seen++ == WAIT_QUEUES_WOKEN_MAX)
            break;
        /* The order may never choose that one, though it is back there. */
        if (may_overtake(job, waiting) ||
            (job_need_window(waiting) && waiting->waiting && waits_apart(core, job) > 0))
            continue;
        int64_t kept = limit_wanted_by(core, limit, waiting);
        if (limit_is_crowded(limit, kept))
            continue;
        return amount > 0 && kept > amount && limit->used + kept + amount > limit->capacity;
    }
    return false;
}

Limit *job_barrier(Core *core, const Job *job, const Claims *needs) {
    const WaitQueue *wait_queue = wait_queue_find(core, job, needs);
    if (wait_queue && priority_goes_before(heap_top(&wait_queue->jobs), job))
        return wait_queue->limit;
    for (size_t i = 0; i < needs->count; i++) {
        Limit *limit = needs->limits[i];
        /* Wait queues could send each other from limit to limit for ever, so each gives way once in a
         * dispatch. */
        if (limit_lack(limit, needs->amounts[i]) > 0
                ? !limit->seats
                : job->round != core->round && is_kept_from(core, limit, job, needs->amounts[i]))
            return limit;
    }
    return NULL;
}

Limit *pool_barrier(Core *core, const Job *job, Pool *pool) {
    int64_t memory_bytes = job->terms.memory_bytes, cpus = job_cpus(job);
    if (limit_lack(&pool->memory, memory_bytes) > 0 || is_kept_from(core, &pool->memory, job, memory_bytes))
        return &pool->memory;
    return limit_lack(&pool->slots, cpus) <= 0 && is_kept_from(core, &pool->slots, job, cpus) ? &pool->slots
                                                                                              : NULL;
}

int64_t job_held_of(Core *core, const Job *job, const Limit *limit) {
    Claims claims = job_claims(core, job);
    return claims_on(&claims, limit);
}

bool job_holds_up_others(Core *core, const Job *job) {
    if (!job_is_started(job))
        return false;
    if (job->in_frozen_set && job->user->frozen.held_back.count > 0)
        return true;
    Claims claims = job_claims(core, job);
    for (size_t i = 0; i < claims.count; i++)
        if (!claims.limits[i]->seats && claims.limits[i]->wait_queues.count > 0)
            return true;
    return false;
}

bool job_may_borrow(Core *core, const Job *job) {
    Claims needs = job_needs(core, job);
    for (size_t i = 0; i < needs.count; i++) {
        const Limit *limit = needs.limits[i];
        if (limit->seats || limit->why == WHY_ACCOUNT || limit->why == WHY_ARRAY ||
            limit->wait_queues.count > 0 || limit_lack(limit, needs.amounts[i]) > 0)
            return false;
    }
    return !job->wait_queue && job_pool(core, job) && (job_is_started(job) || !job_is_piped(job));
}

static bool has_free_pool(Core *core, const Job *job) {
    uint8_t numbers[POOLS_MAX];
    for (size_t i = job_rank_pools(core, job, numbers); i > 0; i--) {
        Pool *pool = &core->pools[numbers[i - 1] - 1];
        if (limit_lack(&pool->slots, job_cpus(job)) <= 0 && !pool_barrier(core, job, pool))
            return true;
    }
    return false;
}

/* At a full limit of slots, the head gets one try in a dispatch at displacing a holder. */
static bool has_chance(Core *core, const Limit *limit, const Job *head) {
    /* It is woken only to leave the wait queue. */
    if (frozen_holds_back(core, head))
        return true;
    if (is_placing(limit, head))
        return head->round != core->round || has_free_pool(core, head);
    int64_t amount = limit_wanted_by(core, limit, head);
    if (limit_lack(limit, amount) > 0)
        return limit->seats && head->round != core->round;
    return !is_kept_from(core, limit, head, amount);
}

void limits_wake(Core *core, usec_t now) {
    /* A job that waits at one pool takes room in any. */
    for (size_t i = 0; core->pool_count > 1 && i < core->pool_count; i++) {
        limit_mark_dirty(core, &core->pools[i].memory);
        limit_mark_dirty(core, &core->pools[i].slots);
    }
    for (Limit *limit; (limit = list_first(&core->dirty_limits, Limit, dirty));) {
        list_remove(&core->dirty_limits, &limit->dirty);
        size_t seen = 0;
        list_foreach (WaitQueue, wait_queue, &limit->wait_queues, of_limit) {
            if (seen++ == WAIT_QUEUES_WOKEN_MAX)
                break;
            Job *head = heap_top(&wait_queue->jobs);
            if (!head->waiting && has_chance(core, limit, head))
                job_wake(core, head, now);
        }
    }
}
