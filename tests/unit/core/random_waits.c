/* People and jobs that wait for jobs. A job that waits really makes no progress. One that could wait for ever
 * under any scheduler gives up, so each deadlock that is left is the core's. */
#include "random_events.h"

Actor *actor_find(JobId id) {
    each_actor (actor) {
        if (actor->request.id == id)
            return job_is_ended(actor->job) ? NULL : actor;
    }
    return NULL;
}

static void tell(Wait *wait) {
    const Actor *waiter = actor_find(wait->waiter), *target = actor_find(wait->job);
    if (wait->hidden || !target || (wait->waiter > 0 && !waiter))
        return;
    wait->tie = core_tie(core, wait->kind, waiter ? waiter->job : NULL, target->job);
    wait->muted = false;
}

void waits_untell(void) {
    each_wait(wait) wait->tie = core_untie(core, wait->tie);
}

void waits_tell(void) {
    each_wait(wait) {
        if (!wait->tie)
            tell(wait);
    }
}

void waits_hear(const Actor *actor, Proximity proximity) {
    each_wait(wait) {
        if (wait->kind == TIE_PERSON && wait->job == actor->request.id &&
            actor->job->window->proximity != PROXIMITY_CLOSED)
            wait->muted = proximity >= PROXIMITY_OUT;
    }
}

bool actor_waits(const Actor *actor) {
    each_wait(wait) {
        if (wait->waiter == actor->request.id)
            return true;
    }
    return false;
}

/* NOLINTNEXTLINE(misc-no-recursion): no deeper than LIVE_MAX */
static bool pipe_leads(JobId from, JobId here, JobId to) {
    each_wait(wait) {
        if (wait->kind == TIE_PIPE && wait->tie && wait->tie->job && wait->waiter == here &&
            wait->job != from && (wait->job == to || pipe_leads(here, wait->job, to)))
            return true;
    }
    return false;
}

bool are_piped(const Actor *a, const Actor *b) {
    return a != b && a->pipeline > 0 && a->pipeline == b->pipeline &&
           pipe_leads(0, a->request.id, b->request.id);
}

void wait_begin(Wait wanted) {
    if (world.wait_count == WAITS_MAX)
        return;
    world.waits[world.wait_count] = wanted;
    tell(&world.waits[world.wait_count++]);
}

void pipeline_join(Actor *writer, Actor *reader) {
    if (world.wait_count + 2 > WAITS_MAX)
        return;
    reader->pipeline = writer->pipeline = writer->pipeline ?: writer->request.id;
    wait_begin((Wait){TIE_PIPE, writer->request.id, reader->request.id});
    wait_begin((Wait){TIE_PIPE, reader->request.id, writer->request.id});
}

void wait_end(Wait *wait) {
    core_untie(core, wait->tie);
    *wait = world.waits[--world.wait_count];
}

/* What a job waits for, through any number of steps. */
typedef struct Reach {
    const Actor *from;
    bool seen[LIVE_MAX][2];
} Reach;

static bool takes_stock(const Actor *actor) {
    return actor->request.terms.memory_bytes > 0 || actor->request.resources.count > 0;
}

static bool are_together(const Actor *a, const Actor *b) {
    return a == b || (a->pipeline > 0 && a->pipeline == b->pipeline);
}

/* Something that the waiter or its pipeline holds. A caller lends its place under a cap, but not its memory
 * or resources. */
static bool may_lack(const Actor *waiter, const Actor *wanting, bool lent) {
    each_actor (holder) {
        if (!are_together(holder, waiter))
            continue;
        bool lends = lent && holder == waiter && holder->account == wanting->account &&
                     (holder->array == wanting->array || wanting->array == 0);
        if ((takes_stock(holder) && takes_stock(wanting)) ||
            ((holder->account > 0 || holder->array > 0) && (wanting->account > 0 || wanting->array > 0) &&
             !lends))
            return true;
    }
    return false;
}

