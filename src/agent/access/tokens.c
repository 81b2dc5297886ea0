#include "agent/access/tokens.h"

#include <nettle/base16.h>
#include <nettle/sha2.h>
#include <sys/random.h>

#include "agent/access/owners.h"
#include "agent/rpc/token_call.h"
#include "agent/state/module.h"
#include "format/moment.h"
#include "format/spec.h"
#include "format/units.h"

#define TOKENS_PER_USER_MAX 100
#define TEMPLATES_MAX 64
#define NAME_BYTES_MAX 64
#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-"
#define SECRET_BYTES 32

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

static int read_name(const json_t *request, char **ret, Error *error) {
    int r = json_get_bytes(request, "name", ret, error);
    if (r < 0)
        return r;
    size_t length = *ret ? strlen(*ret) : 0;
    if (length == 0 || length > NAME_BYTES_MAX || strspn(*ret, NAME_CHARACTERS) != length)
        return error_set(error, EINVAL,
                         "a token's name has 1 to %d letters, digits, dots, dashes or underscores",
                         NAME_BYTES_MAX);
    return 0;
}

static int read_scopes(const json_t *request, json_t *terms, Error *error) {
    CLEANUP(strv_clear) Strv given = {};
    if (json_get_strv(request, "scopes", &given, error) < 0)
        return -EINVAL;
    if (given.count == 0)
        return error_set(error, EINVAL, "a token needs a scope: context, read, start, control or metrics");
    json_t *scopes = json_array();
    json_object_set_new(terms, "scopes", scopes);
    unsigned seen = 0;
    for (size_t i = 0; i < given.count; i++) {
        int scope;
        if (parse_choice(given.items[i], scope_names, &scope, error) < 0)
            return error_prefix(error, -EINVAL, "scope");
        if (streq(scope_names[scope], "metrics") && json_is_string(json_object_get(terms, "subject")))
            return error_set(error, EINVAL, "metrics cover all subjects, so they need a token without one");
        if (!(seen & 1U << scope))
            json_array_append_new(scopes, json_string(scope_names[scope]));
        seen |= 1U << scope;
    }
    return 0;
}

static int read_terms(const json_t *request, char **ret, Error *error) {
    CLEANUP(freep) char *subject = NULL;
    CLEANUP(strv_clear) Strv templates = {};
    if (json_get_bytes(request, "subject", &subject, error) < 0 ||
        json_get_strv(request, "templates", &templates, error) < 0)
        return -EINVAL;
    if (subject && label_check(subject, error) < 0)
        return error_prefix(error, -EINVAL, "subject");
    if (templates.count > TEMPLATES_MAX)
        return error_set(error, E2BIG, "a token can name %d templates", TEMPLATES_MAX);
    for (size_t i = 0; i < templates.count; i++)
        if (label_check(templates.items[i], error) < 0)
            return error_prefix(error, -EINVAL, "template");
    json_auto_t *terms = json_pack("{s:s?}", "subject", subject);
    if (!terms)
        return error_set(error, EINVAL, "a token's subject must be UTF-8");
    json_put_strv(terms, "templates", &templates);
    if (read_scopes(request, terms, error) < 0)
        return -EINVAL;
    *ret = json_print(terms);
    return 0;
}

/* A length of time, or a moment. */
static int read_expiry(const json_t *request, usec_t now, usec_t *ret, Error *error) {
    CLEANUP(freep) char *text = NULL;
    int r = json_get_bytes(request, "expires", &text, error);
    if (r <= 0 || is_never(text))
        return r;
    if (parse_duration(text, ret, error) >= 0)
        *ret += now;
    else if (parse_moment(text, now, now, ret, error) < 0)
        return error_set(error, EINVAL,
                         "expires: \"%s\" is neither a length of time, such as 30d, nor a date",
                         format_excerpt(text).text);
    return *ret <= now ? error_set(error, EINVAL, "expires: that time has passed") : 0;
}

