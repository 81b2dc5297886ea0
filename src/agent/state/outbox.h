/* NIGH_RESULT: a path of each job's own, in a folder that only the job's user can enter. The agent's own user
 * has outbox/ in the state directory. Nobody else may enter that, so the others have STATE-outbox/UID. */
#pragma once

#include "agent/state/agent.h"

#define OUTBOX_VARIABLE "NIGH_RESULT"

/* The caller frees it. */
char *outbox_path(const Agent *agent, uid_t uid, JobId id);
/* Makes the folder, and removes what an earlier attempt left. */
int outbox_prepare(Agent *agent, uid_t uid, JobId id);
bool outbox_is_used(Agent *agent, uid_t uid, JobId id);
void outbox_remove(Agent *agent, uid_t uid, JobId id);