/* `kind` is how the actor is waited for, and `lent` whether a loan has come as far as its waiter. */
/* NOLINTNEXTLINE(misc-no-recursion): no deeper than twice LIVE_MAX */
static bool leads_to_deadlock(Reach *reach, const Actor *actor, TieKind kind, bool lent) {
    if (!actor)
        return false;
    lent &= kind != TIE_LOCK;
    if (are_together(actor, reach->from) || (kind != TIE_LOCK && may_lack(reach->from, actor, lent)))
        return true;
    if (reach->seen[actor - world.actors][lent])
        return false;
    reach->seen[actor - world.actors][lent] = true;
    each_wait(wait) {
        if (wait->waiter == actor->request.id &&
            leads_to_deadlock(reach, actor_find(wait->job), wait->kind, lent))
            return true;
    }
    each_actor (earlier) {
        if (comes_after(actor, earlier) && leads_to_deadlock(reach, earlier, TIE_AFTER, lent))
            return true;
    }
    return false;
}

static bool has_hopeless_prerequisite(JobId pipeline) {
    each_actor (member) {
        if (member->pipeline != pipeline || job_is_ended(member->job))
            continue;
        each_actor (earlier) {
            if (comes_after(member, earlier) &&
                leads_to_deadlock(&(Reach){member}, earlier, TIE_AFTER, false))
                return true;
        }
    }
    return false;
}

static bool is_over(const Wait *wait) {
    const Actor *waiter = actor_find(wait->waiter), *target = actor_find(wait->job);
    if (!target || wait->kind == TIE_PERSON)
        return !target;
    if (!waiter || wait->kind == TIE_PIPE)
        return !waiter || !pipeline_fits(waiter->pipeline) || has_hopeless_prerequisite(waiter->pipeline);
    return !actor_has_processes(waiter) ||
           (wait->kind == TIE_LOCK && (!actor_has_processes(target) || wait->held_usec == 0));
}

void waits_review(void) {
    for (size_t i = world.wait_count; i-- > 0;)
        if (is_over(&world.waits[i]))
            wait_end(&world.waits[i]);
    for (size_t i = world.wait_count; i-- > 0;) {
        Wait *wait = &world.waits[i];
        if (wait->kind != TIE_CALL && wait->kind != TIE_LOCK)
            continue;
        if (leads_to_deadlock(&(Reach){actor_find(wait->waiter)}, actor_find(wait->job), wait->kind, true))
            wait_end(wait);
    }
}

/* A stall runs along a pipeline in both directions. */
void waits_block(void) {
    each_actor (actor)
        actor->blocked = false;
    for (int step = 0; step < PIPELINE_MAX; step++) {
        each_wait(wait) {
            Actor *waiter = actor_find(wait->waiter);
            const Actor *target = actor_find(wait->job);
            if (waiter && target && waiter->action != ACTION_STOP)
                waiter->blocked |= wait->kind != TIE_PIPE || target->action != ACTION_RUN || target->blocked;
        }
    }
}

static usec_t idle_after_usec(void) {
    return world.scale_usec / 2;
}

static bool is_idling(const Actor *actor) {
    return actor->blocked && actor->action == ACTION_RUN && !is_service(actor);
}

static bool is_letting_go(const Wait *wait) {
    const Actor *holder = wait->kind == TIE_LOCK ? actor_find(wait->job) : NULL;
    return holder && holder->action == ACTION_RUN && !holder->blocked;
}

usec_t waits_next(void) {
    usec_t next = USEC_NEVER;
    each_actor (actor) {
        if (is_idling(actor) && !actor->job->idle)
            next = MIN(next, now + MAX(idle_after_usec() - actor->idle_usec, 1));
    }
    each_wait(wait) next = is_letting_go(wait) ? MIN(next, now + wait->held_usec) : next;
    return next;
}

void waits_pass(usec_t usec) {
    each_wait(wait) wait->held_usec -= is_letting_go(wait) ? MIN(usec, wait->held_usec) : 0;
    each_actor (actor) {
        actor->idle_usec = is_idling(actor) ? actor->idle_usec + usec : 0;
        core_set_idle(core, actor->job, actor->idle_usec >= idle_after_usec());
    }
}
