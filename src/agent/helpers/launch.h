/* What the store holds about how, where and as whom a job's processes are started. */
#pragma once

#include "agent/state/agent.h"

typedef struct Launch {
    Spec spec; /* starts as SPEC_INIT */
    Origin origin;
    Identity identity;
} Launch;

void launch_clear(Launch *launch);
int launch_load(Agent *agent, JobId id, Launch *launch);
/* The origin with --env and --chdir laid over it. The caller clears it. */
Origin launch_surroundings(const Launch *launch);
