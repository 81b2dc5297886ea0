/* The core's ties for a client that waits for jobs: a person's, and those of the job that the client is in.
 */
#pragma once

#include "agent/rpc/call.h"

typedef struct WaitTies WaitTies;

typedef struct Waiter {
    Job *job; /* from call_find_caller() */
    bool is_person;
} Waiter;

/* The ids are sorted, and of unfinished jobs. Returns NULL in `ret` if there is nothing to tie. */
int wait_ties_new(Call *call, Waiter waiter, const JobIds *ids, WaitTies **ret, Error *error);
/* Takes NULL, and returns it. */
WaitTies *wait_ties_free(WaitTies *self);
