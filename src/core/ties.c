/* Making and undoing ties. */
#include "core/ties.h"

#include "base/memory.h"
#include "core/internal.h"
#include "core/pipeline.h"

static bool kept_before(const void *a, const void *b) {
    return ((const Tie *)a)->passes[FLOW_KEPT] > ((const Tie *)b)->passes[FLOW_KEPT];
}

static bool called_before(const void *a, const void *b) {
    return ((const Tie *)a)->passes[FLOW_CALLED] > ((const Tie *)b)->passes[FLOW_CALLED];
}

static bool need_before(const void *a, const void *b) {
    return ((const Tie *)a)->passes[FLOW_NEED] > ((const Tie *)b)->passes[FLOW_NEED];
}

Ties *ties_obtain(Job *job) {
    if (!job->ties) {
        Ties *ties = job->ties = NEW(Ties);
        ties->job = job;
        ties->flows[FLOW_KEPT].ties = HEAP_INIT(Tie, places[FLOW_KEPT], kept_before);
        ties->flows[FLOW_CALLED].ties = HEAP_INIT(Tie, places[FLOW_CALLED], called_before);
        ties->flows[FLOW_NEED].ties = HEAP_INIT(Tie, places[FLOW_NEED], need_before);
        ready_init(ties);
    }
    return job->ties;
}

void ties_free(Ties *ties) {
    if (!ties)
        return;
    for (size_t i = 0; i < FLOW_COUNT; i++)
        heap_clear(&ties->flows[i].ties);
    heap_clear(&ties->ready);
    free(ties);
}

void ties_collect(Job *job) {
    const Ties *ties = job->ties;
    /* A started job may be part of a lodging. */
    if (ties->waiters.count == 0 && ties->awaited.count == 0 && ties->ready.count == 0 &&
        job->progress.state == JOB_QUEUED && !ties->lodging.host)
        ties_free(TAKE(job->ties));
}

const List *job_awaited_ties(const Job *job) {
    static const List none;
    return job->ties ? &job->ties->awaited : &none;
}

const List *job_waiter_ties(const Job *job) {
    static const List none;
    return job->ties ? &job->ties->waiters : &none;
}

void ties_count_call(Core *core, Ties *caller, int sign) {
    caller->calls += (uint32_t)sign;
    (caller->calls > 0 ? list_append : list_remove)(&core->callers, &caller->of_callers);
}

/* See service_kept_awake_by(). */
static void rouse_services(Core *core, const Tie *tie) {
    if (tie_blocks_attempt(tie) && tie->waiter->terms.service)
        need_mark_stale(core, tie->waiter);
    if (tie->kind == TIE_LOCK && tie->job->terms.service)
        need_mark_stale(core, tie->job);
}

static void count_dependency(Core *core, const Tie *tie, int sign) {
    if (tie->kind >= TIE_AFTER)
        tie->waiter->user->dependencies += (size_t)sign;
    if (tie->kind != TIE_AFTER_START)
        return;
    tie->job->ties->start_waiters += (uint32_t)sign;
    core->start_ties += (size_t)sign;
}

Tie *core_tie(Core *core, TieKind kind, Job *waiter, Job *job) {
    Tie *tie = NEW(Tie);
    tie->kind = kind;
    bool are_there =
        !job_is_ended(job) && (waiter ? waiter != job && !job_is_ended(waiter) : kind == TIE_PERSON);
    if (!are_there || (kind == TIE_CALL && !job_is_started(waiter)) ||
        (kind == TIE_LOCK && !(job_is_started(waiter) && job_is_started(job))))
        return tie;
    tie->waiter = waiter;
    tie->job = job;
    (waiter ? list_append : list_prepend)(&ties_obtain(job)->waiters, &tie->of_job);
    if (waiter)
        (kind == TIE_LOCK || kind == TIE_PIPE ? list_prepend : list_append)(&ties_obtain(waiter)->awaited,
                                                                            &tie->of_waiter);
    if (kind == TIE_CALL)
        ties_count_call(core, waiter->ties, 1);
    if (waiter)
        count_dependency(core, tie, 1);
    core->lodging_ties += kind == TIE_LOCK || kind == TIE_PIPE;
    if (kind == TIE_PIPE)
        pipeline_reconsider(core, waiter);
    need_follow_tie(core, tie);
    rouse_services(core, tie);
    return tie;
}

static void detach(Core *core, Tie *tie) {
    if (tie->kind == TIE_PIPE)
        pipeline_reconsider(core, tie->waiter);
    need_drop_tie(core, tie);
    rouse_services(core, tie);
    Ties *ties = tie->job->ties;
    list_remove(&ties->waiters, &tie->of_job);
    if (ties->limit_tie == tie) {
        ties->limit_tie = NULL;
        core->limit_ties--;
    }
    if (tie->waiter)
        list_remove(&tie->waiter->ties->awaited, &tie->of_waiter);
    if (tie->waiter && tie->kind == TIE_CALL)
        ties_count_call(core, tie->waiter->ties, -1);
    if (tie->waiter)
        count_dependency(core, tie, -1);
    core->lodging_ties -= tie->kind == TIE_LOCK || tie->kind == TIE_PIPE;
    tie->waiter = tie->job = NULL;
}

Tie *core_untie(Core *core, Tie *tie) {
    if (tie && tie->job)
        detach(core, tie);
    free(tie);
    return NULL;
}

static void undo(Core *core, Tie *tie) {
    detach(core, tie);
    if (tie->kind >= TIE_LIMIT)
        free(tie);
}

void ties_release(Core *core, Job *job, bool all) {
    if (!job->ties)
        return;
    list_foreach (Tie, tie, &job->ties->awaited, of_waiter) {
        if (all || tie_blocks_attempt(tie))
            undo(core, tie);
    }
    list_foreach (Tie, tie, &job->ties->waiters, of_job) {
        if (all ? !tie_is_dependency(tie) : tie->kind == TIE_LOCK || tie->kind == TIE_LIMIT)
            undo(core, tie);
    }
}

Job *ties_take_dependent(Core *core, Job *job, TieKind *ret_kind) {
    Tie *tie = list_first(job_waiter_ties(job), Tie, of_job);
    if (!tie)
        return NULL;
    Job *dependent = tie->waiter;
    *ret_kind = tie->kind;
    undo(core, tie);
    return dependent;
}

void core_visit_waiters(Core *core, Job *job, void (*visit)(Job *waiter, void *userdata), void *userdata) {
    if (!job->ties)
        return;
    CLEANUP(freep) Job **stack = NULL;
    job->ties->visit = ++core->visit;
    for (size_t depth = 0; job; job = depth > 0 ? stack[--depth] : NULL) {
        list_foreach (Tie, tie, &job->ties->waiters, of_job) {
            bool binds = tie->kind == TIE_CALL || tie->kind == TIE_PIPE || tie_is_dependency(tie);
            /* The rest of an array may start while one task is held up. */
            binds &= tie->kind != TIE_AFTER_START || !job_is_array(job);
            if (!binds || tie->waiter->ties->visit == core->visit)
                continue;
            tie->waiter->ties->visit = core->visit;
            if (!job_is_array(tie->waiter))
                visit(tie->waiter, userdata);
            GROW(stack, depth);
            stack[depth++] = tie->waiter;
        }
    }
}
