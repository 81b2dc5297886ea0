/* Accepting a call with many jobs in slices, and still all of them or none.
 *
 * The call first counts its ids and reserves them. Its jobs are then checked one by one, and their rows
 * staged (see store/staging.h). At last they enter the core in one pass, whose commit shows the rows. Only
 * that counts as the moment of submission. After a refusal, a failed commit, the client's leaving or a
 * restart, the rows are dropped.
 *
 * A user has one acceptance at a time. */
#pragma once

#include "agent/accept/arrivals.h"

/* A call with no more than this is accepted in one pass. */
#define SMALL_CALL_IDS 1000
#define SMALL_CALL_BYTES ((size_t)1 << 20)

/* Steps return 1 while there is more to do. Their state is the call's userdata. */
typedef struct AcceptanceSteps {
    /* At the end it says how many ids the jobs can need, and whose they are, which may be EVERY_USER. */
    int (*count)(Call *call, size_t *ret_ids, uid_t *ret_owner, Error *error);
    /* It leaves the reply in the call's ids. After -EAGAIN the call is run again from the start. */
    int (*stage)(Call *call, Error *error);
    /* The jobs with after < id < end are in the core. */
    void (*entered)(Agent *agent, JobId after, JobId end, usec_t now);
} AcceptanceSteps;

/* Takes the call, whose arguments stay valid in `kept`. It is put off while its user has another acceptance.
 */
int acceptance_begin(Call *call, const AcceptanceSteps *steps);
/* Puts off a call that has had no effect, until an acceptance has been accepted or dropped. */
int acceptance_postpone(Call *call);

/* In a `stage` step, the jobs so far; otherwise NULL. */
Arrivals *acceptance_arrivals(const Agent *agent);
/* The lowest id that a job of that user, or of EVERY_USER, may get although it has been passed; or 0. */
JobId acceptance_first_reserved(const Agent *agent, uid_t uid);

/* Takes back the jobs with after < id < end, none of which has been acknowledged or spawned. */
void jobs_withdraw(Agent *agent, JobId after, JobId end);
int agent_check_staying(const Agent *agent, Error *error);
