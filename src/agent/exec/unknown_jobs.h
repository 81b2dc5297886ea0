/* Jobs that the keeper runs and the store does not have, as after a damaged store or a restore. Their work is
 * no less wanted for that, so they run to their ends, outside the slots. */
#pragma once

#include "agent/state/agent.h"

void unknown_job_started(Agent *agent, AttemptId id, pid_t pid);
/* Also for an attempt that was not known to be running. */
void unknown_job_ended(Agent *agent, const AttemptEnd *end);

size_t unknown_jobs_count(const Agent *agent);
/* After the keeper has gone. */
void unknown_jobs_forget(Agent *agent);
