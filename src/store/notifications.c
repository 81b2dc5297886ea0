#include "store/notifications.h"

#include "store/sql.h"
#include "store/wipe.h"

#define NOTIFICATION_VALUES(notification)                                                                    \
    sql_id((notification)->job), sql_integer((notification)->type), sql_integer((notification)->uid),        \
        sql_bytes((notification)->subject)

bool store_mark_late(Store *store, JobId id, usec_t at) {
    sql_write(store, "UPDATE jobs SET late_at = ? WHERE id = ? AND late_at IS NULL AND closed_at IS NULL",
              SQL_VALUES(sql_integer(at), sql_id(id)));
    return store->failure == 0 && sqlite3_changes(store->db) > 0;
}

/* Drops what was kept for an orphan, if the job has no notification or delivery left. */
static void collect_orphan(Store *store, JobId id) {
    const SqlValue *job = SQL_VALUES(sql_id(id));
    int64_t origin = sql_number(store,
                                "SELECT origin FROM orphan_notices WHERE job = ?1"
                                " AND NOT EXISTS (SELECT 1 FROM notices WHERE job = ?1)"
                                " AND NOT EXISTS (SELECT 1 FROM deliveries WHERE job = ?1)",
                                job);
    if (origin == 0)
        return;
    sql_write(store, "DELETE FROM orphan_notices WHERE job = ?", job);
    origin_collect(store, origin);
    store_need_wipe(store,
                    sql_number(store, "SELECT 1 FROM orphan_notices LIMIT 1", NULL) ? WIPE_SOON : WIPE_NOW);
}

/* While the job's cleanup may write to its log, `due` is 2, and the command waits. */
void store_add_due_notification(Store *store, const Notification *notification) {
    sql_write(store,
              "REPLACE INTO notices SELECT id, ?2, ?3, ?4, 0,"
              " 1 + EXISTS (SELECT 1 FROM cleanups WHERE job = ?1 AND state < 2) FROM jobs"
              " WHERE id = ?1 AND json_extract(spec, '$.notify', '$.notify_base64') != '[null,null]'"
              " UNION ALL SELECT job, ?2, ?3, ?4, 0, 1 FROM orphan_notices WHERE job = ?1",
              SQL_VALUES(NOTIFICATION_VALUES(notification)));
}

void store_add_waiting_notification(Store *store, const Notification *notification, bool own_window) {
    sql_write(store, "REPLACE INTO notices SELECT id, ?2, ?3, ?4, ?5, 0 FROM jobs WHERE id = ?1",
              SQL_VALUES(NOTIFICATION_VALUES(notification), sql_integer(own_window)));
}

static JobIds query_ids(Store *store, const char *sql, const SqlValue *values) {
    JobIds ids = {};
    CLEANUP(sqlite3_resetp) sqlite3_stmt *row = sql_query(store, sql, values);
    while (sql_step(store, row) > 0)
        job_ids_push(&ids, (JobId)sqlite3_column_int64(row, 0));
    return ids;
}

#define FOLLOWING_SUBJECT " FROM notices WHERE uid = ? AND subject = ? AND own = 0 AND due = 0"

JobIds store_take_subject_notifications(Store *store, uid_t uid, const char *subject) {
    const SqlValue *values = SQL_VALUES(sql_integer(uid), sql_bytes(subject));
    JobIds ids = query_ids(store, "SELECT job" FOLLOWING_SUBJECT " ORDER BY job", values);
    sql_write(store, "DELETE" FOLLOWING_SUBJECT, values);
    return ids;
}

#define WAITING_FOR_JOB " FROM notices WHERE job = ? AND due = 0"

bool store_take_job_notification(Store *store, JobId id, uid_t *ret_uid, char **ret_subject) {
    const SqlValue *values = SQL_VALUES(sql_id(id));
    CLEANUP(sqlite3_resetp)
    sqlite3_stmt *row = sql_query(store, "SELECT uid, subject" WAITING_FOR_JOB, values);
    if (sql_step(store, row) <= 0)
        return false;
    *ret_uid = (uid_t)sqlite3_column_int64(row, 0);
    *ret_subject = string_copy(sql_column_text(row, 1));
    sqlite3_reset(row);
    sql_write(store, "DELETE" WAITING_FOR_JOB, values);
    return true;
}

void store_drop_subject_notifications(Store *store, uid_t uid, const char *subject) {
    const SqlValue *values = SQL_VALUES(sql_integer(uid), sql_bytes(subject));
    CLEANUP(job_ids_clear)
    JobIds orphans = query_ids(store,
                               "SELECT job FROM notices AS n WHERE uid = ? AND subject = ?"
                               " AND EXISTS (SELECT 1 FROM orphan_notices WHERE job = n.job)",
                               values);
    sql_write(store, "DELETE FROM notices WHERE uid = ? AND subject = ?", values);
    for (size_t i = 0; i < orphans.count; i++)
        collect_orphan(store, orphans.items[i]);
}

