/* Runs each ended job's --cleanup command once, as a helper, a few at a time for each user.
 *
 * It works as a job's attempt does: the start is committed before the spawn, the keeper ignores a repeat, and
 * it holds the exit until that is stored. */
#pragma once

#include "agent/state/agent.h"
#include "format/spec.h"

/* No --cleanup or --notify command is dropped, so a job with one is refused while too many wait. */
int cleanups_check_room(Agent *agent, uid_t uid, const Spec *spec, Error *error);

/* For an ended job of a fleet, whose end here need not be its last. Others get theirs when they end. */
void cleanups_add(Agent *agent, JobId id);

/* Whether the keeper is still needed for one. */
bool cleanups_busy(const Agent *agent);
/* For the record: null until a job with a cleanup has ended. */
json_t *cleanup_outcome(Agent *agent, JobId id);
