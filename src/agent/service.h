/* Drain and Shutdown. */
#pragma once

#include "agent/state/agent.h"

/* Whoever asked for the shutdown can then start the next agent. */
void service_answer_shutdown(Agent *agent);
