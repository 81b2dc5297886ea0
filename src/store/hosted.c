#include "store/hosted.h"

#include "format/membership.h"
#include "store/sql.h"

void store_add_hosted_job(Store *store, const StoredJob *job, const char *seal) {
    CLEANUP(stored_job_clear) StoredJob earlier = {};
    store_begin(store); /* so that a failed read fails the commit */
    bool replaces = store_get_job(store, job->id, &earlier) >= 0;
    if (replaces) {
        sql_write(store, "DELETE FROM jobs WHERE id = ?", SQL_VALUES(sql_id(job->id)));
        history_count(store, &earlier, -1, -MAX(earlier.log_bytes, 0));
    }
    sql_write(store,
              "INSERT INTO jobs (id, uid, origin, submitted_at, state, proximity, spec, charge, seal)"
              " VALUES (?, ?, ?, ?, 0, ?, ?, ?, ?)",
              SQL_VALUES(sql_id(job->id), sql_integer(job->uid), sql_integer(job->origin),
                         sql_integer(job->submitted_at), sql_integer(job->progress.proximity),
                         sql_text(job->spec), sql_integer(job->charge), sql_text(seal)));
    if (job->progress.attempt > 0 || job->progress.state != JOB_QUEUED)
        store_update_job(store, job);
    if (replaces)
        origin_collect(store, earlier.origin);
}

bool store_has_hosted_job(Store *store, JobId id, uid_t uid) {
    return sql_number(store, "SELECT 1 FROM jobs WHERE id = ? AND uid = ? AND seal IS NOT NULL",
                      SQL_VALUES(sql_id(id), sql_integer(uid))) > 0;
}

void store_disown_hosted_jobs(Store *store) {
    sql_write(store, "UPDATE jobs SET seal = NULL WHERE id >= ?", SQL_VALUES(sql_id(FLEET_FIRST_ID)));
    sql_write(store, "DELETE FROM cleanup_reports", NULL);
}

int64_t store_hosted_attempt(Store *store, JobId id, const char *seal) {
    return sql_number(store, "SELECT attempt FROM jobs WHERE id = ? AND seal = ?",
                      SQL_VALUES(sql_id(id), sql_text(seal)));
}

void store_unmake_attempt(Store *store, JobId id, uint32_t attempt) {
    sql_write(store, "UPDATE jobs SET attempt = ? WHERE id = ?",
              SQL_VALUES(sql_integer(attempt - 1), sql_id(id)));
}

void store_put_attempt_note(Store *store, JobId job, int64_t n, const char *note) {
    sql_write(store, "REPLACE INTO fleet_attempts VALUES (?, ?, ?)",
              SQL_VALUES(sql_id(job), sql_integer(n), sql_text(note)));
}

void store_drop_attempt_note(Store *store, JobId job, int64_t n) {
    sql_write(store, "DELETE FROM fleet_attempts WHERE job = ? AND n = ?",
              SQL_VALUES(sql_id(job), sql_integer(n)));
}

int store_visit_attempt_notes(Store *store,
                              void (*visit)(JobId job, int64_t n, const char *note, void *userdata),
                              void *userdata) {
    CLEANUP(sqlite3_resetp)
    sqlite3_stmt *row = sql_query(store, "SELECT job, n, state FROM fleet_attempts", NULL);
    int r;
    while ((r = sql_step(store, row)) > 0)
        visit((JobId)sqlite3_column_int64(row, 0), sqlite3_column_int64(row, 1), sql_column_text(row, 2),
              userdata);
    return r;
}
