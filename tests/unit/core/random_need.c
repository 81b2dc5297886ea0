/* The rules of need, worked out the slow way from the host's own books, and why a job may run without slots.
 */
#include "core/ties.h"
#include "random_events.h"

#define EDGES_MAX (WAITS_MAX + 8 * LIVE_MAX)

typedef struct Edge {
    TieKind kind;
    const Actor *waiter, *target; /* a person is NULL */
} Edge;

static Edge edges[EDGES_MAX];
static size_t edge_count;

#define each_edge(edge) for (const Edge *(edge) = edges; (edge) < edges + edge_count; (edge)++)

static bool is_dependency(const Edge *edge) {
    return edge->kind >= TIE_AFTER;
}

/* Which of a holder's waiters counts is the core's choice, so that is only checked. */
static void add_limit_edge(const Actor *holder) {
    const Tie *tie = holder->job->ties ? holder->job->ties->limit_tie : NULL;
    if (!tie)
        return;
    const Actor *waiter = actor_find(tie->waiter->id);
    require(waiter && lacks_what_is_held(waiter, holder), holder);
    edges[edge_count++] = (Edge){TIE_LIMIT, waiter, holder};
}

static void find_edges(void) {
    edge_count = 0;
    each_wait(wait) {
        const Actor *waiter = actor_find(wait->waiter), *target = actor_find(wait->job);
        if (wait->tie && !wait->muted && target && (waiter || wait->kind == TIE_PERSON))
            edges[edge_count++] = (Edge){wait->kind, waiter, target};
    }
    each_actor (actor) {
        if (job_is_ended(actor->job))
            continue;
        each_actor (earlier) {
            if (actor->after > 0 && comes_after(actor, earlier))
                edges[edge_count++] = (Edge){(TieKind)(TIE_AFTER + actor->dependency), actor, earlier};
        }
        add_limit_edge(actor);
    }
}

static bool is_closed(const Actor *actor) {
    return actor->job->progress.proximity == PROXIMITY_CLOSED;
}

/* NOLINTNEXTLINE(misc-no-recursion): no deeper than LIVE_MAX */
static bool is_kept(const Actor *actor) {
    each_edge(edge) {
        if (edge->kind != TIE_AFTER || edge->target != actor || !edge->waiter || is_service(actor) ||
            edge->waiter->user != actor->user)
            continue;
        const char *subject = edge->waiter->request.subject;
        /* An array has no subject of its own. */
        bool differs = subject != actor->request.subject || edge->waiter->after == actor->request.array;
        if ((subject && !is_closed(edge->waiter) && differs) || is_kept(edge->waiter))
            return true;
    }
    return false;
}

static bool carries_need(const Edge *edge) {
    bool holds = edge->kind == TIE_LOCK || edge->kind == TIE_LIMIT;
    return (!edge->waiter || edge->waiter->user == edge->target->user) && !is_service(edge->target) &&
           !(holds && edge->target->request.terms.preempt == PREEMPT_REQUEUE) &&
           (!is_closed(edge->target) || is_kept(edge->target));
}

/* For each job, the nearest of its window and of what reaches it; closed if there is neither. */
static void spread_need(Proximity wanted[LIVE_MAX], bool only_of_windows) {
    each_actor (actor)
        wanted[actor - world.actors] =
            actor->request.subject ? actor->job->progress.proximity : PROXIMITY_CLOSED;
    for (bool has_changed = true; has_changed;) {
        has_changed = false;
        each_edge(edge) {
            if (only_of_windows && !edge->waiter && !edge->target->request.subject)
                continue;
            Proximity passed = edge->waiter ? wanted[edge->waiter - world.actors] : PROXIMITY_IN;
            if (edge->waiter && !is_dependency(edge) && !only_of_windows)
                passed = MIN(passed, is_service(edge->waiter) ? PROXIMITY_NEAR
                                                              : edge->waiter->job->progress.proximity);
            if (passed >= wanted[edge->target - world.actors] || !carries_need(edge))
                continue;
            wanted[edge->target - world.actors] = passed;
            has_changed = true;
        }
    }
}

static void check_needs(void) {
    Proximity wanted[LIVE_MAX] = {}, by_windows[LIVE_MAX] = {};
    spread_need(wanted, false);
    spread_need(by_windows, true);
    each_actor (actor) {
        const Job *job = actor->job;
        size_t i = (size_t)(actor - world.actors);
        Proximity need =
            job_is_ended(job) ? job->progress.proximity : MIN(job->progress.proximity, wanted[i]);
        if (is_service(actor))
            need = service_need_wanted(actor);
        if (job->need != need)
            complain(actor, "its need should be %s", proximity_names[need]);
        /* Only a window's need takes a plain job out of its line. */
        if (!actor->request.subject && !job_is_ended(job))
            require((job_need_window(job) != NULL) == (by_windows[i] == need), actor);
    }
}

