/* How need, and what goes with it, flows along the ties.
 *
 * Ties can form circles, in which a level could keep itself up. So each job knows the one tie that its level
 * came by. When that falls, all that rested on it is first taken back, and only then are levels raised again.
 */
#include "base/memory.h"
#include "core/internal.h"
#include "core/pipeline.h"
#include "core/ties.h"

/* The levels of FLOW_NEED. Only need that a window gives moves a plain job ahead in its user's line. */
enum {
    PULL_NONE,
    PULL_OUT,
    PULL_DISTANT,
    PULL_PLAIN, /* of a plain job that is blocked for it */
    PULL_NEAR,
    PULL_PLAIN_AWAITED, /* a person waits for a plain job */
    PULL_IN,
    PULL_AWAITED, /* or for one with a window */
};

static const uint8_t pull_of_window[PROXIMITY_COUNT] = {[PROXIMITY_IN] = PULL_IN,
                                                        [PROXIMITY_NEAR] = PULL_NEAR,
                                                        [PROXIMITY_DISTANT] = PULL_DISTANT,
                                                        [PROXIMITY_OUT] = PULL_OUT};

static const Proximity need_of_pull[] = {
    [PULL_NONE] = PROXIMITY_CLOSED, [PULL_OUT] = PROXIMITY_OUT,   [PULL_DISTANT] = PROXIMITY_DISTANT,
    [PULL_PLAIN] = PROXIMITY_NEAR,  [PULL_NEAR] = PROXIMITY_NEAR, [PULL_PLAIN_AWAITED] = PROXIMITY_IN,
    [PULL_IN] = PROXIMITY_IN,       [PULL_AWAITED] = PROXIMITY_IN};

static bool comes_from_window(uint8_t pull) {
    return pull != PULL_NONE && pull != PULL_PLAIN && pull != PULL_PLAIN_AWAITED;
}

static uint8_t own_level(const Job *job, FlowKind kind) {
    return kind == FLOW_NEED && job->window ? pull_of_window[job->progress.proximity] : 0;
}

static uint8_t level_of(const Job *job, FlowKind kind) {
    return job->ties ? job->ties->flows[kind].level : 0;
}

static uint8_t pull_of(const Job *job) {
    return MAX(level_of(job, FLOW_NEED), own_level(job, FLOW_NEED));
}

/* What it passes to a job that holds it up in any other way than by a dependency. */
static uint8_t blocked_pull_of(const Job *job) {
    return MAX(pull_of(job), job->window ? PULL_NONE : PULL_PLAIN);
}

int need_compare(const Job *a, const Job *b) {
    return COMPARE(blocked_pull_of(a), blocked_pull_of(b));
}

bool need_would_raise(const Job *waiter, const Job *job) {
    return blocked_pull_of(waiter) > (job->window ? own_level(job, FLOW_NEED) : PULL_PLAIN);
}

/* A closed job takes no need unless it is kept. */
static bool is_shut(const Job *job, FlowKind kind) {
    return kind == FLOW_NEED && job->progress.proximity == PROXIMITY_CLOSED && level_of(job, FLOW_KEPT) == 0;
}

static bool keeps(const Job *waiter, const Job *job) {
    bool is_open = waiter->window && waiter->progress.proximity != PROXIMITY_CLOSED;
    return level_of(waiter, FLOW_KEPT) > 0 ||
           (is_open && (!job->window || job->window->subject != waiter->window->subject));
}

static uint8_t tie_level(const Tie *tie, FlowKind kind) {
    const Job *waiter = tie->waiter, *job = tie->job;
    if (job->terms.service)
        return 0;
    if (!waiter)
        return kind != FLOW_NEED || tie->muted ? 0 : job->window ? PULL_AWAITED : PULL_PLAIN_AWAITED;
    /* A pipeline that has started is as good as blocked for the prerequisites of its other members. */
    if (kind == FLOW_CALLED && tie->kind == TIE_PIPE)
        return job_is_started(waiter) && job->blockers > 0;
    if (kind == FLOW_CALLED)
        return tie->kind == TIE_CALL || (tie_is_dependency(tie) && level_of(waiter, kind) > 0);
    /* Only a dispatcher ties a job to another user's holder, which then gets no more than a plain job has. */
    if (waiter->user != job->user)
        return kind == FLOW_NEED && tie->kind == TIE_LIMIT ? MIN(blocked_pull_of(waiter), PULL_PLAIN) : 0;
    if (kind == FLOW_KEPT)
        return (tie->kind == TIE_AFTER || tie->kind == TIE_TASK) && keeps(waiter, job);
    /* Its end frees what it holds sooner than its running would. */
    if ((tie->kind == TIE_LOCK || tie->kind == TIE_LIMIT) && job->terms.preempt == PREEMPT_REQUEUE)
        return 0;
    return tie_is_dependency(tie) ? pull_of(waiter) : blocked_pull_of(waiter);
}

