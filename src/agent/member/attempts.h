/* The attempts that the fleet has sent to this host. Each is stored before it starts, and kept until the
 * fleet has its end. */
#pragma once

#include "agent/member/hidden_job.h"
#include "agent/state/transaction.h"
#include "dispatch/member.h"

typedef enum AttemptPhase {
    ATTEMPT_ORDERED, /* it waits for its user to be looked up, or for its job's last attempt to go */
    ATTEMPT_HOSTED,  /* the core has its job */
    ATTEMPT_OVER,
} AttemptPhase;

/* What the fleet is told of one that has started. Zeroed, it is nothing. */
typedef struct Standing {
    JobState state;
    Why why;
    bool has_slots;
} Standing;

typedef struct Attempt {
    JobId job;
    int64_t n;

    /* These are stored. */
    AttemptPhase phase;
    uint32_t number; /* that users see */
    bool may_retry, is_paused;
    bool is_stopped; /* by an order */
    bool is_dropped; /* the fleet no longer counts it, and wants no report */
    usec_t estimate_usec;
    json_t *need;   /* the item that gave it, with "since" on the wall clock */
    json_t *report; /* of its end; or, until then, the hand-back that it is being ended for */

    HiddenJob *ordered, *revision; /* until they are in the store */
    MemberJob hosted;
    json_t *ending;   /* its report, while its job's end is being committed */
    usec_t start_by;  /* or it is handed back */
    usec_t tell_from; /* that it runs; 0 until it does */
    Standing told;
    bool awaits_last; /* its job's last attempt was still in the core */
    bool is_new;      /* its job's row is not committed yet */
    bool is_unsaved, is_sent;
    Link link;
} Attempt;

typedef struct Attempts {
    List all;
    Index by_binding, hosted; /* the second by job */
    List gone;                /* whose notes are still in the store */
    usec_t sweep_at;
    bool is_written;
} Attempts;

Attempt *attempts_find(const Attempts *attempts, JobId job, int64_t n);
Attempt *attempts_find_hosted(const Attempts *attempts, JobId job);
Attempt *attempts_add(Attempts *attempts, JobId job, int64_t n);
void attempt_set_phase(Agent *agent, Attempts *attempts, Attempt *attempt, AttemptPhase phase);
/* For one that is over. Its note goes with a later commit, since a repeated report does no harm. */
void attempts_forget(Attempts *attempts, Attempt *attempt, usec_t now);

int attempts_restore(Agent *agent, Attempts *attempts);
/* Returns whether an attempt has changed. */
bool attempts_write(Agent *agent, Attempts *attempts, usec_t now);
void attempts_committed(Attempts *attempts, const Commit *commit);
void attempts_clear(Agent *agent, Attempts *attempts);
