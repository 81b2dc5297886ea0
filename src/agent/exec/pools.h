/* The configuration's pools, in the kernel and in the core. */
#pragma once

#include "agent/state/agent.h"

/* Fails if this host cannot enforce one of their limits. */
int pools_enforce(Agent *agent, const Config *config, Error *error);
/* Puts a reloaded configuration's pools in force. If only a restart can, it gives that configuration the old
 * pools and returns 0, and otherwise 1. After a failure the old pools are in force. */
int pools_reload(Agent *agent, Config *config, Error *error);
