#include "agent/rpc/token_call.h"

#include <nettle/sha2.h>

#include "agent/access/owners.h"
#include "format/condition.h"
#include "format/units.h"

/* Calls that are open or whose replies are unread, over all of one user's tokens. */
#define OWNER_CALLS_MAX 64
/* The agent cannot tell that a remote caller has left, so a long poll gives its place back by itself. */
#define POLL_USEC (25 * USEC_PER_SEC)
#define GAVE_WAY "gave way to "

struct TokenCall {
    Call *call;
    Client client;
    StoredToken token;
    json_t *terms;
    const char *method; /* that WithToken runs; it belongs to the request */
    json_t *request;
    sd_event_source *timer;
    Link of_agent;
};

const char *const scope_names[] = {"context", "read", "start", "control", "metrics", NULL};

static const char *const *const scope_methods[] = {
    STRINGS("SetContext"),
    STRINGS("List", "Show", "Why", "ReadLog", "Events", "GetContext", "GetContextHistory", "Status",
            "Overview", "ListPools", "ListResources", "ListTemplates", "OpenResult"),
    STRINGS("StartTemplate"),
    STRINGS("Pause", "Resume", "Cancel"),
    STRINGS("Metrics"),
};

void token_digest(const char *secret, uint8_t ret[TOKEN_DIGEST_BYTES]) {
    struct sha256_ctx context;
    sha256_init(&context);
    sha256_update(&context, strlen(secret), (const uint8_t *)secret);
    sha256_digest(&context, TOKEN_DIGEST_BYTES, ret);
}

json_t *token_to_json(const StoredToken *token) {
    json_t *object =
        json_pack("{s:I, s:s, s:s, s:s?}", "uid", (json_int_t)token->identity.uid, "name", token->name,
                  "created_at", format_timestamp(token->created_at).text, "expires_at",
                  token->expires_at == USEC_NEVER ? NULL : format_timestamp(token->expires_at).text);
    json_object_update_new(object, json_loads(token->terms, 0, NULL));
    return object;
}

static bool has_text(const json_t *list, const char *text) {
    for (size_t i = 0; text && i < json_array_size(list); i++)
        if (streq(json_string_value(json_array_get(list, i)) ?: "", text))
            return true;
    return false;
}

static const char *scope_of(const char *method) {
    for (size_t i = 0; i < COUNT_OF(scope_methods); i++)
        for (const char *const *name = scope_methods[i]; *name; name++)
            if (streq(*name, method))
                return scope_names[i];
    return NULL;
}

bool call_has_scope(const Call *call, const char *scope) {
    return !call->token_call || has_text(json_object_get(call->token_call->terms, "scopes"), scope);
}

static int check_scope(const TokenCall *token_call, const char *method, Error *error) {
    if (streq(method, "Whoami"))
        return 0;
    const char *scope = scope_of(method);
    if (!scope)
        return error_set(error, EPERM, "no token can call \"%s\"", format_excerpt(method).text);
    if (!has_text(json_object_get(token_call->terms, "scopes"), scope))
        return error_set(error, EPERM, "this token lacks the scope \"%s\"", scope);
    return 0;
}

static int refuse_token(Error *error) {
    return error_set(error, EKEYREJECTED, "the token is missing, wrong, revoked or expired");
}

/* Only digests are compared, so the time that it takes says nothing of any secret. */
static int authenticate(Store *store, const char *secret, StoredToken *ret, Error *error) {
    uint8_t digest[TOKEN_DIGEST_BYTES];
    token_digest(secret ?: "", digest);
    int r = store_find_token(store, digest, ret);
    if (r < 0 && r != -ENOENT)
        return store_read_error(store, error);
    return r < 0 || ret->expires_at <= clock_usec(CLOCK_REALTIME) ? refuse_token(error) : 0;
}

