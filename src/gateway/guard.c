#include "gateway/guard.h"

#include <arpa/inet.h>
#include <ctype.h>

#include "gateway/callers.h"
#include "gateway/owntracks.h"

/* At the default rate, an app can start a job for each of its places, wait for each, and still do more. */
#define BURST_USEC (15 * USEC_PER_SEC)
#define TOKEN_BYTES_MAX 256
/* More than one, so that a single client with a wrong token does not use it all. */
#define UNPROVEN_RATES 2
/* libmicrohttpd has renamed this status, and warns of the names that its older versions know. */
#define HTTP_CONTENT_TOO_LARGE 413
#define FNV_OFFSET UINT64_C(0xcbf29ce484222325)
#define FNV_PRIME UINT64_C(0x100000001b3)

/* For each bucket, the last client whose token the agent accepted. */
static uint64_t accepted_keys[RATE_BUCKETS];

static bool deny(Exchange *exchange, unsigned status, const char *message) {
    exchange_refuse(exchange, status, message);
    return false;
}

static bool deny_for_now(Exchange *exchange, const char *message) {
    unsigned status = MHD_HTTP_TOO_MANY_REQUESTS;
    return deny(exchange, owntracks_is_route(exchange) ? owntracks_status(status) : status, message);
}

static uint64_t hash_bytes(uint64_t hash, const void *bytes, size_t size) {
    for (size_t i = 0; i < size; i++)
        hash = (hash ^ ((const uint8_t *)bytes)[i]) * FNV_PRIME;
    return hash;
}

/* Of the request's address and that text. An IPv6 client has a whole /64 to choose from. */
static uint64_t client_key(const Exchange *exchange, const char *text) {
    const Address *address =
        (const void *)MHD_get_connection_info(exchange->connection, MHD_CONNECTION_INFO_CLIENT_ADDRESS)
            ->client_addr;
    uint64_t key = 0;
    if (address->any.sa_family == AF_INET)
        key = address->v4.sin_addr.s_addr;
    else
        memcpy(&key, &address->v6.sin6_addr.s6_addr[IN6_IS_ADDR_V4MAPPED(&address->v6.sin6_addr) ? 8 : 0],
               sizeof(key));
    return hash_bytes(hash_bytes(FNV_OFFSET, &key, sizeof(key)), text, strlen(text));
}

static size_t bucket_of(uint64_t key) {
    return ((key ^ key >> 32) * UINT64_C(0x9e3779b97f4a7c15) >> 40) % RATE_BUCKETS;
}

static bool pay(Gateway *gateway, uint64_t key, int64_t requests_per_s) {
    usec_t now = clock_usec(CLOCK_MONOTONIC), *paid_until = &gateway->paid_until[bucket_of(key)];
    usec_t next = MAX(*paid_until, now) + USEC_PER_SEC / requests_per_s;
    if (next > now + BURST_USEC)
        return false;
    *paid_until = next;
    return true;
}

/* On loopback or behind a proxy all clients have one address, so each set of credentials has a rate of its
 * own. Anybody can make those up, so the ones that have yet to be accepted also share one. */
bool guard_rate(Exchange *exchange) {
    Gateway *gateway = exchange->gateway;
    int64_t rate = gateway->settings.requests_per_s;
    const char *credentials = exchange_header(exchange, "Authorization") ?: "";
    uint64_t key = client_key(exchange, credentials);
    bool is_unproven = *credentials && accepted_keys[bucket_of(key)] != key;
    if (pay(gateway, key, rate) &&
        (!is_unproven || pay(gateway, client_key(exchange, "\n"), UNPROVEN_RATES * rate)))
        return true;
    CLEANUP(freep)
    char *message = string_format("too many requests: a client may make %lld a second", (long long)rate);
    return deny_for_now(exchange, message);
}

bool guard_room(Exchange *exchange) {
    if (!exchange->token || caller_join(exchange))
        return true;
    CLEANUP(freep)
    char *message = string_format("a token may have %zu requests open at once",
                                  exchange->gateway->bounds.requests_per_token);
    return deny_for_now(exchange, message);
}

