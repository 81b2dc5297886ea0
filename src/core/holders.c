/* Who waits for the memory, the resources and the places under caps that started jobs hold. */
#include "core/internal.h"
#include "core/ties.h"

static bool can_be_hurried(const Job *holder) {
    return holder->progress.stop == STOP_NONE && holder->terms.preempt != PREEMPT_REQUEUE &&
           !holder->terms.service;
}

/* The nearest job of the holder's user, or else of any other, that lacks something which it holds. */
static Job *nearest_waiter(Core *core, const Job *holder, bool foreign, Limit **ret_limit) {
    if (core->wait_queues.count == 0 || !can_be_hurried(holder))
        return NULL;
    Job *nearest = NULL;
    Claims claims = job_claims(core, holder);
    for (size_t i = 0; i < claims.count; i++) {
        Limit *limit = claims.limits[i];
        /* A dispatcher makes room under this cap by having jobs paused. */
        if (core->driver_passes_need && limit == &holder->user->slots)
            continue;
        size_t seen = 0;
        list_foreach (WaitQueue, wait_queue, &limit->wait_queues, of_limit) {
            if (limit->seats || seen++ == WAIT_QUEUES_WOKEN_MAX)
                break;
            Job *head = heap_top(&wait_queue->jobs);
            if ((head->user != holder->user) != foreign || (nearest && need_compare(head, nearest) <= 0) ||
                limit_lack(limit, limit_wanted_by(core, limit, head)) <= 0)
                continue;
            nearest = head;
            *ret_limit = limit;
        }
    }
    return nearest;
}

Job *holder_foreign_waiter(Core *core, const Job *holder, Limit **ret_limit) {
    return nearest_waiter(core, holder, true, ret_limit);
}

/* The need that a tie gives the holder can send its waiter to wait at another limit. It stands all the same,
 * or the two would change back and forth for ever. */
static bool still_binds(Core *core, const Tie *tie) {
    return job_could_run(core, tie->waiter) && !job_is_started(tie->waiter) && can_be_hurried(tie->job) &&
           limit_lack(tie->limit, limit_wanted_by(core, tie->limit, tie->waiter)) > 0 &&
           job_held_of(core, tie->job, tie->limit) > 0 && need_would_raise(tie->waiter, tie->job);
}

bool holders_follow(Core *core) {
    if (core->wait_queues.count == 0 && core->limit_ties == 0)
        return false;
    list_foreach (Job, holder, &core->started, started) {
        Limit *limit = NULL;
        Job *waiter = nearest_waiter(core, holder, false, &limit);
        if (waiter && !need_would_raise(waiter, holder))
            waiter = NULL;
        Tie *tie = holder->ties ? holder->ties->limit_tie : NULL;
        if (tie && still_binds(core, tie) && (!waiter || need_compare(waiter, tie->waiter) <= 0))
            continue;
        core_untie(core, tie);
        if (!waiter)
            continue;
        tie = core_tie(core, TIE_LIMIT, waiter, holder);
        tie->limit = limit;
        ties_obtain(holder)->limit_tie = tie;
        core->limit_ties++;
    }
    return core->unsettled.count > 0;
}
