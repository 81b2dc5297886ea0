/* Reload: the configuration is read off the event loop, and replaces the old one only if all of it is good.
 */
#pragma once

#include "agent/state/agent.h"

/* Only begins it. */
int reload_begin(Agent *agent);