void guard_note_answer(const Exchange *exchange) {
    if (!exchange->token || exchange->status >= MHD_HTTP_BAD_REQUEST)
        return;
    uint64_t key = client_key(exchange, exchange_header(exchange, "Authorization"));
    accepted_keys[bucket_of(key)] = key;
}

/* Anybody can point a name of theirs at this machine. They cannot do that with an address, or past TLS. */
static bool is_own_host(const Settings *settings, const char *host) {
    bool v6 = host[0] == '[';
    CLEANUP(freep) char *name = must(strndup(host + v6, strcspn(host + v6, v6 ? "]" : ":")));
    for (size_t i = 0; i < settings->hosts.count; i++)
        if (strcasecmp(name, settings->hosts.items[i]) == 0)
            return true;
    return settings->key || strcasecmp(name, "localhost") == 0 ||
           inet_pton(v6 ? AF_INET6 : AF_INET, name, &(struct in6_addr){}) == 1;
}

/* Without TLS of its own, the gateway may be behind a proxy that has it. */
static bool is_own_origin(const Settings *settings, const char *origin, const char *host) {
    CLEANUP(freep)
    char *secure = string_format("https://%s", host), *plain = string_format("http://%s", host);
    return strcasecmp(origin, secure) == 0 || (!settings->key && strcasecmp(origin, plain) == 0);
}

bool guard_site(Exchange *exchange, bool is_page) {
    const Settings *settings = &exchange->gateway->settings;
    const char *host = exchange_header(exchange, "Host"), *origin = exchange_header(exchange, "Origin");
    const char *site = exchange_header(exchange, "Sec-Fetch-Site") ?: "none";
    if (!host || !is_own_host(settings, host))
        return deny(exchange, MHD_HTTP_FORBIDDEN,
                    "the Host header is not localhost, an address or a name given with --host");
    /* A link may lead to the dashboard, whose files are no secret. */
    bool followed_link = is_page && streq(exchange_header(exchange, "Sec-Fetch-Dest") ?: "", "document");
    if ((origin && !is_own_origin(settings, origin, host)) ||
        !(followed_link || streq(site, "none") || streq(site, "same-origin")))
        return deny(exchange, MHD_HTTP_FORBIDDEN, "requests from another site are refused");
    return true;
}

static const char *after_scheme(const char *header, const char *scheme) {
    size_t length = strlen(scheme);
    return strncasecmp(header, scheme, length) == 0 ? header + length + strspn(header + length, " ") : NULL;
}

static void read_basic(Exchange *exchange, const char *encoded) {
    CLEANUP(freep) char *pair = NULL;
    const char *colon =
        encoded && base64_decode(encoded, &pair, &(size_t){0}) >= 0 ? strchr(pair, ':') : NULL;
    exchange->user = must(colon ? strndup(pair, (size_t)(colon - pair)) : strdup(""));
    exchange->token = string_copy(colon ? colon + 1 : NULL);
}

bool guard_credentials(Exchange *exchange, bool basic) {
    const char *header = exchange_header(exchange, "Authorization") ?: "";
    if (basic)
        read_basic(exchange, after_scheme(header, "Basic "));
    else
        exchange->token = string_copy(after_scheme(header, "Bearer "));
    if (!exchange->token || !*exchange->token)
        return deny(exchange, MHD_HTTP_UNAUTHORIZED,
                    basic ? "give a token from `nigh token create` as the password"
                          : "send a token from `nigh token create` as Authorization: Bearer TOKEN");
    for (size_t i = 0; exchange->token[i]; i++)
        if (i >= TOKEN_BYTES_MAX || !isgraph((unsigned char)exchange->token[i]))
            return deny(exchange, MHD_HTTP_UNAUTHORIZED, "that is not a token from `nigh token create`");
    return true;
}

bool guard_body_size(Exchange *exchange) {
    size_t announced = strtoull(exchange_header(exchange, "Content-Length") ?: "0", NULL, 10);
    size_t bytes_max = owntracks_is_route(exchange) ? OWNTRACKS_BYTES_MAX : BODY_BYTES_MAX;
    if (MAX(announced, exchange->received_bytes) <= bytes_max)
        return true;
    CLEANUP(freep) char *message = string_format("the body is larger than %zu KiB", bytes_max >> 10);
    return deny(exchange, HTTP_CONTENT_TOO_LARGE, message);
}
