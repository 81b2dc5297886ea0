#include "agent/rpc/token_call.h"

#include "agent/state/module.h"
#include "format/condition.h"

typedef struct TokenCalls {
    List all;
} TokenCalls;

const char *const scope_names[] = {"context", "read", "start", "control", "metrics", NULL};

static bool has_text(const json_t *list, const char *text) {
    for (size_t i = 0; text && i < json_array_size(list); i++)
        if (streq(json_string_value(json_array_get(list, i)) ?: "", text))
            return true;
    return false;
}

bool call_has_scope(const Call *call, Scope scope) {
    return !call->token_call ||
           has_text(json_object_get(call->token_call->terms, "scopes"), scope_names[scope - SCOPE_CONTEXT]);
}

bool call_may_steer(const Call *call) {
    return call_has_scope(call, SCOPE_CONTEXT) || call_has_scope(call, SCOPE_CONTROL) ||
           call_has_scope(call, SCOPE_START);
}

int token_refuse(Error *error) {
    return error_set(error, EKEYREJECTED, "the token is missing, wrong, revoked or expired");
}

TokenCall *token_call_new(Call *call, StoredToken *token) {
    TokenCall *self = call->token_call = NEW(TokenCall);
    *self = (TokenCall){.call = call, .token = *token, .terms = json_loads(token->terms, 0, NULL)};
    self->client = (Client){.agent = call->agent,
                            .identity = token->identity,
                            .has_token = true,
                            .subject = json_string_value(json_object_get(self->terms, "subject"))};
    *token = (StoredToken){};
    call->client = &self->client;
    list_append(&call->agent->token_calls->all, &self->of_agent);
    return self;
}

bool token_calls_share(const TokenCall *a, const TokenCall *b) {
    return a->token.identity.uid == b->token.identity.uid && streq(a->token.name, b->token.name);
}

TokenCallCount token_calls_count(const TokenCall *token_call, bool awaits_jobs) {
    TokenCallCount count = {};
    list_foreach (TokenCall, other, &token_call->call->agent->token_calls->all, of_agent) {
        if (other == token_call || other->awaits_jobs != awaits_jobs)
            continue;
        count.of_owner += other->token.identity.uid == token_call->token.identity.uid;
        count.of_token += token_calls_share(other, token_call);
    }
    return count;
}

bool token_calls_attend(const Agent *agent, JobId id) {
    list_foreach (TokenCall, token_call, &agent->token_calls->all, of_agent) {
        if (token_call->attends == id)
            return true;
    }
    return false;
}

void token_call_free(TokenCall *token_call) {
    if (!token_call)
        return;
    list_remove(&token_call->call->agent->token_calls->all, &token_call->of_agent);
    sd_event_source_disable_unref(token_call->timer);
    stored_token_clear(&token_call->token);
    json_decref(token_call->terms);
    json_decref(token_call->request);
    free(token_call);
}

/* Any other call that is open has already had its effect, and is owed its reply. */
static bool is_waiting(const Call *call) {
    return call->is_postponed || call->is_polling;
}

void token_calls_revoke(Agent *agent, uid_t uid, const char *name) {
    list_foreach (TokenCall, token_call, &agent->token_calls->all, of_agent) {
        Error error;
        if (token_call->token.identity.uid == uid && streq(token_call->token.name, name) &&
            is_waiting(token_call->call))
            call_fail(token_call->call, token_refuse(&error), &error);
    }
}

/* Only one that came with the same token, on the same connection. */
static void withdraw(const Call *call, uint64_t cookie) {
    list_foreach (Call, other, &call->connection->calls, of_client) {
        uint64_t others = 0;
        if (other != call && is_waiting(other) && other->token_call &&
            token_calls_share(other->token_call, call->token_call) &&
            sd_bus_message_get_cookie(other->request.message, &others) >= 0 && others == cookie) {
            call_fail(other, -ECANCELED, &(Error){"its client has hung up"});
            return;
        }
    }
}

int call_withdraw_wait(const Call *call, const json_t *request, Error *error) {
    int64_t cookie = 0;
    int r = json_get_integer(request, "call", 0, UINT32_MAX, &cookie, error);
    if (r > 0 && call->token_call)
        withdraw(call, (uint64_t)cookie);
    return r;
}

bool token_call_allows_template(const TokenCall *token_call, const char *name) {
    const json_t *templates = json_object_get(token_call->terms, "templates");
    return json_array_size(templates) == 0 || has_text(templates, name);
}

static void trim_templates(const TokenCall *token_call, json_t *templates) {
    for (size_t i = json_array_size(templates); i-- > 0;)
        if (!token_call_allows_template(
                token_call, json_string_value(json_object_get(json_array_get(templates, i), "name"))))
            json_array_remove(templates, i);
}

/* Whoever can move one subject and read its distance from another can work out where that one is. */
void client_trim_conditions(const Client *client, json_t *conditions) {
    for (size_t i = 0; client->subject && i < json_array_size(conditions); i++) {
        json_t *item = json_array_get(conditions, i);
        CLEANUP(freep) char *text = NULL;
        CLEANUP(condition_clear) Condition condition = {};
        if (json_get_bytes(item, "when", &text, &(Error){}) > 0 &&
            condition_parse(text, clock_usec(CLOCK_REALTIME), &condition, &(Error){}) >= 0 &&
            condition.dimension == DIMENSION_BESIDE)
            json_put_bytes(item, "reason", NULL);
    }
}

static void trim_job(const TokenCall *token_call, json_t *job) {
    client_trim_conditions(&token_call->client, json_object_get(job, "conditions"));
}

void token_call_trim(const TokenCall *token_call, json_t *reply) {
    if (token_call && streq(token_call->method ?: "", "ListTemplates"))
        trim_templates(token_call, json_object_get(reply, "templates"));
    if (!token_call || !token_call->client.subject)
        return;
    trim_job(token_call, reply);
    for (const char *const *key = STRINGS("jobs", "started", "queued", "failures"); *key; key++)
        for (size_t i = 0; i < json_array_size(json_object_get(reply, *key)); i++)
            trim_job(token_call, json_array_get(json_object_get(reply, *key), i));
}

const Module token_calls_module = {.state = {offsetof(Agent, token_calls), sizeof(TokenCalls)}};
