/* The parts of Why that need only a job's row. */
#pragma once

#include "agent/rpc/call.h"

/* Adds sentences on what would have made it end otherwise. */
void advise_ended(const StoredJob *stored, json_t *changes);
/* Takes a record's "conditions". */
void explain_conditions(const Call *call, json_t *conditions, json_t *details);
