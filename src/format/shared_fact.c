#include "format/shared_fact.h"

#include <inttypes.h>

#define PURPOSE "context"

void shared_fact_clear(SharedFact *fact) {
    free(fact->user);
    free(fact->subject);
    free(fact->key);
    free(fact->value);
    free(fact->author);
    *fact = (SharedFact){};
}

int shared_fact_compare(const SharedFact *fact, int64_t stamp, const char *author) {
    return COMPARE(fact->stamp, stamp) ?: strcmp(fact->author, author);
}

static char *encrypt_fact(const SealKey *key, const SharedFact *fact) {
    json_auto_t *object =
        must(json_pack("{s:I, s:I, s:I, s:I}", "stamp", (json_int_t)fact->stamp, "at", (json_int_t)fact->at,
                       "expires_at", (json_int_t)fact->expires_at, "lapses_at", (json_int_t)fact->lapses_at));
    json_put_bytes(object, "user", fact->user);
    json_put_bytes(object, "subject", fact->subject);
    json_put_bytes(object, "key", fact->key);
    json_put_bytes(object, "value", fact->value);
    json_put_bytes(object, "author", fact->author);
    CLEANUP(freep) char *text = json_print(object);
    return seal_encrypt(key, PURPOSE, text, strlen(text));
}

json_t *shared_fact_seal(const Membership *membership, const SharedFact *fact) {
    SealKey orders_key = membership_orders_key(membership);
    CLEANUP(freep) char *sealed = encrypt_fact(&orders_key, fact);
    CLEANUP(freep) char *subject = base64_encode(fact->subject, strlen(fact->subject));
    usec_t over_at = shared_fact_over_at(fact);
    json_t *row = must(json_pack("{s:s, s:I, s:s, s:o?, s:s, s:s}", "subject", subject, "stamp",
                                 (json_int_t)fact->stamp, "author", fact->author, "over_at",
                                 over_at == USEC_NEVER ? NULL : json_integer(over_at), "sealed", sealed,
                                 "seal", seal_make(&membership->key, SEAL_PARTS(PURPOSE, sealed)).text));
    json_put_bytes(row, "username", fact->user);
    json_put_bytes(row, "key", fact->key);
    return row;
}

static bool read_fact(const json_t *object, SharedFact *fact) {
    Error error;
    return json_get_bytes(object, "user", &fact->user, &error) > 0 &&
           json_get_bytes(object, "subject", &fact->subject, &error) > 0 &&
           json_get_bytes(object, "key", &fact->key, &error) > 0 &&
           json_get_bytes(object, "value", &fact->value, &error) > 0 &&
           json_get_bytes(object, "author", &fact->author, &error) > 0 &&
           json_get_integer(object, "stamp", 1, INT64_MAX / 2, &fact->stamp, &error) > 0 &&
           json_get_integer(object, "at", INT64_MIN, INT64_MAX, &fact->at, &error) > 0 &&
           json_get_integer(object, "expires_at", 0, INT64_MAX, &fact->expires_at, &error) > 0 &&
           json_get_integer(object, "lapses_at", 0, INT64_MAX, &fact->lapses_at, &error) > 0;
}

int shared_fact_decrypt(const SealKey *orders_key, const json_t *row, SharedFact *ret) {
    const char *sealed = json_string_value(json_object_get(row, "sealed"));
    CLEANUP(freep) char *text = NULL;
    json_auto_t *object = NULL;
    CLEANUP(shared_fact_clear) SharedFact fact = {};
    size_t size = 0;
    if (!sealed || seal_decrypt(orders_key, PURPOSE, sealed, &text, &size) < 0 ||
        json_parse_object(text, size, &object, &(Error){}) < 0 || !read_fact(object, &fact))
        return -EBADMSG;
    *ret = fact;
    fact = (SharedFact){};
    return 0;
}

int shared_fact_open(const Membership *membership, const json_t *row, SharedFact *ret) {
    const char *sealed = json_string_value(json_object_get(row, "sealed")) ?: "";
    Seal seal = seal_make(&membership->key, SEAL_PARTS(PURPOSE, sealed));
    if (!seal_matches(&seal, json_string_value(json_object_get(row, "seal"))))
        return -EBADMSG;
    SealKey orders_key = membership_orders_key(membership);
    return shared_fact_decrypt(&orders_key, row, ret);
}

char *shared_account_print(AccountTerms terms) {
    if (account_terms_are_usual(terms))
        return string_copy("");
    return string_format("%" PRId64 " %" PRId64, terms.weight,
                         terms.running_max == NO_LIMIT ? 0 : terms.running_max);
}

AccountTerms shared_account_parse(const char *value) {
    char *rest;
    int64_t weight = strtoll(value, &rest, 10), running_max = strtoll(rest, NULL, 10);
    return (AccountTerms){CLAMP(weight, 1, ACCOUNT_WEIGHT_MAX), running_max > 0 ? running_max : NO_LIMIT};
}
