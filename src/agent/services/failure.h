/* Says how a service's attempt went wrong, with the line of its output that most likely tells why. */
#pragma once

#include "agent/state/agent.h"

/* NULL if it was stopped on purpose. Its output begins at that offset of the log. The caller frees it. */
char *failure_describe(Agent *agent, const AttemptEnd *end, uint64_t log_offset, bool listens);
