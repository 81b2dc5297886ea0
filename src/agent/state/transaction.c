#include "agent/state/transaction.h"

#define RETRY_USEC (10 * USEC_PER_MSEC)
/* This is only to notice that the lock has been let go, so that the next holder is waited for afresh. */
#define LATE_RETRY_USEC USEC_PER_SEC

bool agent_lock_store(Agent *agent) {
    bool busy = store_lock(agent->store) == -EBUSY;
    agent->locked_out_at = busy ? agent->locked_out_at ?: agent_now() : 0;
    return !agent_awaits_store(agent);
}

bool agent_awaits_store(const Agent *agent) {
    return agent->locked_out_at > 0 && agent_now() < agent->locked_out_at + STORE_PATIENCE_USEC;
}

usec_t store_lock_next(const Agent *agent) {
    if (agent->locked_out_at == 0)
        return USEC_NEVER;
    return agent_now() + (agent_awaits_store(agent) ? RETRY_USEC : LATE_RETRY_USEC);
}