static Job *origin_by(const Tie *tie, FlowKind kind) {
    if (kind == FLOW_KEPT || (kind == FLOW_NEED && !comes_from_window(tie->passes[kind])))
        return NULL;
    if (!tie->waiter)
        return tie->job;
    if (kind == FLOW_NEED && tie->waiter->user != tie->job->user)
        return NULL;
    if (kind == FLOW_CALLED && !tie_is_dependency(tie))
        return tie->waiter;
    const Flow *flow = &tie->waiter->ties->flows[kind];
    return flow->source ? flow->origin : tie->waiter;
}

static void unsettle(Core *core, Job *job) {
    list_append(&core->unsettled, &ties_obtain(job)->unsettled);
}

static void set_passes(Core *core, Tie *tie, FlowKind kind, uint8_t level) {
    if (kind == FLOW_CALLED && tie->kind == TIE_PIPE && level != tie->passes[kind])
        ties_count_call(core, tie->waiter->ties, level > 0 ? 1 : -1);
    tie->passes[kind] = level;
    (level > 0 ? heap_put : heap_remove)(&tie->job->ties->flows[kind].ties, tie);
}

void need_follow_tie(Core *core, Tie *tie) {
    for (FlowKind kind = 0; kind < FLOW_COUNT; kind++) {
        uint8_t level = tie_level(tie, kind);
        if (level == tie->passes[kind])
            continue;
        set_passes(core, tie, kind, level);
        unsettle(core, tie->job);
    }
}

void need_drop_tie(Core *core, Tie *tie) {
    for (FlowKind kind = 0; kind < FLOW_COUNT; kind++) {
        Flow *flow = &tie->job->ties->flows[kind];
        set_passes(core, tie, kind, 0);
        if (flow->source != tie)
            continue;
        flow->source = NULL;
        tie->job->ties->lost |= 1 << kind;
        unsettle(core, tie->job);
    }
}

void need_renew_ties(Core *core, Job *job) {
    pipeline_reconsider(core, job);
    list_foreach (Tie, tie, job_awaited_ties(job), of_waiter) {
        need_drop_tie(core, tie);
        need_follow_tie(core, tie);
    }
    list_foreach (Tie, tie, job_waiter_ties(job), of_job) {
        need_follow_tie(core, tie);
    }
}

void need_mark_stale(Core *core, Job *job) {
    job->ties->stale = true;
    unsettle(core, job);
}

void need_follow_job(Core *core, Job *job, usec_t now) {
    if (job->ties) {
        need_mark_stale(core, job);
        return;
    }
    job->need = job->progress.proximity;
    job_reconsider(core, job, now);
}

void need_mute_people(Core *core, Job *job, bool muted) {
    list_foreach (Tie, tie, job_waiter_ties(job), of_job) {
        if (tie->kind != TIE_PERSON)
            break;
        tie->muted = muted;
        need_follow_tie(core, tie);
    }
}

void need_withhold_verdict(Core *core, Job *job) {
    job->need = PROXIMITY_DISTANT;
    unsettle(core, job);
}

static bool is_supported(const Ties *ties, FlowKind kind) {
    const Flow *flow = &ties->flows[kind];
    if (ties->lost & 1 << kind)
        return false;
    return !flow->source || (flow->source->passes[kind] >= flow->level && !is_shut(ties->job, kind));
}

/* Lowers what the unsettled jobs pass on, and takes back each level that rested on more. */
static void take_back(Core *core, FlowKind kind, List *falling) {
    list_foreach (Ties, ties, &core->unsettled, unsettled) {
        list_append(falling, &ties->queued);
    }
    for (Ties *ties; (ties = list_first(falling, Ties, queued));) {
        list_remove(falling, &ties->queued);
        unsettle(core, ties->job);
        Flow *flow = &ties->flows[kind];
        /* An array passes on only what it is given, so one more dependent need not cost it every task. */
        if (job_is_array(ties->job) && is_supported(ties, kind))
            continue;
        if (!is_supported(ties, kind))
            *flow = (Flow){flow->ties};
        ties->lost &= (uint8_t) ~(1 << kind);
        list_foreach (Tie, tie, &ties->awaited, of_waiter) {
            uint8_t level = tie->passes[kind] > 0 ? tie_level(tie, kind) : 0;
            if (level >= tie->passes[kind])
                continue;
            set_passes(core, tie, kind, level);
            const Flow *next = &tie->job->ties->flows[kind];
            if (next->source == tie && level < next->level)
                list_append(falling, &tie->job->ties->queued);
        }
    }
}

