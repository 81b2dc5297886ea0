/* Gives out the slots, as the order directs, and then the CPU time that their holders leave unused. */
#include "base/memory.h"
#include "core/internal.h"

/* Started jobs that a policy has set aside. They hold memory, so there is a bound. */
typedef struct Shelf {
    int64_t jobs, memory_bytes;
} Shelf;

static void shelf_add(Shelf *shelf, const Job *job, int sign) {
    shelf->jobs += sign;
    shelf->memory_bytes += sign * (int64_t)job->demand.memory_bytes;
}

static Shelf shelf_of(const Core *core) {
    Shelf shelf = {};
    list_foreach (Job, job, &core->started, started) {
        if (!job->progress.seated && !job->progress.paused && job->progress.stop == STOP_NONE)
            shelf_add(&shelf, job, 1);
    }
    return shelf;
}

static bool shelf_overflows(const Core *core, Shelf shelf) {
    return shelf.jobs > core->frozen_max || shelf.memory_bytes > core->frozen_memory_max_bytes;
}

typedef struct Victims {
    Job **jobs;
    size_t count;
} Victims;

static void victims_clear(Victims *victims) {
    free(victims->jobs);
}

static bool contains(const Victims *victims, const Job *job) {
    for (size_t i = 0; i < victims->count; i++)
        if (victims->jobs[i] == job)
            return true;
    return false;
}

/* Of that gate, or else of the host's slots. */
static int64_t held_by(Core *core, const Job *job, const Gate *gate) {
    if (!gate)
        return job_host_slots(core, job);
    Claims claims = job_claims(core, job);
    return claims_on(&claims, gate);
}

/* A job that is being stopped anyway is the cheapest to displace. */
static bool yields_before(Core *core, const Job *a, const Job *b, usec_t now) {
    bool a_stops = a->progress.stop != STOP_NONE, b_stops = b->progress.stop != STOP_NONE;
    return a_stops != b_stops ? a_stops : core->order->type->yields_before(core->order, a, b, now);
}

static Job *next_victim(Core *core, const Job *waiting, const Gate *gate, const Victims *chosen, usec_t now) {
    Job *victim = NULL;
    list_foreach (Job, job, &core->started, started) {
        /* Sparing the jobs seated in this round makes every dispatch end, whatever the order says. */
        if (!job->progress.seated || job->round == core->round || held_by(core, job, gate) == 0)
            continue;
        if ((!victim || yields_before(core, job, victim, now)) &&
            core->order->type->displaces(core->order, waiting, job, now) && !contains(chosen, job))
            victim = job;
    }
    return victim;
}

/* A job that has started only changes places with its victims, and takes no more memory. */
static bool shelf_takes(const Core *core, const Job *waiting, const Victims *victims) {
    if (job_is_started(waiting))
        return true;
    Shelf before = shelf_of(core), after = before;
    for (size_t i = 0; i < victims->count; i++) {
        const Job *victim = victims->jobs[i];
        if (victim->progress.stop == STOP_NONE && victim->terms.preempt != PREEMPT_REQUEUE)
            shelf_add(&after, victim, 1);
    }
    return after.jobs == before.jobs || !shelf_overflows(core, after);
}

/* Adds victims until they free what is lacking of that gate, or else of the host's slots. */
static bool choose_victims(Core *core, const Job *waiting, const Gate *gate, int64_t lacking,
                           Victims *victims, usec_t now) {
    for (size_t i = 0; i < victims->count; i++)
        lacking -= held_by(core, victims->jobs[i], gate);
    while (lacking > 0) {
        Job *victim = core->order->type->displaces ? next_victim(core, waiting, gate, victims, now) : NULL;
        if (!victim)
            return false;
        GROW(victims->jobs, victims->count);
        victims->jobs[victims->count++] = victim;
        lacking -= held_by(core, victim, gate);
    }
    if (victims->count == 0 || shelf_takes(core, waiting, victims))
        return true;
    core->shelf_full = true;
    return false;
}

static bool has_room_in(Core *core, const Job *job, Pool *pool, Victims *victims, usec_t now) {
    if (pool_barrier(core, job, pool))
        return false;
    int64_t lacking = gate_lack(&pool->slots, job->terms.cpus);
    if (!victims)
        return lacking <= 0;
    size_t before = victims->count;
    if (choose_victims(core, job, &pool->slots, lacking, victims, now))
        return true;
    victims->count = before;
    return false;
}

