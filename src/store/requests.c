/* A row of `requests` counts the request's needed jobs that are kept. Of the dropped ones it has the worst
 * verdict: in `dropped` for those that were needed, and in `dropped_unseen` for those that yet may be.
 * Triggers keep the totals, and remove a row that says nothing. */
#include "store/requests.h"

#include "format/json.h"
#include "store/sql.h"

#define OPEN_REQUEST "uid = ?1 AND subject = ?2 AND closed_at = 0"
#define ON_CONFLICT " ON CONFLICT (uid, subject, closed_at) DO UPDATE SET "

/* As the store's triggers know them. 0 is none. */
enum {
    VERDICT_IN_TIME = 1,
    VERDICT_LATE = 2,
};

RequestTotals store_request_totals(Store *store, uid_t uid) {
    CLEANUP(sqlite3_resetp)
    sqlite3_stmt *row = sql_query(
        store, "SELECT sum(served + missed), sum(served) FROM request_totals WHERE ?1 IS NULL OR uid = ?1",
        SQL_VALUES(sql_optional(uid, EVERY_USER)));
    if (sql_step(store, row) <= 0)
        return (RequestTotals){};
    return (RequestTotals){sqlite3_column_int64(row, 0), sqlite3_column_int64(row, 1)};
}

int64_t request_subject_digest(Store *store, const char *name) {
    json_auto_t *spec = must(json_object());
    json_put_bytes(spec, "for", name);
    CLEANUP(freep) char *line = json_print(spec);
    return sql_number(store, "SELECT " SQL_SUBJECT_OF("?1"), SQL_VALUES(sql_text(line)));
}

void requests_add(Store *store, RequestKey key, RequestJobs jobs) {
    if (jobs.unfinished == 0 && jobs.in_time == 0 && jobs.late == 0)
        return;
    sql_write(store,
              "INSERT INTO requests (uid, subject, closed_at, unfinished, in_time, late)"
              " VALUES (?1, ?2, ?3, ?4, ?5, ?6)" ON_CONFLICT
              "unfinished = unfinished + ?4, in_time = in_time + ?5, late = late + ?6",
              SQL_VALUES(sql_integer(key.uid), sql_integer(key.subject), sql_integer(key.closed_at),
                         sql_integer(jobs.unfinished), sql_integer(jobs.in_time), sql_integer(jobs.late)));
}

/* Nothing can change those any more, and the totals have them. But a closing that is in the backlog has
 * only some of its jobs here. */
static void forget_settled(Store *store, usec_t before) {
    sql_write(store,
              "DELETE FROM requests WHERE closed_at > 0 AND unfinished = 0 AND closed_at < ?"
              " AND NOT EXISTS (SELECT 1 FROM backlog)",
              SQL_VALUES(sql_integer(before)));
}

void requests_close(Store *store, RequestKey key, RequestJobs jobs) {
    forget_settled(store, key.closed_at);
    requests_add(store, key, jobs);
    requests_add(store, (RequestKey){key.uid, key.subject},
                 (RequestJobs){-jobs.unfinished, -jobs.in_time, -jobs.late});
}

void requests_mark_dropped(Store *store, RequestKey key, Proximity proximity) {
    const SqlValue *open = SQL_VALUES(sql_integer(key.uid), sql_integer(key.subject));
    if (proximity == PROXIMITY_IN) {
        sql_write(store,
                  "UPDATE requests SET dropped = dropped_unseen WHERE " OPEN_REQUEST
                  " AND dropped_unseen > dropped",
                  open);
        return;
    }
    sql_write(store,
              "INSERT INTO requests (uid, subject, closed_at, dropped) SELECT uid, subject, ?3, dropped"
              " FROM requests WHERE " OPEN_REQUEST " AND dropped > 0" ON_CONFLICT
              "dropped = excluded.dropped",
              SQL_VALUES(open[0], open[1], sql_integer(key.closed_at)));
    sql_write(store, "UPDATE requests SET dropped = 0, dropped_unseen = 0 WHERE " OPEN_REQUEST, open);
}

void requests_note_end(Store *store, JobId id, bool in_time) {
    sql_write(store,
              "UPDATE requests SET unfinished = unfinished - 1, in_time = in_time + ?2, late = late + 1 - ?2"
              " WHERE (uid, subject, closed_at) ="
              " (SELECT uid, subject, coalesce(closed_at, 0) FROM jobs WHERE id = ?1)",
              SQL_VALUES(sql_id(id), sql_integer(in_time)));
}

/* One statement that reads nothing first, so that the redo log can repeat it. */
void requests_note_new_window(Store *store, JobId id) {
    sql_write(store,
              "UPDATE requests SET unfinished = unfinished - 1 WHERE (uid, subject, closed_at) ="
              " (SELECT uid, subject, coalesce(closed_at, 0) FROM jobs WHERE id = ? AND in_at IS NOT NULL)",
              SQL_VALUES(sql_id(id)));
}

/* A subject may never close. Its request then stays in the totals as it stands. */
static void forget_oldest_drops(Store *store, uid_t uid, int64_t through) {
    const SqlValue *values = SQL_VALUES(sql_integer(uid), sql_integer(through));
    sql_write(store,
              "DELETE FROM requests WHERE uid = ? AND last_drop <= ? AND unfinished + in_time + late = 0",
              values);
    sql_write(store, "UPDATE requests SET last_drop = NULL WHERE uid = ? AND last_drop <= ?", values);
}

void requests_note_drop(Store *store, JobId id) {
    /* Conditions are not followed for a job that has gone. */
    CLEANUP(sqlite3_resetp)
    sqlite3_stmt *row =
        sql_query(store,
                  "SELECT uid, subject, state, in_at IS NOT NULL, (SELECT max(last_drop) FROM requests"
                  "  WHERE uid = jobs.uid AND last_drop IS NOT NULL) FROM jobs WHERE id = ?"
                  " AND subject IS NOT NULL AND closed_at IS NULL AND (in_at IS NOT NULL OR NOT own_window)",
                  SQL_VALUES(sql_id(id)));
    if (sql_step(store, row) <= 0)
        return;
    uid_t uid = (uid_t)sqlite3_column_int64(row, 0);
    int verdict = sqlite3_column_int(row, 2) == JOB_DONE ? VERDICT_IN_TIME : VERDICT_LATE;
    bool needed = sqlite3_column_int(row, 3);
    int64_t subject = sqlite3_column_int64(row, 1), drop = sqlite3_column_int64(row, 4) + 1;
    sql_write(store,
              "INSERT INTO requests (uid, subject, closed_at, dropped, dropped_unseen, last_drop)"
              " VALUES (?1, ?2, 0, ?3, ?4, ?5)" ON_CONFLICT
              "dropped = max(dropped, ?3), dropped_unseen = max(dropped_unseen, ?4), last_drop = ?5,"
              " in_time = in_time - (?3 = 1), late = late - (?3 = 2)",
              SQL_VALUES(sql_integer(uid), sql_integer(subject), sql_integer(needed ? verdict : 0),
                         sql_integer(needed ? 0 : verdict), sql_integer(drop)));
    if (drop > REQUEST_DROPS_MAX)
        forget_oldest_drops(store, uid, drop - REQUEST_DROPS_MAX);
}
