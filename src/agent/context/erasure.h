/* What a user has cleaned or erased is gone from every file of the state directory when their call is
 * answered. What has only grown old goes within a minute. */
#pragma once

#include "agent/rpc/call.h"

/* Replies once what the call has deleted is on disk, and wiped from it. */
int call_reply_when_erased(Call *call, Answer answer);
/* The rest of EraseContextHistory, for the call's user and subject. A job that has yet to run with its copy
 * of the context keeps it until then. */
int erasure_erase_context(Call *call);
/* The same for an erasure that was asked for on another host. A NULL subject stands for all of the user's. */
void erasure_erase_history(Agent *agent, uid_t uid, const char *subject);
