/* On a host in a fleet: which change of each shared key is the latest that it knows of. The values are not
 * here. See format/shared_fact.h. */
#pragma once

#include "store/store.h"

typedef struct Stamp {
    uid_t uid;
    const char *subject, *key;
    int64_t stamp;
    const char *author;
    usec_t at;
    usec_t over_at; /* since when the key has had no value, or USEC_NEVER */
    int64_t serial; /* this host sends them in that order; 0 for one that is not its to send */
} Stamp;

typedef void StampVisitor(const Stamp *stamp, void *userdata);

void store_put_stamp(Store *store, const Stamp *stamp);
/* The caller frees the author. For a key that it has none of, that is NULL, and the result is the highest
 * among the user's forgotten stamps. */
int64_t store_get_stamp(Store *store, uid_t uid, const char *subject, const char *key, char **ret_author);
void store_renumber_stamp(Store *store, uid_t uid, const char *subject, const char *key, int64_t serial);
/* Those with the next serials: about so many, since it never parts those that share one. */
int store_visit_stamps(Store *store, int64_t after, int64_t count, StampVisitor *visit, void *userdata);
int64_t store_highest_stamp(Store *store);
int64_t store_highest_serial(Store *store);
/* Those that were over before that time, and have been sent. */
void store_forget_stamps(Store *store, usec_t before, int64_t sent_through);
void store_clear_stamps(Store *store);
