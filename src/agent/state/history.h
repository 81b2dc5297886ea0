/* Keeps each user's ended jobs and logs within their limits. A dropped job's files go only after the commit
 * that drops its row, and a new agent repeats the last of that. */
#pragma once

#include "agent/state/agent.h"

/* Holds a user to their history limits, as part of the next commit, or of several if much has to go. */
void history_prune(Agent *agent, uid_t uid);
/* Whether more has to go for the ends that a ticket of the backlog stands for. */
bool history_is_trimming(const Agent *agent, int64_t ticket);
/* Removes the job's log and result if the next commit succeeds. */
void history_drop_files(Agent *agent, JobId id);
