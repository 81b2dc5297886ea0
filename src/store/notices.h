/* What has yet to be announced. A notice waits while its result is not wanted, and is due while its command
 * waits for a turn. It is a delivery from the command's start to its end.
 *
 * A notice with a command outlasts its job, as an orphan: the schema's triggers keep what it takes to run it.
 */
#pragma once

#include "format/ids.h"
#include "store/store.h"

/* The store keeps these numbers. */
typedef enum NoticeType {
    NOTICE_LATE,
    NOTICE_READY,
} NoticeType;

typedef struct Notice {
    JobId job;
    NoticeType type;
    uid_t uid;
    const char *subject; /* NULL for a plain job */
} Notice;

/* True the first time, unless the job's window has closed. */
bool store_mark_late(Store *store, JobId id, usec_t at);
/* Does nothing for a job without --notify. */
void store_add_due_notice(Store *store, const Notice *notice);
void store_add_waiting_notice(Store *store, const Notice *notice, bool own_window);

/* Each removes waiting notices: those that follow the subject, or the job's. The caller frees the results. */
JobIds store_take_subject_notices(Store *store, uid_t uid, const char *subject);
bool store_take_job_notice(Store *store, JobId id, uid_t *ret_uid, char **ret_subject);

void store_drop_subject_notices(Store *store, uid_t uid, const char *subject);
void store_drop_job_notices(Store *store, JobId id);

/* The latest jobs with a waiting notice, by rising id. Those with a window of their own are preferred. */
JobIds store_waiting_notices(Store *store, int64_t count_max);
/* The lowest uid from this one on that has a due notice, or EVERY_USER. */
uid_t store_next_notice_user(Store *store, uid_t from);
/* Makes a delivery of the user's first due notice, if there is one. Its subject is left out. */
bool store_take_due_notice(Store *store, uid_t uid, Notice *ret);
void store_end_delivery(Store *store, const Notice *notice);
int store_visit_deliveries(Store *store, void (*visit)(const Notice *notice, void *userdata), void *userdata);

/* As store_get_job(). Of a job that has left an orphan it gives the owner, origin, spec and state. */
int store_get_job_or_orphan(Store *store, JobId id, StoredJob *ret);
int64_t store_count_orphan_notices(Store *store, uid_t uid);
