/* The configuration's limits, as the core takes them. */
#pragma once

#include "agent/state/agent.h"

/* Call it again when the configuration changes. */
void bounds_apply(Agent *agent);
