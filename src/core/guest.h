/* Guests: jobs that run without slots of their own, because a job that has slots cannot go on without them.
 *
 * - A job that is blocked in a call lends its slots, and its place under a cap, to what it waits for.
 * - When that runs without the loan, its caller runs too, since it may be reading the output.
 * - A pipeline's members run once one of them does. It lends to the prerequisites of those that cannot yet.
 * - The holder of a lock runs while its waiter does. So does a frozen holder of memory, a resource or a place
 *   that a guest, or another user's job, is waiting for.
 *
 * A running service is a host too, but only to the holders of locks, since it has no slot to lend.
 *
 * Guests bring in guests in the same ways. The job with the slots is the host of them all, and they divide
 * its weight, so its user gains no CPU time. Each dispatch works all this out anew, in a pass over the
 * started jobs.
 *
 * As a last resort, displaced jobs run at idle weight while those with the slots use no CPU. They bring in
 * guests too. */
#pragma once

#include "core/core.h"

/* How a job takes part in that. */
typedef struct Lodging {
    Job *host;            /* itself for a host, and NULL for a job that is neither host nor guest */
    Job *lender;          /* of a job on loan */
    const User *sponsor;  /* of a host without slots, which runs for that user's sake */
    uint32_t arrangement; /* the last that took it in */
    uint32_t slots;       /* that it may lend, and has not */
    uint32_t sharers;     /* of a host's weight */
    uint16_t weight;      /* of a host without slots */
    bool content;         /* slots of its own would give it no more, so it is not in the order */
    bool lends;
    bool busy;      /* a guest of this host uses CPU time */
    bool uncounted; /* it started on a loan, and takes none of its user's plain slots */
    /* The loan of a place under each cap, until the borrower ends. */
    Job *place_from[CAP_COUNT], *place_to[CAP_COUNT];
    List borrowers;
    Link of_core, of_lender;
} Lodging;

/* Takes in the jobs that should be guests now. Those that should not run on, since the dispatch may yet give
 * them slots. True if that has changed what the order has. */
bool guests_arrange(Core *core, usec_t now);
/* After the last arrangement of a dispatch: those give way. True if that has made room in the frozen set. */
bool guests_dismiss(Core *core, usec_t now);
/* Then the last resort begins or ends. True likewise, or if the guests must be arranged again. */
bool guests_follow_idleness(Core *core, usec_t now);
/* After the order has scaled the weights. */
void guests_weigh(Core *core);
/* The job's attempt is over, and it has freed what it held. */
void guest_leave(Core *core, Job *job);

/* Whether the job, which has just got its slots, may bring in guests. */
bool job_may_host(const Job *job);
/* Whether the first runs on the second's slots, and would only hold itself up by taking them. */
bool job_relies_on(const Job *guest, const Job *host);
