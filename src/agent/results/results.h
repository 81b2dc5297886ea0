/* Keeps each job's result as it was when the job ended.
 *
 * The core hears of an attempt's end only once the result has been copied. Until then the job holds its slot,
 * so the next in its queue, its dependants, its --cleanup and `wait` all come afterwards. The keeper holds
 * the end meanwhile, so a new agent begins again. */
#pragma once

#include "agent/exec/run.h"
#include "agent/helpers/launch.h"
#include "agent/rpc/call.h"

#define RESULT_EVICTED "it was removed to keep within history-logs"

Results *results_new(void);
void results_free(Results *results);

/* Before a spawn. Returns 0 if it may go ahead, and otherwise when to ask again. */
usec_t results_begin_attempt(Run *run, Launch *launch);
/* True if the end is held back. run_ended() is then called with it again. */
bool results_hold_end(Run *run, const AttemptEnd *end);

/* The parts of a commit. The first comes before the jobs are written, and the second after the last has been
 * dropped. */
void results_write(Agent *agent);
void results_forget(Agent *agent);
void results_committed(Agent *agent, bool success);

/* For a done job of which no copy could be made at its end: makes one, and then runs OpenResult again. */
int results_keep_late(Call *call, const json_t *request, const StoredJob *job, Error *error);
/* Adds "result_bytes" and "result_error" to a record. */
void results_put_outcome(Agent *agent, const StoredJob *job, json_t *record);
