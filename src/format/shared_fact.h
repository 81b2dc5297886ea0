/* One key of a subject, as it travels between a fleet's hosts. Of two with the same user, subject and key,
 * the one with the higher stamp counts, and then the one whose author's name sorts later.
 *
 * It is encrypted with the key for orders, so the dispatcher can read it and the database cannot. Agents also
 * want a seal by the signing key, which nigh-fleet does not have. */
#pragma once

#include "base/time.h"
#include "core/account.h"
#include "format/membership.h"

/* Keys that no user can set. */
#define SHARED_CLOSED "#closed"   /* it was closed at `at` */
#define SHARED_ERASED "#erased"   /* its history was erased; the subject "" stands for all of the user's */
#define SHARED_ACCOUNT "#account" /* the subject is an account's name, and the value has its terms */

typedef struct SharedFact {
    char *user, *subject, *key;
    char *value; /* empty once it is removed */
    char *author;
    int64_t stamp;
    /* On the wall clock. The last is the end of the grace of an `out`, and both may be USEC_NEVER. */
    usec_t at, expires_at, lapses_at;
} SharedFact;

void shared_fact_clear(SharedFact *fact);

/* From when on it says only that the key has no value. 0 if it never had one. */
static inline usec_t shared_fact_over_at(const SharedFact *fact) {
    return *fact->value ? MIN(fact->expires_at, fact->lapses_at) : 0;
}

/* An `out` whose grace has ended by then. */
static inline bool shared_fact_has_lapsed(const SharedFact *fact, usec_t now) {
    return fact->lapses_at <= now && fact->lapses_at < fact->expires_at;
}

/* Positive if it replaces the one with that stamp and author, and 0 if it is that one. */
int shared_fact_compare(const SharedFact *fact, int64_t stamp, const char *author);

/* Its row for the database. The membership is the agent's. */
json_t *shared_fact_seal(const Membership *membership, const SharedFact *fact);
/* These read only a row's "sealed" and "seal", and fail with -EBADMSG unless a host made them. The first is
 * for an agent, and the second for nigh-fleet. */
int shared_fact_open(const Membership *membership, const json_t *row, SharedFact *ret);
int shared_fact_decrypt(const SealKey *orders_key, const json_t *row, SharedFact *ret);

/* The value of SHARED_ACCOUNT. The caller frees it. */
char *shared_account_print(AccountTerms terms);
AccountTerms shared_account_parse(const char *value);
