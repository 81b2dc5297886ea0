/* The store's one open transaction, which each flush commits.
 *
 * A commit that fails takes back all of it, and there is one rule for what then happens. What is in force in
 * memory is written again with each later commit, until one succeeds: by its module's `write` hook, or from
 * the store's redo log (see store_redo_begin()). What was only asked for, such as a new job, is withdrawn,
 * and its call fails.
 *
 * Another process, such as sqlite3, may hold the store's write lock for a moment. What would write then waits
 * for it, and the loop goes on: calls that only read are answered, and jobs are frozen, thawed and stopped.
 * Once the wait has lasted STORE_PATIENCE_USEC, writes are tried and fail like any other. */
#pragma once

#include "agent/state/agent.h"

typedef struct Commit {
    bool succeeded;
    bool wrote; /* there was something to write */
    /* NULL after a success, and while another's lock is still waited for: no call is to fail for that. */
    const Error *failure;
} Commit;

/* False if a write has to wait. Otherwise the lock stays taken until the commit. */
bool transaction_lock(Agent *agent, usec_t now);
/* The same, only if another had it the last time. Otherwise the first write takes it. */
void transaction_retry_lock(Agent *agent, usec_t now);
/* False while the lock is waited for. */
bool transaction_may_write(const Agent *agent);

/* Whether the modules are to write now. After a failure they pause, unless a call waits for the commit. */
bool transaction_begin(Agent *agent, bool is_awaited, usec_t now);
/* With `can_wait`, another's lock is no failure for as long as it is waited for. */
Commit transaction_commit(Agent *agent, bool can_wait, usec_t now);
/* When to try the lock or a failed commit again. */
usec_t transaction_next(const Agent *agent, usec_t now);

/* Of the last commit; NULL if it succeeded. */
const Error *transaction_failure(const Agent *agent);
/* 0 unless it failed. */
usec_t transaction_retry_at(const Agent *agent);
/* Jobs with later ids are not on disk yet. */
JobId transaction_stored_through(const Agent *agent);
