/* Charges for attempts. A charge is stored in the commit that stores its attempt's end, and the keeper
 * repeats an end until then, so each is made exactly once. */
#pragma once

#include "agent/state/agent.h"
#include "store/bills.h"

struct Run;

typedef struct Charge {
    char pool[POOL_NAME_MAX + 1];
    BillSums sums; /* all 0 for an attempt that is free */
} Charge;

/* For the run's end, before the core hears of it: a retry is admitted at a new price. */
Charge run_charge(const struct Run *run);
/* Writes the charge for an end that is not stored yet, if the job has one. */
void bills_note_progress(Agent *agent, const StoredJob *stored);
