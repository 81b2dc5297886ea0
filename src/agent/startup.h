/* Setting the agent up, and taking it down. */
#pragma once

#include "agent/state/agent.h"

/* Takes over the settings, recovers the state directory's jobs, and listens. */
int agent_open(Settings *settings, const ConfigSource *source, Agent **ret, Error *error);
void agent_free(Agent *agent);
