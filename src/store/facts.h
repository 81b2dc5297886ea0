/* Subjects' context, and its recent changes. */
#pragma once

#include "store/store.h"

#define CHANGES_PER_SUBJECT_MAX 1000
#define CHANGES_PER_USER_MAX 1000000

typedef struct StoredFact {
    uid_t uid;
    const char *subject, *key;
    const char *value;     /* NULL for one that was removed or has expired */
    usec_t at, expires_at; /* on the wall clock */
    usec_t observed_at;    /* of a change that is added, whose `at` is when it took effect */
} StoredFact;

typedef void FactVisitor(const StoredFact *fact, void *userdata);

void store_put_fact(Store *store, const StoredFact *fact);
int store_visit_facts(Store *store, FactVisitor *visit, void *userdata);

void store_add_change(Store *store, const StoredFact *fact);
/* When the latest change of that key in the history was observed, or 0. */
usec_t store_last_observed(Store *store, uid_t uid, const char *subject, const char *key);
/* Oldest first. */
int store_visit_changes(Store *store, uid_t uid, const char *subject, FactVisitor *visit, void *userdata);
/* Of all the user's subjects, for NULL. */
void store_erase_changes(Store *store, uid_t uid, const char *subject);
/* Drops those from before that time, and returns the time of the oldest that is left, or 0. */
usec_t store_expire_changes(Store *store, usec_t before);
