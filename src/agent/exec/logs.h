/* ReadLog, and the calls that wait for a job's next output. */
#pragma once

#include "agent/state/agent.h"

/* The job has started, written or ended. */
void logs_wake(Agent *agent, JobId id);
bool logs_are_awaited(const Agent *agent, JobId id);
