/* A call that is made with a token. Its client is a stand-in for the token's owner, which is never root to
 * the methods, while its reply goes to the connection that carried it. */
#pragma once

#include "agent/rpc/methods.h"
#include "store/tokens.h"

typedef struct TokenCall {
    Call *call;
    Client client;
    StoredToken token;
    json_t *terms;
    const char *method; /* that WithToken runs; it belongs to the request */
    json_t *request;
    bool awaits_jobs;
    JobId attends; /* the job that is not abandoned while this call is open, or 0 */
    sd_event_source *timer;
    Link of_agent;
} TokenCall;

/* From SCOPE_CONTEXT on. Ends in NULL. */
extern const char *const scope_names[];

/* Takes the token, and makes the call its owner's. */
TokenCall *token_call_new(Call *call, StoredToken *token);
void token_call_free(TokenCall *token_call);
/* Whether they came with the same token. */
bool token_calls_share(const TokenCall *a, const TokenCall *b);

typedef struct TokenCallCount {
    size_t of_owner, of_token;
} TokenCallCount;

/* The other calls that wait for jobs to end, or those that do not. */
TokenCallCount token_calls_count(const TokenCall *token_call, bool awaits_jobs);
bool token_calls_attend(const Agent *agent, JobId id);
/* Fails the calls that wait with this token. */
void token_calls_revoke(Agent *agent, uid_t uid, const char *name);
/* For HangUp: ends the wait that the request's "call" names, if it came with the same token and connection.
 */
int call_withdraw_wait(const Call *call, const json_t *request, Error *error);
int token_refuse(Error *error);

/* True without a token too. */
bool call_has_scope(const Call *call, Scope scope);
/* Whether its waiting may raise a job's need. */
bool call_may_steer(const Call *call);
bool token_call_allows_template(const TokenCall *token_call, const char *name);
/* Takes out of a reply what the token is not meant to see. Takes NULL. */
void token_call_trim(const TokenCall *token_call, json_t *reply);
/* The same for a job's conditions. The token may be another host's, and then there is only its client. */
void client_trim_conditions(const Client *client, json_t *conditions);
