/* A job cannot lend its slots to the fleet's jobs that it waits for, as it does to this host's. So it gives
 * them up for as long as it waits, and runs on without. Otherwise jobs that wait could hold every slot of a
 * fleet. */
#pragma once

#include "agent/rpc/call.h"

/* If the call comes from a job, that one steps aside, with those that are blocked for it. Returns them. */
JobIds step_aside(const Call *call);
/* Takes that result. */
void step_back(Agent *agent, JobIds *ids);
