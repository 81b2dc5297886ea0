/* Users' tokens. Only the digest of each secret is kept. */
#pragma once

#include "store/store.h"

#define TOKEN_DIGEST_BYTES 32

typedef struct StoredToken {
    Identity identity; /* of whoever made it */
    char *name;
    char *terms;                   /* JSON: its scopes, subject and templates */
    usec_t created_at, expires_at; /* on the wall clock */
    bool is_unchecked;             /* it is older than the record of its owner's groups */
} StoredToken;

void stored_token_clear(StoredToken *token);

void store_add_token(Store *store, const StoredToken *token, const uint8_t *digest);
void store_drop_token(Store *store, uid_t uid, const char *name);
void store_drop_expired_tokens(Store *store, uid_t uid, usec_t now);
/* -ENOENT if there is none. */
int store_find_token(Store *store, const uint8_t *digest, StoredToken *ret);
/* Those with that name, or all of the user's for NULL. */
int64_t store_count_tokens(Store *store, uid_t uid, const char *name);
/* The uid may be EVERY_USER. */
int store_visit_tokens(Store *store, uid_t uid, void (*visit)(const StoredToken *token, void *userdata),
                       void *userdata);
