/* Gives out the slots, as the order directs. */
#include "base/memory.h"
#include "core/internal.h"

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
    for (size_t i = 0; i < count; i++)
        job_displace(core, victims[i], waiting, now);
    return true;
}

/* Nobody passes a job that does not fit yet, so a wide job cannot be starved by narrow ones. */
void core_dispatch(Core *core, usec_t now) {
    core->round++;
    for (Job *job; (job = core->order->type->first(core->order, now)) && make_room(core, job, now);)
        job_seat(core, job, now);
}
