/* The graph of ties, for the core's own files. */
#pragma once

#include "core/guest.h"
#include "core/need.h"

/* What reaches one job of one kind of flow. */
typedef struct Flow {
    Heap ties;     /* those that pass any, the highest first */
    Tie *source;   /* NULL if none gives more than the job has by itself */
    Job *origin;   /* whose window gives the need, or who is blocked; may be NULL */
    uint8_t level; /* that the source gives */
} Flow;

/* A job has these only while it has, or has just had, a tie or a part in a lodging. */
struct Ties {
    Job *job;
    List waiters; /* people first */
    List awaited; /* locks and pipes first */
    Flow flows[FLOW_COUNT];
    const Window *window; /* another job's, whose need this one serves */
    Tie *limit_tie;       /* of the nearest job that wants what it holds */
    uint32_t calls;
    uint32_t start_waiters;
    uint32_t visit;
    uint8_t lost;     /* a bit for each flow whose source has been undone */
    bool stale;       /* see need_mark_stale() */
    bool was_awaited; /* by a person, when its need was last taken */
    Link unsettled, queued, of_callers;

    Heap ready;     /* of a caller: the jobs that it waits for, and that could use its slots */
    Heap *ready_in; /* the one that has this job */
    HeapPlace ready_place, line_place;
    Lodging lodging;
};

static inline bool tie_is_dependency(const Tie *tie) {
    return tie->kind >= TIE_TASK;
}

/* Whether the waiter's processes are blocked, so that the tie lasts only for its attempt. */
static inline bool tie_blocks_attempt(const Tie *tie) {
    return tie->kind == TIE_CALL || tie->kind == TIE_LOCK;
}

/* A sum for one pass over the jobs, which begins by counting up Core.visit. */
static inline int64_t *limit_tally(const Core *core, Limit *limit) {
    if (limit->visit != core->visit)
        limit->tally = 0;
    limit->visit = core->visit;
    return &limit->tally;
}

/* ties.c */

Ties *ties_obtain(Job *job);
/* Frees them if nothing needs them. */
void ties_collect(Job *job);
void ties_free(Ties *ties);
/* The job begins (1) or ceases (-1) to be blocked for one more. */
void ties_count_call(Core *core, Ties *caller, int sign);
/* Undoes the ties that last only for an attempt, or with `all` every one. Those of dependents stay. */
void ties_release(Core *core, Job *job, bool all);
/* Undoes one such tie, and returns its waiter; NULL if there is none. */
Job *ties_take_dependent(Core *core, Job *job, TieKind *ret_kind);

/* need.c */

/* Works out what the tie passes: a new one, or one whose job has changed. */
void need_follow_tie(Core *core, Tie *tie);
/* The tie is about to be undone. */
void need_drop_tie(Core *core, Tie *tie);
/* The job has new terms, or another window. */
void need_renew_ties(Core *core, Job *job);
/* The job has those, or a new proximity. */
void need_follow_job(Core *core, Job *job, usec_t now);
/* A job that has ties is reconsidered when needs are next settled, even if its own stays. */
void need_mark_stale(Core *core, Job *job);
/* News of the job's window overrides the people who wait for it, or ceases to. */
void need_mute_people(Core *core, Job *job, bool muted);
/* For a restored job that only a tie could keep going: it counts as distant until the ties are back. */
void need_withhold_verdict(Core *core, Job *job);
/* Whether a tie from the waiter would bring the job nearer than it is by itself; and which would more. */
bool need_would_raise(const Job *waiter, const Job *job);
int need_compare(const Job *a, const Job *b);
/* Brings every need up to date, and reconsiders the jobs whose needs have changed. */
void need_settle(Core *core, usec_t now);

/* ready.c */

void ready_init(Ties *ties);
Heap ready_line_new(void);
/* Follows a change of the job's state, slots, terms or need. */
void ready_follow(Core *core, Job *job);
void ready_leave(Job *job);

/* holders.c */

/* Ties each started job to the nearest of its user's that wants what it holds. True if a tie has changed. */
bool holders_follow(Core *core);
/* A job of another user that waits for what this one holds, and at which limit; or NULL. */
Job *holder_foreign_waiter(Core *core, const Job *holder, Limit **ret_limit);
