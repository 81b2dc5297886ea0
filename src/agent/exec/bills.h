/* Charges for attempts. A charge is stored in the commit that stores its attempt's end, and the keeper
 * repeats an end until then, so each is made exactly once. */
#pragma once

#include "core/pool.h"
#include "store/bills.h"

typedef struct Agent Agent;
typedef struct Run Run;

typedef struct Charge {
    char pool[POOL_NAME_MAX + 1];
    BillSums sums; /* all 0 for an attempt that is free */
} Charge;

/* For the run's end, before the core hears of it: a retry is admitted at a new price. */
Charge run_charge(const Run *run);
/* Writes the charge for an end that is not stored yet, if the job has one. */
void bills_note_progress(Agent *agent, const StoredJob *stored);
