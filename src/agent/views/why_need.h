/* The parts of `why` that follow what waits for a job, and what it waits for. They name only jobs that the
 * caller may see. */
#pragma once

#include "agent/rpc/call.h"

/* What the job counts as, and the steps by which that reaches it. */
void explain_need(const Call *call, const Job *job, json_t *details);
/* Who has what the job is waiting for: a resource, memory, a place, a file lock or a result. */
void explain_awaited(const Call *call, const Job *job, json_t *details, json_t *changes);
/* Sets "held" to the users who have the slots or the resource that it waits for, if the caller may know. */
void explain_users(const Call *call, const Job *job, json_t *reply);
