/* What has yet to be announced. A notification waits while its result is not wanted, and is due while its
 * command waits for a turn. It is a delivery from the command's start to its end.
 *
 * A notification with a command outlasts its job, as an orphan: the schema's triggers keep what it takes to
 * run it.
 */
#pragma once

#include "format/ids.h"
#include "store/store.h"

/* The store keeps these numbers. */
typedef enum NotificationType {
    NOTIFICATION_LATE,
    NOTIFICATION_READY,
    NOTIFICATION_END, /* it has no subject, since no context bears on it */
} NotificationType;

typedef struct Notification {
    JobId job;
    NotificationType type;
    uid_t uid;
    const char *subject; /* NULL for a plain job */
} Notification;

/* True the first time, unless the job's window has closed. */
bool store_mark_late(Store *store, JobId id, usec_t at);
/* Does nothing for a job without --notify. */
void store_add_due_notification(Store *store, const Notification *notification);
void store_add_waiting_notification(Store *store, const Notification *notification, bool own_window);

/* Each removes waiting notifications: those that follow the subject, or the job's. The caller frees the
 * results. */
JobIds store_take_subject_notifications(Store *store, uid_t uid, const char *subject);
bool store_take_job_notification(Store *store, JobId id, uid_t *ret_uid, char **ret_subject);

void store_drop_subject_notifications(Store *store, uid_t uid, const char *subject);
/* All but that of its end. */
void store_drop_job_notifications(Store *store, JobId id);

/* The latest jobs with a waiting notification, by rising id. Those with a window of their own are preferred.
 */
JobIds store_waiting_notifications(Store *store, int64_t count_max);
/* The lowest uid from this one on that has a due notification, or EVERY_USER. */
uid_t store_next_notification_user(Store *store, uid_t from);
/* Makes a delivery of the user's first due notification, if there is one. Its subject is left out. Those
 * whose commands would write to the same log take turns. */
bool store_take_due_notification(Store *store, uid_t uid, Notification *ret);
void store_end_notify_command(Store *store, const Notification *notification);
int store_visit_notify_commands(Store *store, void (*visit)(const Notification *notification, void *userdata),
                                void *userdata);

/* As store_get_job(). Of a job that has left an orphan it gives the owner, origin, spec and outcome. */
int store_get_job_or_orphan(Store *store, JobId id, StoredJob *ret);
int64_t store_count_orphan_notifications(Store *store, uid_t uid);
