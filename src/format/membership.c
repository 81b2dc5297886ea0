#include "format/membership.h"

static void wipe(char **text) {
    if (*text)
        explicit_bzero(*text, strlen(*text));
    free(TAKE(*text));
}

void membership_clear(Membership *membership) {
    free(membership->fleet);
    free(membership->host);
    free(membership->authority);
    wipe(&membership->url);
    wipe(&membership->owner_url);
    explicit_bzero(membership, sizeof(*membership));
}

static int read_required(const json_t *object, const char *key, char **ret, Error *error) {
    int r = json_get_bytes(object, key, ret, error);
    return r == 0 ? error_set(error, EINVAL, "it lacks \"%s\"", key) : r;
}

static int read_key(const json_t *object, SealKey *ret, Error *error) {
    CLEANUP(freep) char *text = NULL, *bytes = NULL;
    size_t size = 0;
    int r = read_required(object, "key", &text, error);
    if (r < 0)
        return r;
    if (base64_decode(text, &bytes, &size) < 0 || size != sizeof(ret->bytes))
        return error_set(error, EINVAL, "its key is damaged");
    memcpy(ret->bytes, bytes, size);
    return 0;
}

int membership_read(const json_t *object, Membership *ret, Error *error) {
    int64_t version = 0;
    if (json_get_integer(object, "nigh_fleet", 1, INT32_MAX, &version, error) <= 0)
        return error_set(error, EINVAL, "it is not what `nigh fleet invite` writes");
    if (version > MEMBERSHIP_VERSION)
        return error_set(error, EINVAL, "a newer nigh wrote it; upgrade this host");
    CLEANUP(membership_clear) Membership membership = {};
    int r;
    if ((r = read_required(object, "fleet", &membership.fleet, error)) < 0 ||
        (r = read_required(object, "host", &membership.host, error)) < 0 ||
        (r = read_required(object, "url", &membership.url, error)) < 0 ||
        (r = json_get_bytes(object, "authority", &membership.authority, error)) < 0 ||
        (r = json_get_bytes(object, "owner_url", &membership.owner_url, error)) < 0 ||
        (r = read_key(object, &membership.key, error)) < 0)
        return r;
    *ret = membership;
    explicit_bzero(&membership, sizeof(membership));
    return 0;
}

json_t *membership_to_json(const Membership *membership) {
    CLEANUP(freep) char *key = base64_encode(membership->key.bytes, sizeof(membership->key.bytes));
    json_t *object = must(json_pack("{s:i}", "nigh_fleet", MEMBERSHIP_VERSION));
    json_put_bytes(object, "fleet", membership->fleet);
    json_put_bytes(object, "host", membership->host);
    json_put_bytes(object, "url", membership->url);
    json_put_bytes(object, "authority", membership->authority);
    json_put_bytes(object, "owner_url", membership->owner_url);
    json_put_bytes(object, "key", key);
    return object;
}

SealKey membership_orders_key(const Membership *membership) {
    return seal_derive(&membership->key, "orders");
}

json_t *membership_for_link(const Membership *membership) {
    Membership lesser = *membership;
    lesser.owner_url = NULL;
    lesser.key = membership_orders_key(membership);
    return membership_to_json(&lesser);
}