static int check_room(const Call *call, uid_t uid, Error *error) {
    size_t count = client_count_unread(call->connection, uid);
    list_foreach (TokenCall, other, &call->agent->token_calls, of_agent) {
        count += other->token.identity.uid == uid;
    }
    if (count >= OWNER_CALLS_MAX)
        return error_set(error, EDQUOT, "a user's tokens can have %d calls open at once", OWNER_CALLS_MAX);
    return 0;
}

int token_call_admit(Call *call, const json_t *request, const char *method, const char *outer, Error *error) {
    CLEANUP(stored_token_clear) StoredToken token = {};
    int r =
        authenticate(call->agent->store, json_string_value(json_object_get(request, "token")), &token, error);
    if (r < 0 || (r = check_room(call, token.identity.uid, error)) < 0)
        return r;
    TokenCall *token_call = call->token_call = NEW(TokenCall);
    *token_call = (TokenCall){.call = call, .token = token, .terms = json_loads(token.terms, 0, NULL)};
    token_call->client =
        (Client){.agent = call->agent,
                 .identity = token.identity,
                 .has_token = true,
                 .subject = json_string_value(json_object_get(token_call->terms, "subject"))};
    token = (StoredToken){};
    call->client = &token_call->client;
    list_append(&call->agent->token_calls, &token_call->of_agent);
    if (!owner_is_known(call->agent, token_call->token.identity.uid))
        return owner_await(call, token_call->token.identity.uid, outer, request);
    r = owner_narrow(call->agent, &token_call->client.identity, token_call->token.is_unchecked, NULL, error);
    if (r < 0)
        return r == -EPERM ? error_prefix(error, -EKEYREJECTED, "the token has stopped") : r;
    r = check_scope(token_call, method, error);
    return r < 0 ? r : 1;
}

void token_call_free(TokenCall *token_call) {
    if (!token_call)
        return;
    list_remove(&token_call->call->agent->token_calls, &token_call->of_agent);
    sd_event_source_disable_unref(token_call->timer);
    stored_token_clear(&token_call->token);
    json_decref(token_call->terms);
    json_decref(token_call->request);
    free(token_call);
}

/* Any other call that is open has already had its effect, and is owed its reply. */
static bool is_waiting(const Call *call) {
    const List *queues = call->agent->calls;
    return call->deferral || call->queue == &queues[QUEUE_EVENTS] || call->queue == &queues[QUEUE_OUTPUT];
}

void token_calls_revoke(Agent *agent, uid_t uid, const char *name) {
    list_foreach (TokenCall, token_call, &agent->token_calls, of_agent) {
        Error error;
        if (token_call->token.identity.uid == uid && streq(token_call->token.name, name) &&
            is_waiting(token_call->call))
            call_fail(token_call->call, refuse_token(&error), &error);
    }
}

static bool allows_template(const TokenCall *token_call, const char *name) {
    const json_t *templates = json_object_get(token_call->terms, "templates");
    return json_array_size(templates) == 0 || has_text(templates, name);
}

static void trim_templates(const TokenCall *token_call, json_t *templates) {
    for (size_t i = json_array_size(templates); i-- > 0;)
        if (!allows_template(token_call,
                             json_string_value(json_object_get(json_array_get(templates, i), "name"))))
            json_array_remove(templates, i);
}

/* Whoever can move one subject and read its distance from another can work out where that one is. */
void token_call_trim_conditions(const TokenCall *token_call, json_t *conditions) {
    for (size_t i = 0; token_call && token_call->client.subject && i < json_array_size(conditions); i++) {
        json_t *item = json_array_get(conditions, i);
        CLEANUP(freep) char *text = NULL;
        CLEANUP(condition_clear) Condition condition = {};
        if (json_get_bytes(item, "when", &text, &(Error){}) > 0 &&
            condition_parse(text, clock_usec(CLOCK_REALTIME), &condition, &(Error){}) >= 0 &&
            condition.dimension == DIMENSION_BESIDE)
            json_put_bytes(item, "reason", NULL);
    }
}

