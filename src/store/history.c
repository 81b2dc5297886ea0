/* Ended jobs: how many each user has, and dropping the oldest. */
#include "store/arrays.h"
#include "store/cleanups.h"
#include "store/requests.h"
#include "store/services.h"
#include "store/sql.h"
#include "store/workflows.h"

/* Jobs dropped in one call, which keeps a lowered limit from stalling the agent. */
#define PRUNE_SHARE 500
/* Jobs that never started go first while they are more than this part of the limit. So in a history that is
 * full, one that has just been cancelled can still be shown and waited for. */
#define UNSTARTED_PART 1000

void history_count(Store *store, const StoredJob *job, int64_t jobs, int64_t log_bytes) {
    int64_t fleets = id_is_fleets(job->id) ? jobs : 0;
    sql_write(store,
              "INSERT INTO history VALUES (?1, ?2, ?3, ?4, ?5)"
              " ON CONFLICT (uid, state) DO UPDATE SET jobs = jobs + ?3, log_bytes = log_bytes + ?4,"
              " fleets_jobs = fleets_jobs + ?5",
              SQL_VALUES(sql_integer(job->uid), sql_integer(job->progress.state), sql_integer(jobs - fleets),
                         sql_integer(log_bytes), sql_integer(fleets)));
}

History store_history(Store *store, uid_t uid) {
    History history = {};
    CLEANUP(sqlite3_resetp)
    sqlite3_stmt *row = sql_query(
        store, "SELECT state, jobs, log_bytes, fleets_jobs FROM history WHERE ?1 IS NULL OR uid = ?1",
        SQL_VALUES(sql_optional(uid, EVERY_USER)));
    while (sql_step(store, row) > 0) {
        history.jobs[sqlite3_column_int(row, 0)] += sqlite3_column_int64(row, 1);
        history.log_bytes += sqlite3_column_int64(row, 2);
        history.fleets_jobs += sqlite3_column_int64(row, 3);
    }
    return history;
}

static void drop_job(Store *store, const StoredJob *job) {
    if (job->closed_at == 0)
        requests_note_drop(store, job->id);
    sql_write(store, "DELETE FROM jobs WHERE id = ?", SQL_VALUES(sql_id(job->id)));
    sql_write(
        store,
        "DELETE FROM copies WHERE job = ?1 AND NOT EXISTS (SELECT 1 FROM orphan_notices WHERE job = ?1)",
        SQL_VALUES(sql_id(job->id)));
    arrays_note_drop(store, job);
    origin_collect(store, job->origin);
    store_need_wipe(store, WIPE_SOON);
    history_count(store, job, -1, -MAX(job->log_bytes, 0));
    if (id_is_fleets(job->id))
        return;
    if ((int64_t)job->id > store_get_number(store, "pruned_id"))
        store_set_number(store, "pruned_id", (int64_t)job->id);
    if (job->progress.state != JOB_DONE && !stored_job_is_service(job))
        sql_write(store,
                  "INSERT INTO users (uid, pruned_failure) VALUES (?1, ?2)"
                  " ON CONFLICT (uid) DO UPDATE SET pruned_failure = max(pruned_failure, ?2)",
                  SQL_VALUES(sql_integer(job->uid), sql_id(job->id)));
}

void store_forget_job(Store *store, JobId id) {
    CLEANUP(stored_job_clear) StoredJob job = {};
    store_begin(store); /* so that a failed read fails the commit */
    if (store_get_job(store, id, &job) < 0)
        return;
    drop_job(store, &job);
    sql_write(store, "DELETE FROM timelines WHERE job = ?", SQL_VALUES(sql_id(id)));
    store_forget_step(store, id);
}

static void drop_log_only(Store *store, const StoredJob *job) {
    sql_write(store, "UPDATE jobs SET log_bytes = ? WHERE id = ?",
              SQL_VALUES(sql_integer(LOG_REMOVED), sql_id(job->id)));
    history_count(store, job, 0, -job->log_bytes);
}

void store_resize_log(Store *store, const StoredJob *job, int64_t log_bytes) {
    if (log_bytes <= 0 || log_bytes == job->log_bytes)
        return;
    sql_write(store, "UPDATE jobs SET log_bytes = ? WHERE id = ?",
              SQL_VALUES(sql_integer(log_bytes), sql_id(job->id)));
    history_count(store, job, 0, log_bytes - MAX(job->log_bytes, 0));
}

#define ENDED_OF_USER "SELECT id FROM jobs WHERE uid = ? AND ended_at IS NOT NULL"
#define UNSTARTED_OF_USER ENDED_OF_USER " AND attempt = 0"

static JobId next_to_drop(Store *store, uid_t uid, int64_t jobs_max) {
    bool unstarted = sql_number(store, UNSTARTED_OF_USER " LIMIT 1 OFFSET ?",
                                SQL_VALUES(sql_integer(uid), sql_integer(jobs_max / UNSTARTED_PART)));
    return (JobId)sql_number(store,
                             unstarted ? UNSTARTED_OF_USER " ORDER BY ended_at LIMIT 1"
                                       : ENDED_OF_USER " ORDER BY ended_at LIMIT 1",
                             SQL_VALUES(sql_integer(uid)));
}

static JobId oldest_log(Store *store, uid_t uid) {
    return (JobId)sql_number(store,
                             "SELECT id FROM jobs WHERE uid = ? AND log_bytes > 0 ORDER BY ended_at LIMIT 1",
                             SQL_VALUES(sql_integer(uid)));
}

bool store_prune(Store *store, uid_t uid, int64_t jobs_max, int64_t log_bytes_max,
                 void (*drop_log)(JobId id, void *userdata), void *userdata) {
    History history = store_history(store, uid);
    int64_t jobs = history.fleets_jobs;
    for (size_t i = 0; i < JOB_STATE_COUNT; i++)
        jobs += history.jobs[i];

    int done = 0;
    for (; store->failure == 0 && done < PRUNE_SHARE; done++) {
        JobId whole = jobs > jobs_max ? next_to_drop(store, uid, jobs_max) : 0;
        if (whole && store_cleanup_is_pending(store, whole))
            whole = 0;
        if (!whole && history.log_bytes <= log_bytes_max)
            break;
        CLEANUP(stored_job_clear) StoredJob job = {};
        if (store_get_job(store, whole ?: oldest_log(store, uid), &job) < 0)
            break;
        (whole ? drop_job : drop_log_only)(store, &job);
        jobs -= whole > 0;
        history.log_bytes -= MAX(job.log_bytes, 0);
        drop_log(job.id, userdata);
    }
    return done == PRUNE_SHARE;
}

WaitMark store_wait_mark(Store *store, uid_t uid) {
    CLEANUP(sqlite3_resetp)
    sqlite3_stmt *row = sql_query(
        store, "SELECT max(waited_through), max(pruned_failure) FROM users WHERE ?1 IS NULL OR uid = ?1",
        SQL_VALUES(sql_optional(uid, EVERY_USER)));
    if (sql_step(store, row) <= 0)
        return (WaitMark){};
    return (WaitMark){(JobId)sqlite3_column_int64(row, 0), (JobId)sqlite3_column_int64(row, 1)};
}

void store_set_waited(Store *store, uid_t uid, JobId through) {
    sql_write(store,
              "INSERT INTO users (uid, waited_through) VALUES (?1, ?2)"
              " ON CONFLICT (uid) DO UPDATE SET waited_through = max(waited_through, ?2)",
              SQL_VALUES(sql_integer(uid), sql_id(through)));
}
