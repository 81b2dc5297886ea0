#include "core/orders/head.h"

#include <math.h>

#include "base/memory.h"
#include "core/orders/ratio.h"
#include "core/orders/token.h"

#define MIB 1048576.0
#define GIB (1024 * MIB)

/* Demands are in CPUs, GiB and MiB a second. A reading counts as new only if it is off by this much and by
 * a quarter, or noise would reshuffle like jobs at every measurement. */
static const double noise[VOTE_RESOURCES] = {0.5, 16 * MIB / GIB, 0.25};
#define NOISE_FRACTION 0.25

/* Job.rank is 1 for a job that had started when it began to wait. Those go first: they hold memory. */
bool head_enters_before(const void *first, const void *second) {
    const Job *a = first, *b = second;
    return (job_compare_level(a, b) ?: COMPARE(a->rank, b->rank) ?: COMPARE(b->id, a->id)) > 0;
}

void head_init(Head *head) {
    *head = (Head){.backlog = HEAP_INIT(Job, queue_place, head_enters_before)};
}

void head_clear(Head *head) {
    list_foreach (Member, member, &head->members, link)
        free(member);
    heap_clear(&head->backlog);
}

void head_enqueue(Head *head, const Core *core, Job *job) {
    job->rank = job_is_started(job);
    if (member_of(job))
        head_admit(head, core, job);
    else
        heap_put(&head->backlog, job);
}

Member *head_admit(Head *head, const Core *core, Job *job) {
    Member *member = member_of(job);
    bool is_new = !member;
    if (is_new) {
        member = job->order_data = NEW(Member);
        *member = (Member){.candidate.id = job->id, .job = job};
        if (core->policy.parameters[TOKEN_HISTORY] > 0)
            member->candidate.predicted_use = (double)predict_service_usec(job, 0);
        heap_remove(&head->backlog, job);
        list_append(&head->members, &member->link);
    }
    if (is_new || member->class != job->class) {
        member->class = job->class;
        member->candidate.position = member->skips = 0;
        head->needs_vote = true;
    }
    /* A job loses its pass while it waits at a limit, and could lose every vote on its return. */
    if (job->wait_queue)
        member->skips = (uint32_t)core->policy.parameters[TOKEN_SKIPS];
    if (!is_new && !job->measured)
        return member;

    Demand demand = predict_demand(job);
    const double readings[VOTE_RESOURCES] = {demand.cpus, demand.memory_bytes / GIB, demand.bandwidth / MIB};
    for (size_t i = 0; i < VOTE_RESOURCES; i++) {
        double *held = &member->candidate.demand[i];
        if (is_new || fabs(readings[i] - *held) > MAX(noise[i], NOISE_FRACTION * *held)) {
            *held = readings[i];
            head->needs_vote = true;
        }
    }
    return member;
}

void head_drop(Head *head, Job *job) {
    Member *member = TAKE(job->order_data);
    if (member)
        list_remove(&head->members, &member->link);
    free(member);
}

static Job *last_waiting(const Head *head) {
    Job *last = NULL;
    list_foreach (Member, member, &head->members, link) {
        if (member->job->waiting && (!last || head_enters_before(last, member->job)))
            last = member->job;
    }
    return last;
}

/* Every member may come to be frozen, so the core's bound on those bounds the head too. */
static void fill(Head *head, const Core *core) {
    size_t beyond_slots = (size_t)MAX(1, MIN((int64_t)core->policy.parameters[TOKEN_HEAD], core->frozen_max));
    size_t slots = core->slots;
    for (size_t i = 0; i < core->pool_count; i++)
        slots += core->pools[i].terms.reserve ? (size_t)core->pools[i].terms.slots : 0;
    for (Job *job; (job = heap_top(&head->backlog));) {
        if (head->members.count >= slots + beyond_slots) {
            Job *last = last_waiting(head);
            if (!last || job_compare_level(job, last) <= 0)
                return;
            head_drop(head, last);
            heap_put(&head->backlog, last);
        }
        head_admit(head, core, job);
    }
}

static Member *member_from(Candidate *candidate) {
    return CONTAINER_OF(candidate, Member, candidate);
}

static int by_level(const void *a, const void *b) {
    return job_compare_level(member_from(*(Candidate *const *)a)->job,
                             member_from(*(Candidate *const *)b)->job);
}

/* The paper's formula for the allocation duration. */
static uint32_t automatic_units(Candidate *const *candidates, size_t count) {
    double largest = 0, smallest = INFINITY;
    for (size_t i = 0; i < count; i++) {
        double total = 0;
        for (size_t j = 0; j < VOTE_RESOURCES; j++)
            total += candidates[i]->demand[j];
        largest = MAX(largest, total);
        smallest = MIN(smallest, total);
    }
    return (uint32_t)CLAMP((largest + smallest) / (double)count, 1, TOKEN_DURATION_MAX);
}

static void vote_on_level(Candidate *const *candidates, size_t count, const double *parameters, usec_t now) {
    CLEANUP(freep) bool *is_new = NEW_ARRAY(bool, count);
    for (size_t i = 0; i < count; i++) {
        const Job *job = member_from(candidates[i])->job;
        double minutes = (double)job_waited_usec(job, now) / USEC_PER_MINUTE;
        candidates[i]->bonus =
            parameters[TOKEN_SLA_WEIGHT] * job->terms.sla + parameters[TOKEN_WAIT_WEIGHT] * minutes;
        is_new[i] = candidates[i]->position == 0;
    }
    vote(candidates, count);
    uint32_t units = (uint32_t)parameters[TOKEN_DURATION] ?: automatic_units(candidates, count);
    for (size_t i = 0; i < count; i++) {
        Member *member = member_from(candidates[i]);
        member->units = units;
        if (is_new[i])
            member->pass = candidates[i]->position;
    }
}

static void hold_vote(Head *head, const Core *core, usec_t now) {
    CLEANUP(freep) Candidate **candidates = NEW_ARRAY(Candidate *, head->members.count);
    size_t count = 0;
    list_foreach (Member, member, &head->members, link)
        candidates[count++] = &member->candidate;
    qsort((void *)candidates, count, sizeof(Candidate *), by_level);
    for (size_t from = 0, to = 1; from < count; to++) {
        if (to < count && by_level((void *)&candidates[from], (void *)&candidates[to]) == 0)
            continue;
        vote_on_level(candidates + from, to - from, core->policy.parameters, now);
        from = to;
    }
    head->needs_vote = false;
}

/* A job keeps its pass between the core's calls that move it, and loses it here if it has left for good. */
void head_refresh(Head *head, const Core *core, usec_t now) {
    list_foreach (Member, member, &head->members, link) {
        if (!member->job->waiting && !member->job->progress.seated)
            head_drop(head, member->job);
    }
    fill(head, core);
    if (!head->needs_vote)
        return;
    /* While all fit there is nothing to decide. */
    uint64_t wanted = 0;
    list_foreach (Member, member, &head->members, link)
        wanted += job_slots(core, member->job);
    if (wanted > core->slots)
        hold_vote(head, core, now);
}
