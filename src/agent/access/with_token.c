#include "agent/access/with_token.h"

#include "agent/access/owners.h"
#include "agent/access/tokens.h"
#include "agent/rpc/token_call.h"
#include "agent/state/module.h"
#include "format/units.h"

/* Calls that are open or whose replies are unread, with one token and over all of one user's. */
#define TOKEN_CALLS_MAX 64
#define OWNER_CALLS_MAX 256
/* Calls that wait for jobs may stay for hours, so they have places of their own. */
#define TOKEN_WAITS_MAX 1024
#define OWNER_WAITS_MAX 1536
/* Each of those can be followed by a HangUp, and then both replies can be unread. */
#define OWNER_WAIT_REPLIES_MAX ((size_t)3 * OWNER_WAITS_MAX)
/* The agent cannot tell that a remote caller has left, so a long poll gives its place back by itself. */
#define POLL_USEC (25 * USEC_PER_SEC)

static int check_scope(const Call *call, const char *name, Error *error) {
    if (streq(name, "Whoami"))
        return 0;
    const Method *method = method_find(call->agent, name);
    if (!method || method->scope == SCOPE_NONE)
        return error_set(error, EPERM, "no token can call \"%s\"", format_excerpt(name).text);
    if (!call_has_scope(call, method->scope))
        return error_set(error, EPERM, "this token lacks the scope \"%s\"",
                         scope_names[method->scope - SCOPE_CONTEXT]);
    return 0;
}

/* Only digests are compared, so the time that it takes says nothing of any secret. */
static int authenticate(Store *store, const char *secret, StoredToken *ret, Error *error) {
    uint8_t digest[TOKEN_DIGEST_BYTES];
    token_digest(secret ?: "", digest);
    int r = store_find_token(store, digest, ret);
    if (r < 0 && r != -ENOENT)
        return store_read_error(store, error);
    return r < 0 || ret->expires_at <= clock_usec(CLOCK_REALTIME) ? token_refuse(error) : 0;
}

static bool is_wait(const char *method) {
    return streq(method, "Wait") || streq(method, "AwaitResult");
}

int token_call_check_wait(const TokenCall *token_call, Error *error) {
    TokenCallCount waits = token_calls_count(token_call, true);
    if (waits.of_token >= TOKEN_WAITS_MAX || waits.of_owner >= OWNER_WAITS_MAX)
        return error_set(error, EDQUOT,
                         "a token can have %d waits for jobs open at once, and a user's tokens %d together",
                         TOKEN_WAITS_MAX, OWNER_WAITS_MAX);
    return check_scope(token_call->call, "Wait", error);
}

/* A HangUp makes room, so it is refused only to a caller that floods the agent. */
static int check_room(const TokenCall *token_call, const char *method, Error *error) {
    size_t unread = client_count_unread(token_call->call->connection, token_call->token.identity.uid);
    TokenCallCount calls = token_calls_count(token_call, token_call->awaits_jobs);
    if (token_call->awaits_jobs && unread + calls.of_owner >= OWNER_WAIT_REPLIES_MAX)
        return error_set(error, EDQUOT, "a user's tokens have too many waits open, or replies unread");
    if (token_call->awaits_jobs)
        return is_wait(method) ? token_call_check_wait(token_call, error) : 0;
    if (calls.of_token >= TOKEN_CALLS_MAX || unread + calls.of_owner >= OWNER_CALLS_MAX)
        return error_set(error, EDQUOT,
                         "a token can have %d calls open at once, and a user's tokens %d together",
                         TOKEN_CALLS_MAX, OWNER_CALLS_MAX);
    return 0;
}

int token_call_admit(Call *call, const json_t *request, const char *method, Error *error) {
    CLEANUP(stored_token_clear) StoredToken token = {};
    int r =
        authenticate(call->agent->store, json_string_value(json_object_get(request, "token")), &token, error);
    if (r < 0)
        return r;
    TokenCall *token_call = token_call_new(call, &token);
    token_call->awaits_jobs = is_wait(method) || streq(method, "HangUp");
    if ((r = check_room(token_call, method, error)) < 0)
        return r;
    if (!owner_is_known(call->agent, token_call->token.identity.uid))
        return owner_await(call, token_call->token.identity.uid);
    r = owner_narrow(call->agent, &token_call->client.identity, token_call->token.is_unchecked, NULL, error);
    if (r < 0)
        return r == -EPERM ? error_prefix(error, -EKEYREJECTED, "the token has stopped") : r;
    r = check_scope(call, method, error);
    return r < 0 ? r : 1;
}

static int confine_start(const TokenCall *token_call, json_t *request, Error *error) {
    if (json_object_get(request, "name" BASE64_SUFFIX) ||
        !token_call_allows_template(token_call, json_string_value(json_object_get(request, "name"))))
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
    if (!call->is_polling)
        return 0;
    json_auto_t *request = json_incref(json_object_get(token_call->request, "request"));
    json_object_del(request, "wait");
    Error error;
    int r = token_call->token.expires_at <= clock_usec(CLOCK_REALTIME)
                ? token_refuse(&error)
                : methods_run(call, token_call->method, request, &error);
    return r < 0 ? call_fail(call, r, &error) : 0;
}

static int set_timer(TokenCall *token_call, usec_t delay_usec, sd_event_time_handler_t handler,
                     Error *error) {
    int r = sd_event_add_time(token_call->call->agent->event, &token_call->timer, CLOCK_MONOTONIC,
                              (uint64_t)(agent_now() + delay_usec + USEC_PER_MSEC), 1, handler, token_call);
    return r < 0 ? error_errno(error, r, "cannot set a timer") : 0;
}

static usec_t token_left_usec(const TokenCall *token_call) {
    return token_call->token.expires_at - clock_usec(CLOCK_REALTIME);
}

static int bound_poll(TokenCall *token_call, Error *error) {
    return set_timer(token_call, MIN(token_left_usec(token_call), POLL_USEC), on_poll_over, error);
}

static int on_token_expired(sd_event_source *source, uint64_t now, void *userdata) {
    TokenCall *token_call = userdata;
    Error error;
    return call_fail(token_call->call, token_refuse(&error), &error);
}

/* It is not cut short as a long poll is, since to begin again would count as later news than an `out`. */
static int confine_wait(TokenCall *token_call, json_t *request, Error *error) {
    const Call *call = token_call->call;
    if (json_object_get(request, "all"))
        return error_set(error, EPERM, "a token waits for jobs by their ids, and cannot give \"all\"");
    if (!call_may_steer(call))
        json_object_del(request, "needed");
    if (token_call->token.expires_at == USEC_NEVER)
        return 0;
    return set_timer(token_call, token_left_usec(token_call), on_token_expired, error);
}

static int method_with_token(Call *call, const json_t *outer, Error *error) {
    const char *method = json_string_value(json_object_get(outer, "method")) ?: "";
    int r = token_call_admit(call, outer, method, error);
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
    if (streq(method, "StartTemplate") && (r = confine_start(token_call, request, error)) < 0)
        return r;
    if (is_wait(method))
        r = confine_wait(token_call, request, error);
    else if (json_object_get(request, "wait"))
        r = bound_poll(token_call, error);
    return r < 0 ? r : methods_run(call, method, request, error);
}

static const Method methods[] = {
    {"WithToken", method_with_token, STRINGS("token", "method", "request"), .takes_token = true},
    {},
};

const Module with_token_module = {.methods = methods};
