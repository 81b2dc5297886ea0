/* Charges for attempts. A charge is stored in the commit that stores its attempt's end, and the keeper
 * repeats an end until then, so each is made exactly once. */
#pragma once

#include "agent/rpc/call.h"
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

/* The parts of Bill. */
extern const char *const bill_key_names[];
int bill_read_query(const Call *call, const json_t *request, BillQuery *query, Error *error);
json_t *bill_sums_to_json(const BillSums *sums);
