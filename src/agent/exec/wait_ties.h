/* The core's ties for a client that waits for jobs: a person's, and those of the job that the client is in.
 *
 * They outlast a restart of the agent by a few seconds, in which the client can come back. Otherwise the new
 * agent would cancel or requeue, before it heard any client, the jobs that only those ties kept going. */
#pragma once

#include "agent/state/agent.h"
#include "format/ids.h"

typedef struct WaitTies WaitTies;

typedef struct Waiter {
    pid_t pid;
    Job *job; /* from call_find_caller() */
    bool is_person;
} Waiter;

/* What they take for each job. */
size_t waiter_tie_bytes(Waiter waiter);
/* The ids are sorted. NULL if there is nothing to tie. */
WaitTies *wait_ties_new(Agent *agent, Waiter waiter, const JobIds *ids);
/* Takes NULL, and returns it. */
WaitTies *wait_ties_free(WaitTies *self);
