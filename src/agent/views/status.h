/* Status: the agent as a whole, as far as the caller may see it. */
#pragma once

#include "agent/rpc/call.h"

/* The kept jobs of one user or of EVERY_USER, by state. */
void status_count_jobs(const Agent *agent, uid_t scope, int64_t ret[JOB_STATE_COUNT]);
json_t *call_answer_status(Call *call);
