/* Users' triggers, and what they have fired for. That is kept here alone, so that it stands or falls with the
 * job in one commit. */
#pragma once

#include "store/store.h"

typedef struct TriggerKey {
    uid_t uid;
    const char *name;
} TriggerKey;

typedef struct StoredTrigger {
    TriggerKey key;
    const char *definition; /* the request that added it */
    int64_t jobs;
    JobId last_job;
    usec_t fired_at;     /* on the wall clock; 0 until then */
    const char *problem; /* why its last try made no job, or NULL */
} StoredTrigger;

void store_add_trigger(Store *store, TriggerKey key, const char *template, const char *definition);
void store_drop_trigger(Store *store, TriggerKey key);
int64_t store_count_triggers(Store *store, uid_t uid);
/* The name of one that uses the template, or NULL. The caller frees it. */
char *store_trigger_of(Store *store, uid_t uid, const char *template);
/* By name. It takes EVERY_USER. */
int store_visit_triggers(Store *store, uid_t uid, void (*visit)(const StoredTrigger *trigger, void *userdata),
                         void *userdata);

/* With a job, or else with a problem. */
void store_note_firing(Store *store, TriggerKey key, usec_t at, JobId job, const char *problem);

/* An occurrence that has been dealt with, and need not be remembered after `until`. */
bool store_has_occurrence(Store *store, TriggerKey key, const char *occurrence);
/* 0 if it has none of that name. */
usec_t store_occurrence_until(Store *store, TriggerKey key, const char *occurrence);
void store_put_occurrence(Store *store, TriggerKey key, const char *occurrence, usec_t until);
void store_drop_occurrences(Store *store, TriggerKey key, usec_t through);
