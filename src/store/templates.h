/* Users' templates, and the keys of the jobs that were started from them. */
#pragma once

#include "store/store.h"

typedef struct StoredTemplate {
    uid_t uid;
    const char *name;
    int64_t origin;
    const char *definition; /* as template_read() takes it */
} StoredTemplate;

/* Replaces any of that name. */
void store_put_template(Store *store, const StoredTemplate *template);
void store_drop_template(Store *store, uid_t uid, const char *name);
/* Whether it is older than the record of its owner's groups. */
bool store_template_is_unchecked(Store *store, uid_t uid, const char *name);
/* Drops one that was made for a job, if the job was refused. */
void store_release_origin(Store *store, int64_t origin);
int64_t store_count_templates(Store *store, uid_t uid);
/* The one of that name, or for NULL all of the user's, by name. */
int store_visit_templates(Store *store, uid_t uid, const char *name,
                          void (*visit)(const StoredTemplate *template, void *userdata), void *userdata);

/* A key holds for one template and subject, and never meets a job's --key. */
typedef struct StartKey {
    uid_t uid;
    const char *template, *subject, *key;
} StartKey;

/* 0 if there is none. */
JobId store_find_start(Store *store, const StartKey *key);
void store_key_start(Store *store, const StartKey *key, JobId id);
