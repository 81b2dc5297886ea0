/* Need: how near anybody is to needing a job's result, counting whatever waits for the job. Orders, weights,
 * freezing and cancelling go by Job.need. It is never stored or learned from.
 *
 * A tie says that somebody or something waits for a job. Needs follow the ties at the next core_advance(), at
 * the cost of the jobs that a change reaches. docs/need.md has the rules. */
#pragma once

#include "core/core.h"

typedef enum __attribute__((packed)) TieKind {
    TIE_PERSON, /* or a program that speaks for one; it has no waiter */
    TIE_CALL,   /* the waiter is blocked in `nigh run` or `nigh wait` for the job */
    TIE_LOCK,   /* the waiter wants a file lock that the job holds */
    TIE_PIPE,   /* one reads what the other writes; each is tied to the other */

    /* The core makes these itself. */
    TIE_LIMIT, /* the waiter wants memory, a resource or a place under a cap that the job holds */
    TIE_TASK,  /* the waiter is the whole of the job's array */
    TIE_AFTER, /* this and the rest are in the order of Dependency */
    TIE_AFTER_ANY,
    TIE_AFTER_FAILURE,
    TIE_AFTER_START,
} TieKind;

/* What passes along ties. Each has levels, of which 0 is none and the highest counts. */
typedef enum FlowKind {
    FLOW_KEPT,   /* another subject's open job cannot do without it */
    FLOW_CALLED, /* a blocked job waits for it, and could lend it slots */
    FLOW_NEED,
} FlowKind;
#define FLOW_COUNT (FLOW_NEED + 1)

typedef struct Tie {
    Job *waiter, *job;  /* both NULL once either has ended; a lock's also once either's attempt has */
    const Limit *limit; /* of TIE_LIMIT; its `why` says which. NULL for what a fleet's host has */
    TieKind kind;

    /* The core's own. */
    bool muted; /* a person whom later news has overridden */
    uint8_t passes[FLOW_COUNT];
    HeapPlace places[FLOW_COUNT];
    Link of_waiter, of_job;
} Tie;

/* The tie is the caller's until core_untie(), even after its jobs have gone. That takes NULL, and returns it.
 */
Tie *core_tie(Core *core, TieKind kind, Job *waiter, Job *job);
Tie *core_untie(Core *core, Tie *tie);
/* After a restart, for a person whom later news had overridden. */
void core_mute_tie(Core *core, Tie *tie);
/* Has needs follow the ties now, for a driver that asks about them before core_advance(). */
void core_settle_needs(Core *core, usec_t now);

/* Whether a job that runs has long used no CPU. The jobs that it displaced then run at idle weight, once
 * those that share its slots are idle too. So do all displaced jobs once every slot is idle. The flag goes
 * when the job stops running, or loses its slots. */
void core_set_idle(Core *core, Job *job, bool idle);

/* Visits once each job that cannot end before this one does: its callers, dependents and pipeline, and
 * theirs. */
void core_visit_waiters(Core *core, Job *job, void (*visit)(Job *waiter, void *userdata), void *userdata);

/* The ties of the job to what it waits for, linked by `of_waiter`; and of what waits for it, by `of_job`. */
const List *job_awaited_ties(const Job *job);
const List *job_waiter_ties(const Job *job);

/* What gives the job its need, or NULL if nothing puts it further ahead than its proximity does. For a
 * task, that may be a tie to its whole array. */
const Tie *job_need_tie(const Job *job);

/* The window whose need the job serves: its own, or that of a job which waits for it. NULL for a job that
 * keeps its place in its user's line of plain jobs. The order is told of a change by restate(). */
const Window *job_need_window(const Job *job);

/* Whether its need goes back to a person who waits. Then no grace may run out for it: the news of `out` is
 * older than the person. The second asks that of each job that follows the subject. */
bool job_is_awaited(const Job *job);
bool subject_is_awaited(const Subject *subject);

/* For a job in its user's line of plain jobs: whether a person waits for it, or for a waiting one behind it.
 * It then counts as `in` against jobs with windows, but not against that line. This changes without notice to
 * the order, so it must not be the key of a heap. */
bool job_leads_awaited(const Job *job);