/* The job that is next at a limit passes its need to each of its user's that holds part of that. */
static void check_holders(const Actor *waiter) {
    const WaitQueue *queue = waiter->job->wait_queue;
    if (!queue || heap_top(&queue->jobs) != waiter->job || queue->limit->seats ||
        queue->limit->used < queue->limit->capacity ||
        queue->limit->wait_queues.count > WAIT_QUEUES_WOKEN_MAX)
        return;
    each_actor (holder) {
        if (holder->action != ACTION_STOP && lacks_what_is_held(waiter, holder) &&
            job_held_of(core, holder->job, queue->limit) > 0 &&
            carries_need(&(Edge){TIE_LIMIT, waiter, holder}))
            require(holder->job->need <= waiter->job->need, holder);
    }
}

/* A job that has its slots, or a service, is never kept waiting by a frozen holder of a lock. */
static void check_locks(void) {
    each_edge(edge) {
        if (edge->kind == TIE_LOCK && (edge->waiter->job->progress.seated ||
                                       (is_service(edge->waiter) && edge->waiter->action == ACTION_RUN)))
            require(edge->target->action != ACTION_FREEZE || edge->target->job->progress.paused,
                    edge->target);
    }
}

static bool is_awaited_by_running(const Actor *target, TieKind kind) {
    each_edge(edge) {
        if (edge->target == target && edge->kind == kind && edge->waiter->job->progress.state == JOB_RUNNING)
            return true;
    }
    return false;
}

/* NOLINTNEXTLINE(misc-no-recursion): no deeper than LIVE_MAX */
static bool is_called(const Actor *target) {
    each_edge(edge) {
        if (edge->target == target &&
            (edge->kind == TIE_CALL ||
             (edge->kind == TIE_PIPE && job_is_started(edge->waiter->job) && has_prerequisite(target)) ||
             (is_dependency(edge) && is_called(edge->waiter))))
            return true;
    }
    return false;
}

static bool is_lacked(const Actor *holder) {
    each_actor (actor) {
        if (lacks_what_is_held(actor, holder))
            return true;
    }
    return false;
}

static bool calls_running_job(const Actor *caller) {
    each_edge(edge) {
        if (edge->waiter == caller && edge->kind == TIE_CALL &&
            edge->target->job->progress.state == JOB_RUNNING)
            return true;
    }
    return false;
}

static bool has_idle_seated_job(void) {
    each_actor (actor) {
        if (actor->job->progress.seated && actor->job->idle)
            return true;
    }
    return false;
}

static void check_guest(const Actor *actor) {
    const Job *job = actor->job;
    require(actor->action == ACTION_RUN && !job->progress.seated, actor);
    if (job->guest == WHY_ON_LOAN)
        require(is_called(actor), actor);
    else if (job->guest == WHY_IN_PIPELINE)
        require(is_awaited_by_running(actor, TIE_PIPE), actor);
    else if (job->guest == WHY_HOLDS)
        require(is_awaited_by_running(actor, TIE_LOCK) || is_lacked(actor) || calls_running_job(actor),
                actor);
    else
        require(job->guest == WHY_SLOTS_IDLE && job->weight == WEIGHT_IDLE && has_idle_seated_job(), actor);
}

/* A host lends each slot once, and its guests together weigh no more than it would alone. */
static void check_host(const Actor *host) {
    const Job *job = host->job;
    int64_t weight = 0, borrowers = 0;
    each_actor (actor) {
        const Lodging *lodging = actor->job->ties ? &actor->job->ties->lodging : &(Lodging){};
        weight += lodging->host == job && !lodging->lends ? actor->job->weight : 0;
        borrowers += lodging->lender == job;
    }
    require(borrowers <= job->terms.cpus, host);
    double whole = (double)world.policy.rows[job->need].weight * job->weight_factor * (1 + job->redress);
    require(!job->progress.seated || (double)weight <= whole + 1, host);
}

void check_need(void) {
    find_edges();
    check_needs();
    check_locks();
    each_actor (actor) {
        check_holders(actor);
        if (job_is_guest(actor->job))
            check_guest(actor);
        if (actor->job->ties)
            check_host(actor);
    }
}
