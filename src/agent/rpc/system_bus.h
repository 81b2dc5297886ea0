/* The agent on the system bus. Each unique name that calls it is one Client. Nothing here waits for the
 * broker, which may be missing, stuck or restarted at any time. */
#pragma once

#include "agent/state/agent.h"

typedef struct SystemBus SystemBus;

/* NULL if the configuration keeps this agent off the bus. */
SystemBus *system_bus_open(Agent *agent);
void system_bus_free(SystemBus *system);
