/* A call that is made with a token. Its client is a stand-in for the token's owner, which is never root to
 * the methods, while its reply goes to the connection that carried it. */
#pragma once

#include "agent/rpc/methods.h"
#include "store/tokens.h"

#define TOKEN_PREFIX "nigh_"

/* Ends in NULL. */
extern const char *const scope_names[];

void token_digest(const char *secret, uint8_t ret[TOKEN_DIGEST_BYTES]);
/* All but its secret. */
json_t *token_to_json(const StoredToken *token);

/* Checks the request's "token", and that it may call that method. Returns 1, and the call is then its
 * owner's; or 0 if it has been put off until the owner has been looked up, when the `outer` method runs
 * again. */
int token_call_admit(Call *call, const json_t *request, const char *method, const char *outer, Error *error);
/* Takes out of a reply what the token is not meant to see. */
void token_call_trim(const TokenCall *token_call, json_t *reply);
/* The same for a job's conditions. Both take NULL. */
void token_call_trim_conditions(const TokenCall *token_call, json_t *conditions);
void token_call_free(TokenCall *token_call);
/* Fails the calls that wait with this token. */
void token_calls_revoke(Agent *agent, uid_t uid, const char *name);

/* tokens.c */
void tokens_revoke_all(Agent *agent, uid_t uid);
/* True without a token too. */
bool call_has_scope(const Call *call, const char *scope);
