/* Token schedules. Jobs of one level take turns by stride scheduling, where a job's stride is its position
 * in the vote. A higher level takes slots at once, as in `priority`. */
#include "core/orders/token.h"

#include <math.h>

#include "base/memory.h"
#include "core/orders/head.h"

typedef struct TokenOrder {
    Order order;
    Head head;
    uint32_t barred_in; /* a Core.sweep in which no more jobs may start */
} TokenOrder;

static TokenOrder *self_of(Order *order) {
    return CONTAINER_OF(order, TokenOrder, order);
}

static Head *head_of(Order *order) {
    return &self_of(order)->head;
}

static double parameter(const Order *order, size_t index) {
    return order->core->policy.parameters[index];
}

static bool is_overdue(const Order *order, const Member *member) {
    return member->skips >= parameter(order, TOKEN_SKIPS);
}

/* A turn that ended would throw away a requeue job's work, every time. */
static bool takes_turns(const Job *job) {
    return job->terms.preempt != PREEMPT_REQUEUE;
}

static usec_t overdue_since(const Order *order, const Member *member) {
    return is_overdue(order, member) ? member->job->progress.since : USEC_NEVER;
}

static bool goes_before(const Order *order, const Member *a, const Member *b) {
    return (job_compare_level(a->job, b->job)
                ?: COMPARE(overdue_since(order, b), overdue_since(order, a))
                ?: COMPARE(b->pass, a->pass)
                ?: COMPARE(b->candidate.position, a->candidate.position)
                ?: COMPARE(b->job->id, a->job->id)) > 0;
}

static usec_t turn_usec(const Order *order, const Member *member) {
    double units = member->units ?: MAX(parameter(order, TOKEN_DURATION), 1);
    return llround(parameter(order, TOKEN_UNIT) * units * USEC_PER_SEC);
}

/* Turns that begin together, within one level. Each moves the pass of every member of that level. But only
 * the waiting ones are compared meanwhile, so the others are moved once, at the end. */
typedef struct Turns {
    Order *order;
    Member **waiting;
    size_t waiting_count;
    int64_t advance;    /* by which the others have yet to be moved */
    const Member *last; /* to have moved any pass */
} Turns;

/* With several slots a job may be due more than the one that it can use. Its credit is bounded. */
static void move_pass(Order *order, Member *member, int64_t advance) {
    member->pass = MAX(member->pass - advance, -(int64_t)head_of(order)->members.count);
}

static void list_waiting(Turns *turns) {
    list_foreach (Member, member, &head_of(turns->order)->members, link) {
        if (!member->job->waiting)
            continue;
        GROW(turns->waiting, turns->waiting_count);
        turns->waiting[turns->waiting_count++] = member;
    }
}

/* For a seated job, and at most once for each. */
static void begin_turn(Turns *turns, Member *taker, usec_t now) {
    Order *order = turns->order;
    taker->turn_ends = now + turn_usec(order, taker);
    if (taker->candidate.position == 0) {
        taker->skips = 0;
        return;
    }
    if (turns->last)
        move_pass(order, taker, turns->advance);
    else
        list_waiting(turns);
    int64_t advance = MAX(taker->pass, 0);
    for (size_t i = 0; i < turns->waiting_count; i++) {
        Member *member = turns->waiting[i];
        bool is_peer = job_compare_level(member->job, taker->job) == 0;
        if (goes_before(order, member, taker) || (is_peer && is_overdue(order, taker)))
            member->skips++;
        if (is_peer)
            move_pass(order, member, advance);
    }
    /* Its own advance and the earlier ones are taken off again at the end. */
    taker->pass += taker->candidate.position + turns->advance;
    taker->skips = 0;
    turns->advance += advance;
    turns->last = taker;
}

static void turns_finish(Turns *turns) {
    free(turns->waiting);
    if (!turns->last)
        return;
    list_foreach (Member, member, &head_of(turns->order)->members, link) {
        if (member == turns->last)
            member->pass -= turns->advance;
        else if (!member->job->waiting && job_compare_level(member->job, turns->last->job) == 0)
            move_pass(turns->order, member, turns->advance);
    }
}

Order *token_create(const Policy *policy) {
    TokenOrder *self = NEW(TokenOrder);
    head_init(&self->head);
    return &self->order;
}

void token_destroy(Order *order) {
    head_clear(head_of(order));
    free(order);
}

void token_enqueue(Order *order, Job *job, usec_t now) {
    head_enqueue(head_of(order), order->core, job);
}

void token_dequeue(Order *order, Job *job, usec_t now) {
    heap_remove(&head_of(order)->backlog, job);
}

static Member *next_waiting(Order *order, bool untried) {
    uint32_t sweep = order->core->sweep;
    bool barred = self_of(order)->barred_in == sweep;
    Member *next = NULL;
    list_foreach (Member, member, &head_of(order)->members, link) {
        if (!member->job->waiting ||
            (untried && (member->passed_in == sweep || (barred && !job_is_started(member->job)))))
            continue;
        if (!next || goes_before(order, member, next))
            next = member;
    }
    return next;
}

