/* Drain and Shutdown. */
#pragma once

#include "agent/state/agent.h"

/* Whoever asked for the shutdown can then start the next agent. */
void shutdown_answer(Agent *agent);
