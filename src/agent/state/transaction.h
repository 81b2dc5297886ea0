/* Another process, such as sqlite3, may hold the store's write lock for a moment. What would write then waits
 * for it, and the loop goes on: calls that only read are answered, and jobs are frozen, thawed and stopped.
 * Once the wait has lasted STORE_PATIENCE_USEC, writes are tried and fail like any other. */
#pragma once

#include "agent/state/agent.h"

/* False if a write has to wait. Otherwise the lock stays taken until the flush commits. */
bool agent_lock_store(Agent *agent);
/* Whether the lock is held by another, and still waited for. */
bool agent_awaits_store(const Agent *agent);
/* When to try again. */
usec_t store_lock_next(const Agent *agent);