/* Gives each unsettled job the highest level that reaches it, and passes that on. */
static void raise_levels(Core *core, FlowKind kind, List *rising) {
    list_foreach (Ties, ties, &core->unsettled, unsettled) {
        list_append(rising, &ties->queued);
    }
    for (Ties *ties; (ties = list_first(rising, Ties, queued));) {
        list_remove(rising, &ties->queued);
        unsettle(core, ties->job);
        Flow *flow = &ties->flows[kind];
        const Flow before = *flow;
        Tie *best = heap_top(&flow->ties);
        uint8_t own = own_level(ties->job, kind);
        if (own > flow->level)
            *flow = (Flow){flow->ties};
        if (best && best->passes[kind] > MAX(flow->level, own) && !is_shut(ties->job, kind)) {
            flow->source = best;
            flow->level = best->passes[kind];
        }
        flow->origin = flow->source ? origin_by(flow->source, kind) : NULL;
        if (job_is_array(ties->job) && flow->level == before.level && flow->origin == before.origin)
            continue;
        list_foreach (Tie, tie, &ties->awaited, of_waiter) {
            uint8_t level = tie_level(tie, kind);
            if (level != tie->passes[kind])
                set_passes(core, tie, kind, level);
            if (level == 0)
                continue;
            const Flow *next = &tie->job->ties->flows[kind];
            if (level > MAX(next->level, own_level(tie->job, kind))
                    ? !is_shut(tie->job, kind)
                    : next->source == tie && next->origin != origin_by(tie, kind))
                list_append(rising, &tie->job->ties->queued);
        }
    }
}

/* The one place where a job's need is worked out. */
static Proximity need_of(const Job *job) {
    if (job->terms.service)
        return service_need(job);
    return MIN(job->progress.proximity, need_of_pull[level_of(job, FLOW_NEED)]);
}

/* Another job's, whose need this one should serve. */
static const Window *served_window(const Job *job) {
    const Flow *flow = &job->ties->flows[FLOW_NEED];
    bool is_ahead = job->window ? need_of(job) < job->progress.proximity : flow->level >= PULL_NEAR;
    return is_ahead && flow->origin && flow->origin != job ? flow->origin->window : NULL;
}

static void leave_old_place(Core *core, Job *job, usec_t now) {
    if (job->progress.seated || served_window(job) == job->ties->window)
        return;
    job_stand_aside(core, job, now);
    job->ties->stale = true;
}

static void take_need(Core *core, Job *job, usec_t now) {
    leave_old_place(core, job, now);
    Ties *ties = job->ties;
    Proximity need = need_of(job);
    const Window *window = served_window(job);
    bool awaited = job_is_awaited(job);
    bool has_changed =
        ties->stale || need != job->need || window != ties->window || awaited != ties->was_awaited;
    ties->stale = false;
    ties->was_awaited = awaited;
    if (core->driver_passes_need && has_changed)
        job_changed(core, job);
    job->need = need;
    if (window != ties->window) {
        ties->window = window;
        if (core->order->type->restate)
            core->order->type->restate(core->order, job, now);
    }
    if (has_changed)
        job_reconsider(core, job, now);
    ready_follow(core, job);
}

void need_settle(Core *core, usec_t now) {
    while (core->unsettled.count > 0) {
        List queue = {};
        for (FlowKind kind = 0; kind < FLOW_COUNT; kind++) {
            take_back(core, kind, &queue);
            raise_levels(core, kind, &queue);
        }
        /* Backwards, since a heap gives up its last items cheaply, and its first ones dearly. */
        for (Ties *ties; (ties = list_item(core->unsettled.last, Ties, unsettled));) {
            list_remove(&core->unsettled, &ties->unsettled);
            list_prepend(&queue, &ties->queued);
            if (!job_is_ended(ties->job) && !job_is_array(ties->job))
                leave_old_place(core, ties->job, now);
        }
        /* Reconsidering a job can cancel it, and so unsettle others again. */
        for (Ties *ties; (ties = list_first(&queue, Ties, queued));) {
            list_remove(&queue, &ties->queued);
            if (job_is_ended(ties->job) || job_is_array(ties->job))
                continue;
            take_need(core, ties->job, now);
            if (!list_contains(&core->unsettled, &ties->unsettled))
                ties_collect(ties->job);
        }
    }
}

const Tie *job_need_tie(const Job *job) {
    bool is_ahead = job->ties && (job->need < job->progress.proximity || job->ties->window);
    const Tie *tie = is_ahead ? job->ties->flows[FLOW_NEED].source : NULL;
    return tie && tie->kind == TIE_TASK ? tie->waiter->ties->flows[FLOW_NEED].source : tie;
}

const Window *job_need_window(const Job *job) {
    return job->ties && job->ties->window ? job->ties->window : job->window;
}

bool job_is_awaited(const Job *job) {
    uint8_t pull = level_of(job, FLOW_NEED);
    return pull == PULL_AWAITED || pull == PULL_PLAIN_AWAITED;
}

bool subject_is_awaited(const Subject *subject) {
    list_foreach (Window, window, &subject->windows, of_subject) {
        if (!window->own && window->job && !job_is_ended(window->job) && job_is_awaited(window->job))
            return true;
    }
    return false;
}