Job *token_first(Order *order, usec_t now) {
    head_refresh(head_of(order), order->core, now);
    Member *next = next_waiting(order, true);
    return next ? next->job : NULL;
}

bool token_before(Order *order, const Job *a, const Job *b, usec_t now) {
    if (member_of(a) && member_of(b))
        return goes_before(order, member_of(a), member_of(b));
    if (job_compare_level(a, b) == 0 && (member_of(a) || member_of(b)))
        return member_of(a) != NULL;
    return head_enters_before(a, b);
}

bool token_displaces(Order *order, const Job *waiting, const Job *seated, usec_t now) {
    if (job_compare_level(waiting, seated) > 0)
        return true;
    return takes_turns(seated) && member_of(seated)->turn_ends <= now &&
           goes_before(order, member_of(waiting), member_of(seated));
}

bool token_yields_before(Order *order, const Job *a, const Job *b, usec_t now) {
    return goes_before(order, member_of(b), member_of(a));
}

bool token_shares_slot(Order *order, const Job *seated) {
    list_foreach (Member, member, &head_of(order)->members, link) {
        if (member->job->waiting && job_compare_level(member->job, seated) == 0)
            return takes_turns(seated);
    }
    return false;
}

/* More of its user's jobs with --preempt never would keep it out for as long as there are any. */
static void pass_over_with_nevers(Order *order, const Job *job) {
    list_foreach (Member, member, &head_of(order)->members, link) {
        if (member->job == job || (!job_is_started(member->job) && job_keeps_slots_from(member->job, job)))
            member->passed_in = order->core->sweep;
    }
}

bool token_pass_over(Order *order, Job *job, usec_t now) {
    Core *core = order->core;
    /* Its user's own job keeps it out, which must not cost other users their turns. */
    if (core->never_refused) {
        pass_over_with_nevers(order, job);
        return true;
    }
    bool overdue = is_overdue(order, member_of(job));
    /* Where a job of one slot has none, those behind it have none either, unless the bound on frozen jobs was
     * what stopped it. The jobs that have started then go on taking turns, until there is room. */
    if (!core->frozen_refused && (overdue || job_slots(core, job) == 1))
        return false;
    if (overdue)
        self_of(order)->barred_in = core->sweep;
    member_of(job)->passed_in = core->sweep;
    return true;
}

void token_seat(Order *order, Job *job, usec_t now) {
    CLEANUP(turns_finish) Turns turns = {order};
    begin_turn(&turns, head_admit(head_of(order), order->core, job), now);
}

void token_revise(Order *order, Job *job, usec_t now) {
    head_admit(head_of(order), order->core, job);
}

/* Positions are voted on level by level, and it may have another now. */
void token_restate(Order *order, Job *job, usec_t now) {
    head_of(order)->needs_vote |= member_of(job) != NULL;
}

void token_forget(Order *order, Job *job) {
    head_drop(head_of(order), job);
}

/* A job whose turn is over and that nobody displaced has won the next. For an overdue job the turns are left
 * to run out instead, so that it can have several slots at once. */
usec_t token_end(Order *order, usec_t now) {
    const Member *rival = next_waiting(order, false);
    if (!rival)
        return USEC_NEVER;
    bool renew = !is_overdue(order, rival) || order->core->frozen_refused;
    usec_t next = USEC_NEVER;
    CLEANUP(turns_finish) Turns turns = {order};
    list_foreach (Member, member, &head_of(order)->members, link) {
        const Job *job = member->job;
        if (!job->progress.seated || !takes_turns(job) || job_compare_level(job, rival->job) != 0)
            continue;
        if (renew && member->turn_ends <= now)
            begin_turn(&turns, member, now);
        if (member->turn_ends > now)
            next = MIN(next, member->turn_ends);
    }
    return next;
}

char *token_explain(Order *order, const Job *job, usec_t now) {
    const Member *member = member_of(job);
    if (!member)
        return string_copy("Only the jobs at the head of the queue take turns. It joins them as others end, "
                           "by class, --priority and the order of submission.");
    if (!takes_turns(job))
        return string_copy("It has --preempt requeue, so once its turn comes it keeps its slot. Only a "
                           "higher class or --priority takes that away.");
    if (member->candidate.position == 0 || !next_waiting(order, false))
        return string_copy("No other job is waiting for its slot, so it need not take turns.");
    return string_format(
        "Its demand for CPU, memory and bandwidth gave it position %u among jobs of its "
        "class and --priority, so it has a turn of %g s in every %u of the first job's.%s",
        member->candidate.position, usec_to_seconds(turn_usec(order, member)), member->candidate.position,
        member->skips > 0 ? " It did not fit when its turn came, and has been delayed." : "");
}

const OrderType order_token = {
    .name = "token",
    .parameters = (const OrderParameter[]){TOKEN_PARAMETERS, {}},
    TOKEN_HOOKS,
    .seat = token_seat,
    .end = token_end,
    .explain = token_explain,
};
