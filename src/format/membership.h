/* What a host needs to take part in a fleet. The agent's file `fleet` is this as one JSON object, and so is
 * what an invitation holds. */
#pragma once

#include "format/json.h"
#include "format/seal.h"

#define MEMBERSHIP_VERSION 1
#define MEMBERSHIP_BYTES_MAX ((size_t)1 << 20)

/* Ids from here on are a fleet's. */
#define FLEET_FIRST_ID UINT64_C(1000000000)

static inline bool id_is_fleets(uint64_t id) {
    return id >= FLEET_FIRST_ID;
}

typedef struct Membership {
    char *fleet;     /* a UUID */
    char *host;      /* this one's name in it */
    char *url;       /* for libpq, with the host's own role and its password */
    char *authority; /* the certificates, in PEM, that vouch for the server; or NULL */
    char *owner_url; /* with the role that owns the schema, on the host that invites; or NULL */
    /* The agent has the signing key. nigh-fleet has only the key for a dispatcher's orders here. */
    SealKey key;
} Membership;

void membership_clear(Membership *membership);
int membership_read(const json_t *object, Membership *ret, Error *error);
json_t *membership_to_json(const Membership *membership);

/* Derives the key for orders from the signing key. */
SealKey membership_orders_key(const Membership *membership);
/* What nigh-fleet is given: that key, and no owner. */
json_t *membership_for_link(const Membership *membership);
