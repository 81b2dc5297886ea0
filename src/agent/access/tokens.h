/* Users' tokens: CreateToken, ListTokens and RevokeToken. The store has only the digest of each secret. */
#pragma once

#include "agent/state/agent.h"
#include "format/json.h"
#include "store/tokens.h"

#define TOKEN_PREFIX "nigh_"

void token_digest(const char *secret, uint8_t ret[TOKEN_DIGEST_BYTES]);
/* All but its secret. */
json_t *token_to_json(const StoredToken *token);
void tokens_revoke_all(Agent *agent, uid_t uid);
