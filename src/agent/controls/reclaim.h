/* Takes back the memory of frozen cgroups: their page cache, and the rest where there is swap. It goes in
 * short steps, off the loop and one cgroup at a time. A finished reclaim needs no timer. */
#pragma once

#include "agent/state/agent.h"

/* A sleeper is reclaimed from once it has slept this many times its idle time. */
#define RECLAIM_AFTER_IDLES 10

typedef struct Reclaim Reclaim;

typedef struct ReclaimTerms {
    AttemptId attempt;
    const char *control_group; /* instead of an attempt: from the root of the hierarchy, as systemd has it */
    usec_t due_at;             /* a shortage of memory brings it forward */
    bool hasty;                /* it does not wait for pages to be written */
    void (*stepped)(void *userdata); /* after each step; may be NULL, and may free the reclaim */
    void *userdata;
} ReclaimTerms;

/* Make one when the cgroup has frozen, and free it when it thaws. */
Reclaim *reclaim_new(Agent *agent, const ReclaimTerms *terms, usec_t now);
/* Takes NULL, and returns it. */
Reclaim *reclaim_free(Reclaim *reclaim);

/* Whether nothing more will be tried, even if this host could take nothing. */
bool reclaim_is_over(const Reclaim *reclaim);
/* Whether all that could be taken has been. Takes NULL. */
bool reclaim_is_done(const Reclaim *reclaim);

/* While the host is short of memory, all are due. */
void reclaims_hurry(Agent *agent, bool hurry);
/* Whether one that was made by then is not over yet. */
bool reclaims_are_pending(const Agent *agent, usec_t made_by);
