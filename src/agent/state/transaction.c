#include "agent/state/transaction.h"

#include "agent/state/module.h"
#include "base/log.h"

#define RETRY_USEC USEC_PER_SEC
#define LOCK_RETRY_USEC (10 * USEC_PER_MSEC)

typedef struct Transaction {
    Error failure;
    usec_t retry_at;
    usec_t locked_out_at; /* since when another process has had the lock, or 0 */
    bool awaits_lock;
    JobId stored_through;
} Transaction;

static void note_lock(Transaction *self, bool is_busy, usec_t now) {
    self->locked_out_at = is_busy ? self->locked_out_at ?: now : 0;
    self->awaits_lock = is_busy && now < self->locked_out_at + STORE_PATIENCE_USEC;
}

bool transaction_lock(Agent *agent, usec_t now) {
    note_lock(agent->transaction, store_lock(agent->store) == -EBUSY, now);
    return transaction_may_write(agent);
}

void transaction_retry_lock(Agent *agent, usec_t now) {
    if (agent->transaction->locked_out_at > 0)
        transaction_lock(agent, now);
}

bool transaction_may_write(const Agent *agent) {
    return !agent->transaction->awaits_lock;
}

bool transaction_begin(Agent *agent, bool is_awaited, usec_t now) {
    const Transaction *self = agent->transaction;
    bool is_writing = store_is_writing(agent->store);
    if (self->awaits_lock && !is_writing)
        return false;
    if (!is_writing && !is_awaited && now < self->retry_at) {
        store_commit(agent->store, &(Error){}); /* lets go of the lock */
        return false;
    }
    if (store_has_redo(agent->store))
        store_begin(agent->store);
    if (self->retry_at > 0)
        store_set_number(agent->store, "retried_at", self->retry_at); /* so that success proves it */
    return true;
}

Commit transaction_commit(Agent *agent, bool can_wait, usec_t now) {
    Transaction *self = agent->transaction;
    Commit commit = {.wrote = store_is_writing(agent->store)};
    Error error;
    int r = store_commit(agent->store, &error);
    if (r == -EBUSY)
        note_lock(self, true, now);
    if (r >= 0) {
        if (self->retry_at > 0)
            log_info("the store can be written again");
        self->retry_at = 0;
        self->stored_through = store_next_id(agent->store) - 1;
        commit.succeeded = true;
    } else if (r != -EBUSY || !self->awaits_lock || !can_wait) {
        if (self->retry_at == 0)
            log_error("%s; no job is accepted or started until it can be written", error.message);
        self->failure = error;
        self->retry_at = now + RETRY_USEC;
        commit.failure = &self->failure;
    }
    return commit;
}

usec_t transaction_next(const Agent *agent, usec_t now) {
    const Transaction *self = agent->transaction;
    if (self->awaits_lock)
        return now + LOCK_RETRY_USEC;
    /* A lock that has outlasted the patience is still looked at, so that its next holder is waited for
     * afresh. */
    return self->retry_at ?: self->locked_out_at > 0 ? now + RETRY_USEC : USEC_NEVER;
}

const Error *transaction_failure(const Agent *agent) {
    return agent->transaction->retry_at > 0 ? &agent->transaction->failure : NULL;
}

usec_t transaction_retry_at(const Agent *agent) {
    return agent->transaction->retry_at;
}

JobId transaction_stored_through(const Agent *agent) {
    return agent->transaction->stored_through;
}

static int transaction_restore(Agent *agent, Error *error) {
    agent->transaction->stored_through = store_next_id(agent->store) - 1;
    /* What is restored may write, and there is no loop yet to hold up. */
    while (!transaction_lock(agent, agent_now()))
        usleep(10000);
    return 0;
}

const Module transaction_module = {
    .state = {offsetof(Agent, transaction), sizeof(Transaction)},
    .restore = transaction_restore,
};
