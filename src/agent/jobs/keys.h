/* A key stands for its job for as long as that is kept, unless context cancelled it: whoever asks again then
 * wants the result after all. */
#pragma once

#include "agent/state/agent.h"

/* Takes the job that the store has under a key, or 0. Returns it, or frees its key and returns 0. */
JobId key_holder(Agent *agent, JobId id);
/* The same question, which changes nothing. */
bool key_is_kept_by(Agent *agent, JobId id);
