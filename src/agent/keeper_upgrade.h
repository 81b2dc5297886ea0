/* The first release's keeper cannot replace itself. The agent works with it, and has a new one started as
 * soon as it holds nothing. */
#pragma once

#include "agent/state/agent.h"

/* After a commit, and before the next spawns. True if the keeper has gone; agent->keeper is then its
 * successor, or NULL if the agent must exit for lack of one. */
bool keeper_upgrade_proceed(Agent *agent);
/* Whether only commands that are about to end, such as a --cleanup, stand in its way. */
bool keeper_upgrade_is_imminent(const Agent *agent);
