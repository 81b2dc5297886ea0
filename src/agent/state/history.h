/* Keeps each user's ended jobs and logs within their limits. A dropped job's files go only after the commit
 * that drops its row, and a new agent repeats the last of that. */
#pragma once

#include "agent/state/agent.h"

/* Holds a user to their history limits, as part of the next commit. */
void history_prune(Agent *agent, uid_t uid);
/* Removes the job's log and result if the next commit succeeds. */
void history_drop_files(Agent *agent, JobId id);
