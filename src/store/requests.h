/* Counts requests. A request is those jobs of a subject whose windows close at one time; those whose windows
 * are open are one too. Only a job whose window has come `in` is part of it.
 *
 * A request is missed as soon as one of its jobs is late, and is served while all of them are in time. So an
 * open one that was served leaves the totals while a further job runs. The totals outlast the jobs. */
#pragma once

#include "store/store.h"

/* For so many dropped jobs of a user, an open request remembers how they ended. */
#define REQUEST_DROPS_MAX 100000

typedef struct RequestTotals {
    int64_t requests, served;
} RequestTotals;

/* The uid may be EVERY_USER. */
RequestTotals store_request_totals(Store *store, uid_t uid);

/* The rest is for the store's own files. */

/* SQL for the columns `subject` and `own_window` of a job, from its description. The first is a digest, so
 * that no name outlasts its jobs. */
#define SQL_SUBJECT_OF(spec)                                                                                 \
    "digest(coalesce(json_extract(" spec ", '$.for'), ' ' || json_extract(" spec ", '$.for_base64')))"
#define SQL_WINDOW_OF(spec) SQL_SUBJECT_OF(spec) ", iif(json_array_length(" spec ", '$.when'), 1, 0)"
#define SQL_WINDOW_OF_ROW SQL_WINDOW_OF("spec")

typedef struct RequestKey {
    uid_t uid;
    int64_t subject;
    usec_t closed_at; /* 0 while it is open */
} RequestKey;

/* Numbers of needed jobs. */
typedef struct RequestJobs {
    int64_t unfinished, in_time, late;
} RequestJobs;

int64_t request_subject_digest(Store *store, const char *name);

/* Jobs of the subject have come `in`. */
void requests_add(Store *store, RequestKey key, RequestJobs jobs);
/* Jobs leave the open request for the key's. */
void requests_close(Store *store, RequestKey key, RequestJobs jobs);
/* The subject's news, for its jobs that have been dropped. */
void requests_mark_dropped(Store *store, RequestKey key, Proximity proximity);

void requests_note_end(Store *store, JobId id, bool in_time);
/* These two come before the job's row is changed. */
void requests_note_new_window(Store *store, JobId id);
void requests_note_drop(Store *store, JobId id);