/* The job that it gave way to may be another subject's. */
static void trim_job(const TokenCall *token_call, json_t *job) {
    token_call_trim_conditions(token_call, json_object_get(job, "conditions"));
    const char *reason = json_string_value(json_object_get(job, "reason")) ?: "",
               *found = strstr(reason, GAVE_WAY "job ");
    if (!found)
        return;
    const char *id = found + strlen(GAVE_WAY "job ");
    CLEANUP(freep)
    char *text = string_format("%.*s" GAVE_WAY "another job%s", (int)(found - reason), reason,
                               id + strspn(id, "0123456789"));
    json_put_bytes(job, "reason", text);
}

void token_call_trim(const TokenCall *token_call, json_t *reply) {
    if (token_call && streq(token_call->method ?: "", "ListTemplates"))
        trim_templates(token_call, json_object_get(reply, "templates"));
    if (!token_call || !token_call->client.subject)
        return;
    trim_job(token_call, reply);
    for (const char *const *key = STRINGS("jobs", "started", "queued"); *key; key++)
        for (size_t i = 0; i < json_array_size(json_object_get(reply, *key)); i++)
            trim_job(token_call, json_array_get(json_object_get(reply, *key), i));
}

static int confine_start(const TokenCall *token_call, json_t *request, Error *error) {
    if (json_object_get(request, "name" BASE64_SUFFIX) ||
        !allows_template(token_call, json_string_value(json_object_get(request, "name"))))
        return error_set(error, EPERM, "this token cannot start that template");
    if (!token_call->client.subject)
        return 0;
    CLEANUP(freep) char *subject = NULL;
    int r = json_get_bytes(request, "for", &subject, error);
    if (r < 0 || (r = client_confine_subject(&token_call->client, &subject, error)) < 0)
        return r;
    json_put_bytes(request, "for", subject);
    return 0;
}

static int on_poll_over(sd_event_source *source, uint64_t now, void *userdata) {
    TokenCall *token_call = userdata;
    Call *call = token_call->call;
    if (!is_waiting(call))
        return 0;
    json_auto_t *request = json_incref(json_object_get(token_call->request, "request"));
    json_object_del(request, "wait");
    Error error;
    int r = token_call->token.expires_at <= clock_usec(CLOCK_REALTIME)
                ? refuse_token(&error)
                : methods_run(call, token_call->method, request, &error);
    return r < 0 ? call_fail(call, r, &error) : 0;
}

static int bound_poll(TokenCall *token_call, Error *error) {
    usec_t left_usec = MIN(token_call->token.expires_at - clock_usec(CLOCK_REALTIME), POLL_USEC);
    int r =
        sd_event_add_time(token_call->call->agent->event, &token_call->timer, CLOCK_MONOTONIC,
                          (uint64_t)(agent_now() + left_usec + USEC_PER_MSEC), 1, on_poll_over, token_call);
    return r < 0 ? error_errno(error, r, "cannot set a timer") : 0;
}

int method_with_token(Call *call, const json_t *outer, Error *error) {
    const char *method = json_string_value(json_object_get(outer, "method")) ?: "";
    int r = token_call_admit(call, outer, method, "WithToken", error);
    if (r <= 0)
        return r;
    TokenCall *token_call = call->token_call;
    token_call->request = json_incref((json_t *)outer);
    token_call->method = method;
    if (streq(method, "Whoami"))
        return call_reply(call, token_to_json(&token_call->token));
    if (streq(method, "OpenResult"))
        return error_set(error, EINVAL, "OpenResult is called directly, with the token in its request");

    json_auto_t *request = json_incref(json_object_get(outer, "request")) ?: json_object();
    if (!json_is_object(request))
        return error_set(error, EINVAL, "\"request\" must be an object");
    if (json_object_get(request, "uid"))
        return error_set(error, EPERM, "a token acts as its owner, and cannot give a \"uid\"");
    if ((streq(method, "StartTemplate") && (r = confine_start(token_call, request, error)) < 0) ||
        (json_object_get(request, "wait") && (r = bound_poll(token_call, error)) < 0))
        return r;
    return methods_run(call, method, request, error);
}
