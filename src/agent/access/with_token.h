/* WithToken, and the check of a token that comes with a call. */
#pragma once

#include "agent/rpc/token_call.h"

/* Checks the request's "token", and that it may call that method. Returns 1, and the call is then its
 * owner's; or 0 if it has been put off until the owner has been looked up. */
int token_call_admit(Call *call, const json_t *request, const char *method, Error *error);
/* Whether its token could begin another wait for a job now. */
int token_call_check_wait(const TokenCall *token_call, Error *error);
