/* All of the agent's modules, in the order in which each hook is called. */
#pragma once

#include "agent/state/module.h"

/* Ends in NULL. */
extern const Module *const agent_modules[];
