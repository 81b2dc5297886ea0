/* Tells the fleet how the --cleanup commands of its jobs have ended. It keeps such a job until then. */
#pragma once

#include "agent/state/agent.h"
#include "store/cleanups.h"

extern const char *const cleanup_state_names[];

/* It is sent once the open transaction has been committed. */
void cleanups_report(Agent *agent, JobId id, CleanupState state, const char *reason);
