/* Large work is done in slices, one in each pass of the loop, so that calls and the keeper's news are handled
 * in between.
 *
 * A module keeps a Budget, begins it in a hook of the flush, and takes steps until it is spent. It always
 * takes one, so a test that passes a time long past gets single steps. While work is left, its `settle` hook
 * returns `now`, which brings the next pass. */
#pragma once

#include "agent/state/agent.h"

/* A command takes about three passes, and each slice that writes costs a sync. */
#define BUDGET_USEC (8 * USEC_PER_MSEC)

typedef struct Budget {
    uint64_t next_flush;
    usec_t until;
} Budget;

/* False if it has been begun in this pass already, since a flush repeats its hooks. */
static inline bool budget_begin(Budget *budget, const Agent *agent, usec_t now) {
    if (budget->next_flush > agent->flush_count)
        return false;
    *budget = (Budget){agent->flush_count + 1, now + BUDGET_USEC};
    return true;
}

static inline bool budget_is_spent(const Budget *budget) {
    return agent_now() >= budget->until;
}
