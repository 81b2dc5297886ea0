/* Keeps each job's result as it was when the job ended.
 *
 * The core hears of an attempt's end only once the result has been copied. Until then the job holds its slot,
 * so the next in its queue, its dependants, its --cleanup and `wait` all come afterwards. The keeper holds
 * the end meanwhile, so a new agent begins again. */
#pragma once

#include "agent/helpers/launch.h"
#include "agent/rpc/call.h"

#define RESULT_EVICTED "it was removed to keep within history-logs"

typedef void EndHandler(Agent *agent, const AttemptEnd *end);

/* Before a spawn. Returns 0 if it may go ahead, and otherwise when to ask again. */
usec_t results_begin_attempt(Agent *agent, AttemptId id, Launch *launch, usec_t now);
/* True if the end is held back. The handler then gets it from the loop, and must offer it here again. */
bool results_hold_end(Agent *agent, uid_t uid, const AttemptEnd *end, EndHandler *on_end);

/* For a done job of which no copy could be made at its end: makes one, and then runs OpenResult again. */
int results_keep_late(Call *call, const StoredJob *job, Error *error);
/* Adds "result_bytes" and "result_error" to a record. */
void results_put_outcome(Agent *agent, const StoredJob *job, json_t *record);