void store_drop_job_notifications(Store *store, JobId id) {
    sql_write(store, "DELETE FROM notices WHERE job = ? AND type != ?",
              SQL_VALUES(sql_id(id), sql_integer(NOTIFICATION_END)));
    collect_orphan(store, id);
}

JobIds store_waiting_notifications(Store *store, int64_t count_max) {
    return query_ids(
        store,
        "SELECT job FROM (SELECT job FROM notices WHERE due = 0 ORDER BY own DESC, job DESC LIMIT ?)"
        " ORDER BY job",
        SQL_VALUES(sql_integer(count_max)));
}

uid_t store_next_notification_user(Store *store, uid_t from) {
    return sql_user(store, "SELECT uid FROM notices WHERE due = 1 AND uid >= ? ORDER BY uid LIMIT 1",
                    SQL_VALUES(sql_integer(from)));
}

bool store_take_due_notification(Store *store, uid_t uid, Notification *ret) {
    CLEANUP(sqlite3_resetp)
    sqlite3_stmt *row = sql_query(store,
                                  "SELECT job, type FROM notices AS n WHERE due = 1 AND uid = ?"
                                  " AND NOT EXISTS (SELECT 1 FROM deliveries WHERE job = n.job AND type > 0) "
                                  "ORDER BY job, type LIMIT 1",
                                  SQL_VALUES(sql_integer(uid)));
    if (sql_step(store, row) <= 0)
        return false;
    *ret = (Notification){(JobId)sqlite3_column_int64(row, 0), (NotificationType)sqlite3_column_int(row, 1),
                          uid};
    sqlite3_reset(row);
    sql_write(store, "REPLACE INTO deliveries VALUES (?, ?, ?)",
              SQL_VALUES(sql_id(ret->job), sql_integer(ret->type), sql_integer(uid)));
    sql_write(store, "DELETE FROM notices WHERE job = ? AND type = ?",
              SQL_VALUES(sql_id(ret->job), sql_integer(ret->type)));
    return store->failure == 0;
}

void store_end_notify_command(Store *store, const Notification *notification) {
    sql_write(store, "DELETE FROM deliveries WHERE job = ? AND type = ?",
              SQL_VALUES(sql_id(notification->job), sql_integer(notification->type)));
    collect_orphan(store, notification->job);
}

int store_visit_notify_commands(Store *store, void (*visit)(const Notification *notification, void *userdata),
                                void *userdata) {
    CLEANUP(sqlite3_resetp)
    sqlite3_stmt *row = sql_query(store, "SELECT job, type, uid FROM deliveries", NULL);
    int r;
    while ((r = sql_step(store, row)) > 0)
        visit(&(Notification){(JobId)sqlite3_column_int64(row, 0),
                              (NotificationType)sqlite3_column_int(row, 1),
                              (uid_t)sqlite3_column_int64(row, 2)},
              userdata);
    return r;
}

int store_get_job_or_orphan(Store *store, JobId id, StoredJob *ret) {
    int r = store_get_job(store, id, ret);
    if (r != -ENOENT)
        return r;
    CLEANUP(sqlite3_resetp)
    sqlite3_stmt *row = sql_query(
        store,
        "SELECT uid, origin, spec, submitted_at, proximity, state, attempt, coalesce(exit_code, ?2),"
        " coalesce(signal, ?2), reason FROM orphan_notices WHERE job = ?1",
        SQL_VALUES(sql_id(id), sql_integer(NO_STATUS)));
    if ((r = sql_step(store, row)) <= 0)
        return r ?: -ENOENT;
    *ret = (StoredJob){.id = id,
                       .uid = (uid_t)sqlite3_column_int64(row, 0),
                       .origin = sqlite3_column_int64(row, 1),
                       .spec = string_copy(sql_column_text(row, 2)),
                       .submitted_at = sqlite3_column_int64(row, 3),
                       .exit_code = sqlite3_column_int(row, 7),
                       .signal = sqlite3_column_int(row, 8),
                       .reason = string_copy(sql_column_text(row, 9)),
                       .progress = {.state = (JobState)sqlite3_column_int(row, 5),
                                    .attempt = (uint32_t)sqlite3_column_int64(row, 6),
                                    .why = WHY_EXITED,
                                    .proximity = (Proximity)sqlite3_column_int(row, 4)}};
    return 0;
}

int64_t store_count_orphan_notifications(Store *store, uid_t uid) {
    return sql_number(store, "SELECT count(*) FROM orphan_notices WHERE uid = ?",
                      SQL_VALUES(sql_integer(uid)));
}