static int make_secret(char **ret, Error *error) {
    uint8_t bytes[SECRET_BYTES];
    char digits[2 * SECRET_BYTES + 1] = {};
    if (getrandom(bytes, sizeof(bytes), 0) != sizeof(bytes))
        return error_set(error, EIO, "cannot get random bytes");
    base16_encode_update(digits, sizeof(bytes), bytes);
    *ret = string_format(TOKEN_PREFIX "%s", digits);
    return 0;
}

static json_t *answer_secret(Call *call) {
    return json_pack("{s:s}", "token", (const char *)call->userdata);
}

static int method_create_token(Call *call, const json_t *request, Error *error) {
    Store *store = call->agent->store;
    uid_t uid = call->client->identity.uid;
    CLEANUP(freep) char *name = NULL, *terms = NULL, *secret = NULL;
    usec_t now = clock_usec(CLOCK_REALTIME), expires_at = USEC_NEVER;
    if (!owner_is_known(call->agent, uid))
        return owner_await(call, uid);
    int r;
    if ((r = owner_check(call, error)) < 0 || (r = read_name(request, &name, error)) < 0 ||
        (r = read_terms(request, &terms, error)) < 0 ||
        (r = read_expiry(request, now, &expires_at, error)) < 0 || (r = make_secret(&secret, error)) < 0)
        return r;
    store_drop_expired_tokens(store, uid, now);
    if (store_count_tokens(store, uid, name) > 0)
        return error_set(error, EINVAL, "you already have a token \"%s\"; revoke it, or take another name",
                         name);
    if (store_count_tokens(store, uid, NULL) >= TOKENS_PER_USER_MAX)
        return error_set(error, EDQUOT, "you may have %d tokens; revoke one first", TOKENS_PER_USER_MAX);
    uint8_t digest[TOKEN_DIGEST_BYTES];
    token_digest(secret, digest);
    call_set_userdata(call, TAKE(secret), free);
    store_add_token(store, &(StoredToken){call->client->identity, name, terms, now, expires_at}, digest);
    return call_reply_when_stored(call, answer_secret);
}

static void list_token(const StoredToken *token, void *tokens) {
    json_array_append_new(tokens, token_to_json(token));
}

static int method_list_tokens(Call *call, const json_t *request, Error *error) {
    json_auto_t *tokens = json_array();
    if (store_visit_tokens(call->agent->store, client_scope(call->client), list_token, tokens) < 0)
        return store_read_error(call->agent->store, error);
    return call_reply(call, json_pack("{s:O}", "tokens", tokens));
}

static void note_name(const StoredToken *token, void *names) {
    strv_push(names, token->name);
}

void tokens_revoke_all(Agent *agent, uid_t uid) {
    CLEANUP(strv_clear) Strv names = {};
    store_begin(agent->store); /* so that a failed read fails the commit */
    store_visit_tokens(agent->store, uid, note_name, &names);
    for (size_t i = 0; i < names.count; i++) {
        store_drop_token(agent->store, uid, names.items[i]);
        token_calls_revoke(agent, uid, names.items[i]);
    }
}

static int method_revoke_token(Call *call, const json_t *request, Error *error) {
    CLEANUP(freep) char *name = NULL;
    int64_t given = call->client->identity.uid;
    int r = read_name(request, &name, error);
    if (r < 0 || (r = json_get_integer(request, "uid", 0, EVERY_USER - 1, &given, error)) < 0)
        return r;
    uid_t uid = (uid_t)given;
    if (!client_may_see(call->client, uid))
        return error_set(error, EPERM, "only root can revoke another user's tokens");
    if (store_count_tokens(call->agent->store, uid, name) == 0)
        return error_set(error, ENOENT, "no token \"%s\"; `nigh token list` shows them", name);
    store_drop_token(call->agent->store, uid, name);
    token_calls_revoke(call->agent, uid, name);
    return call_reply_when_stored(call, call_answer_nothing);
}

static const Method methods[] = {
    {"CreateToken", method_create_token, STRINGS("name", "scopes", "subject", "templates", "expires"),
     .writes = true},
    {"ListTokens", method_list_tokens, STRINGS(NULL)},
    {"RevokeToken", method_revoke_token, STRINGS("name", "uid"), .writes = true, .makes_room = true},
    {},
};

const Module tokens_module = {.methods = methods};