/* A free slot anywhere is better than displacing a job. Returns the pool's number, or 0. */
static uint8_t choose_pool(Core *core, const Job *job, Victims *victims, usec_t now) {
    uint8_t numbers[POOLS_MAX];
    size_t count = job_rank_pools(core, job, numbers);
    for (int displacing = 0; displacing < 2; displacing++)
        for (size_t i = 0; i < count; i++)
            if (has_room_in(core, job, &core->pools[numbers[i] - 1], displacing ? victims : NULL, now))
                return numbers[i];
    return 0;
}

/* For a job that no pool has room for. NULL if it lacks only slots. */
static Gate *first_pool_barrier(Core *core, const Job *job) {
    uint8_t numbers[POOLS_MAX];
    size_t count = job_rank_pools(core, job, numbers);
    Gate *barrier = NULL;
    for (size_t i = 0; i < count && !barrier; i++)
        barrier = pool_barrier(core, job, &core->pools[numbers[i] - 1]);
    return barrier;
}

/* Seats the job, or sends it to wait at a gate. False if it lacks only slots of the host, or of every pool.
 */
static bool offer(Core *core, Job *job, usec_t now) {
    CLEANUP(victims_clear) Victims victims = {};
    Claims needs = job_needs(core, job);
    Gate *barrier = job_barrier(core, job, &needs);
    for (size_t i = 0; i < needs.count && !barrier; i++)
        if (!choose_victims(core, job, needs.gates[i], gate_lack(needs.gates[i], needs.amounts[i]), &victims,
                            now))
            barrier = needs.gates[i];
    uint8_t pool = barrier ? 0 : job->progress.pool ?: choose_pool(core, job, &victims, now);
    if (!barrier && pool == 0)
        barrier = first_pool_barrier(core, job);
    if (barrier) {
        job_park(core, job, barrier, now);
        return true;
    }
    int64_t lacking =
        core->pool_count > 1 ? 0 : (int64_t)core->slots_held + job_slots(core, job) - core->slots;
    if (pool == 0 || !choose_victims(core, job, NULL, lacking, &victims, now))
        return false;
    for (size_t i = 0; i < victims.count; i++)
        job_displace(core, victims.jobs[i], job, now);
    core->sweep += victims.count > 0;
    if (job->progress.pool == 0)
        job_admit(core, job, pool);
    job_seat(core, job, now);
    return true;
}

/* Displacing stops at the bound, but subjects can step away without end. Then the grace of the one that has
 * been out longest is cut short. */
static void trim_shelf(Core *core, usec_t now) {
    while (core->out_subjects.count > 0 && core->policy.rows[PROXIMITY_CLOSED].treatment == TREAT_CANCEL &&
           shelf_overflows(core, shelf_of(core))) {
        Job *longest = NULL;
        list_foreach (Job, job, &core->started, started) {
            if (job->progress.why == WHY_PROXIMITY && job->progress.stop == STOP_NONE &&
                (!longest || job->window->since < longest->window->since))
                longest = job;
        }
        if (!longest)
            return;
        core_cancel(core, longest, WHY_NO_ROOM, 0, now);
    }
}

static void backfill(Core *core, usec_t now) {
    uint32_t allowed = core->policy.backfill ? MIN(core->backfill_allowed, core->backfill_max) : 0;
    for (Link *link = core->started.last; link && core->backfilled > allowed;) {
        Job *job = CONTAINER_OF(link, Job, started);
        link = link->previous;
        job_end_backfill(core, job, now);
    }
    for (Job *job; core->backfilled < allowed && (job = heap_top(&core->spare));) {
        Shelf shelf = shelf_of(core);
        shelf_add(&shelf, job, 1);
        if (!job_is_started(job) && shelf_overflows(core, shelf))
            break;
        if (job_may_borrow(core, job))
            job_backfill(core, job, now);
        else
            heap_remove(&core->spare, job);
    }
}

usec_t core_dispatch(Core *core, usec_t now) {
    Order *order = core->order;
    const OrderType *type = order->type;
    core->round++;
    core->sweep++;
    core->shelf_full = false;
    accounts_advance_all(core, now);
    trim_shelf(core, now);
    gates_wake(core, now);
    if (type->begin)
        type->begin(order, now);
    /* Unless the order says so, nobody passes a job that does not fit yet: narrow jobs would starve a wide
     * one. */
    for (Job *job; (job = type->first(order, now)); gates_wake(core, now))
        if (!offer(core, job, now) && (!type->pass_over || !type->pass_over(order, job, now)))
            break;
    backfill(core, now);
    return type->end ? type->end(order, now) : USEC_NEVER;
}
