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

static bool contains(Job *const *jobs, size_t count, const Job *job) {
    for (size_t i = 0; i < count; i++)
        if (jobs[i] == job)
            return true;
    return false;
}

/* A job that is being stopped anyway is the cheapest to displace. */
static bool yields_before(Core *core, const Job *a, const Job *b, usec_t now) {
    bool a_stops = a->progress.stop != STOP_NONE, b_stops = b->progress.stop != STOP_NONE;
    return a_stops != b_stops ? a_stops : core->order->type->yields_before(core->order, a, b, now);
}

static Job *next_victim(Core *core, const Job *waiting, Job *const *chosen, size_t count, usec_t now) {
    Job *victim = NULL;
    list_foreach (Job, job, &core->started, started) {
        /* Sparing the jobs seated in this round makes every dispatch end, whatever the order says. */
        if (!job->progress.seated || job->round == core->round)
            continue;
        if ((!victim || yields_before(core, job, victim, now)) &&
            core->order->type->displaces(core->order, waiting, job, now) && !contains(chosen, count, job))
            victim = job;
    }
    return victim;
}

/* A job that has started only changes places with its victims, and takes no more memory. */
static bool shelf_takes(const Core *core, const Job *waiting, Job *const *victims, size_t count) {
    if (job_is_started(waiting))
        return true;
    Shelf before = shelf_of(core), after = before;
    for (size_t i = 0; i < count; i++)
        if (victims[i]->progress.stop == STOP_NONE && victims[i]->terms.preempt != PREEMPT_REQUEUE)
            shelf_add(&after, victims[i], 1);
    return after.jobs == before.jobs || !shelf_overflows(core, after);
}

/* Displaces enough jobs for this one to fit, or none. */
static bool make_room(Core *core, const Job *waiting, usec_t now) {
    int64_t lacking = (int64_t)core->slots_held + job_slots(core, waiting) - core->slots;
    CLEANUP(freep) Job **victims = NULL;
    size_t count = 0;
    while (lacking > 0) {
        Job *victim = core->order->type->displaces ? next_victim(core, waiting, victims, count, now) : NULL;
        if (!victim)
            return false;
        GROW(victims, count);
        victims[count++] = victim;
        lacking -= job_slots(core, victim);
    }
    if (count > 0 && !shelf_takes(core, waiting, victims, count)) {
        core->shelf_full = true;
        return false;
    }
    for (size_t i = 0; i < count; i++)
        job_displace(core, victims[i], waiting, now);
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
        job_backfill(core, job, now);
    }
}

usec_t core_dispatch(Core *core, usec_t now) {
    Order *order = core->order;
    const OrderType *type = order->type;
    core->round++;
    core->shelf_full = false;
    trim_shelf(core, now);
    if (type->begin)
        type->begin(order, now);
    /* Unless the order says so, nobody passes a job that does not fit yet: narrow jobs would starve a wide
     * one. */
    for (Job *job; (job = type->first(order, now));) {
        if (make_room(core, job, now))
            job_seat(core, job, now);
        else if (!type->pass_over || !type->pass_over(order, job, now))
            break;
    }
    backfill(core, now);
    return type->end ? type->end(order, now) : USEC_NEVER;
}
