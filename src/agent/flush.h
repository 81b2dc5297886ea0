/* Carries out the core's decisions, after each pass of the event loop, in three phases:
 *
 * 1. Weights, freezes and thaws go to the kernel at once.
 * 2. One commit stores all that changed. Meanwhile the keeper makes the spawns ready.
 * 3. Then comes what must not outrun the store: spawns, kills and replies. */
#pragma once

#include "agent/state/agent.h"

void agent_flush(Agent *agent);
