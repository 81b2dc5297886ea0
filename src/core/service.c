#include "core/service.h"

#include "core/internal.h"
#include "core/ties.h"

void core_set_service_demand(Core *core, Job *job, Proximity demand, usec_t now) {
    if (!job_is_started(job) || job->progress.proximity == demand)
        return;
    /* It changes with every request, so it is stored only with a change of state. */
    job->progress.proximity = demand;
    need_follow_job(core, job, now);
}

void core_hold_service(Core *core, Job *job, bool held, usec_t now) {
    if (job->progress.state != JOB_QUEUED || job->held == held)
        return;
    job->held = held;
    job_reconsider(core, job, now);
}

const Tie *service_kept_awake_by(const Job *job) {
    list_foreach (Tie, tie, job_awaited_ties(job), of_waiter) {
        if (tie_blocks_attempt(tie))
            return tie;
    }
    list_foreach (Tie, tie, job_waiter_ties(job), of_job) {
        if (tie->kind == TIE_LOCK)
            return tie;
    }
    return NULL;
}

Proximity service_need(const Job *job) {
    return MIN(job->progress.proximity, service_kept_awake_by(job) ? PROXIMITY_NEAR : PROXIMITY_OUT);
}

void service_count(Core *core, Job *job, int sign) {
    if (!job->terms.service || job_is_ended(job))
        return;
    core->services.count += (size_t)sign;
    job->user->services.count += (size_t)sign;
    (job->user->services.count > 0 ? list_append : list_remove)(&core->services.users,
                                                                &job->user->services.of_core);
    if (job->user->services.count == 0)
        job->user->services.load = (ServiceLoad){};
    if (job->progress.state == JOB_RUNNING)
        (sign > 0 ? list_append : list_remove)(&core->services.running, &job->of_services);
}

bool job_is_crowded_out(const Core *core, const Job *job) {
    if (core->services.count == 0)
        return false;
    int64_t bytes = job->terms.memory_bytes;
    if (limit_is_crowded(&core->memory, bytes) || limit_is_crowded(&job->user->memory, bytes))
        return true;
    for (size_t i = 0; job->holdings && i < job->holdings->count; i++)
        if (limit_is_crowded(&job->holdings->items[i].resource->limit, job->holdings->items[i].count))
            return true;
    if (job->progress.pool > 0)
        return limit_is_crowded(&job_pool(core, job)->memory, bytes);
    bool is_crowded = false;
    for (const Pool *pool = core->pools; pool < core->pools + core->pool_count; pool++) {
        if (!pool_admits(core, pool, job))
            continue;
        if (!limit_is_crowded(&pool->memory, bytes))
            return false;
        is_crowded = true;
    }
    return is_crowded;
}

/* The best whose memory suffices. Returns the limit that bars it, if none does. */
static Limit *choose_pool(Core *core, Job *job) {
    uint8_t numbers[POOLS_MAX];
    size_t count = job_rank_pools(core, job, numbers);
    Limit *first = NULL;
    for (size_t i = 0; i < count; i++) {
        Limit *barrier = pool_barrier(core, job, &core->pools[numbers[i] - 1]);
        if (!barrier) {
            job_admit(core, job, numbers[i]);
            return NULL;
        }
        first = first ?: barrier;
    }
    return first;
}

bool services_start_next(Core *core, usec_t now) {
    if (core->services.have_changed_holdings) {
        core->services.have_changed_holdings = false;
        jobs_follow_bounds(core, now);
        return true;
    }
    Job *job = list_first(&core->services.due, Job, of_services);
    if (!job)
        return false;
    Claims needs = job_needs(core, job);
    Limit *barrier = job_barrier(core, job, &needs);
    if (!barrier && job->progress.pool == 0)
        barrier = choose_pool(core, job);
    if (barrier)
        job_park(core, job, barrier, now);
    else
        job_serve(core, job, now);
    return true;
}
