/* Ended jobs: how many each user has, and dropping the oldest. */
#include "store/cleanups.h"
#include "store/sql.h"

/* Jobs dropped in one call, which keeps a lowered limit from stalling the agent. */
#define PRUNE_SHARE 1000
/* Jobs kept beyond the limit while the oldest waits for its cleanup: a whole batch. */
#define CLEANUP_BACKLOG_MAX 250000

void history_count(Store *store, uid_t uid, JobState state, int64_t jobs, int64_t log_bytes) {
    sql_write(store,
              "INSERT INTO history VALUES (?1, ?2, ?3, ?4)"
              " ON CONFLICT DO UPDATE SET jobs = jobs + ?3, log_bytes = log_bytes + ?4",
              SQL_VALUES(sql_integer(uid), sql_integer(state), sql_integer(jobs), sql_integer(log_bytes)));
}

History store_history(Store *store, uid_t uid) {
    History history = {};
    CLEANUP(sqlite3_resetp)
    sqlite3_stmt *row =
        sql_query(store, "SELECT state, jobs, log_bytes FROM history WHERE ?1 IS NULL OR uid = ?1",
                  SQL_VALUES(sql_optional(uid, EVERY_USER)));
    while (sql_step(store, row) > 0) {
        history.jobs[sqlite3_column_int(row, 0)] += sqlite3_column_int64(row, 1);
        history.log_bytes += sqlite3_column_int64(row, 2);
    }
    return history;
}

static void drop_job(Store *store, const StoredJob *job) {
    sql_write(store, "DELETE FROM jobs WHERE id = ?", SQL_VALUES(sql_id(job->id)));
    origin_collect(store, job->origin);
    history_count(store, job->uid, job->progress.state, -1, -MAX(job->log_bytes, 0));
    if ((int64_t)job->id > store_get_number(store, "pruned_id"))
        store_set_number(store, "pruned_id", (int64_t)job->id);
    if (job->progress.state != JOB_DONE)
        sql_write(store,
                  "INSERT INTO users (uid, pruned_failure) VALUES (?1, ?2)"
                  " ON CONFLICT DO UPDATE SET pruned_failure = max(pruned_failure, ?2)",
                  SQL_VALUES(sql_integer(job->uid), sql_id(job->id)));
}

void store_forget_job(Store *store, JobId id) {
    CLEANUP(stored_job_clear) StoredJob job = {};
    store_begin(store); /* so that a failed read fails the commit */
    if (store_get_job(store, id, &job) >= 0)
        drop_job(store, &job);
}

static void drop_log_only(Store *store, const StoredJob *job) {
    sql_write(store, "UPDATE jobs SET log_bytes = ? WHERE id = ?",
              SQL_VALUES(sql_integer(LOG_REMOVED), sql_id(job->id)));
    history_count(store, job->uid, job->progress.state, 0, -job->log_bytes);
}

void store_resize_log(Store *store, const StoredJob *job, int64_t log_bytes) {
    if (log_bytes <= 0 || log_bytes == job->log_bytes)
        return;
    sql_write(store, "UPDATE jobs SET log_bytes = ? WHERE id = ?",
              SQL_VALUES(sql_integer(log_bytes), sql_id(job->id)));
    history_count(store, job->uid, job->progress.state, 0, log_bytes - MAX(job->log_bytes, 0));
}

#define OLDEST_ENDED "SELECT id FROM jobs WHERE uid = ? AND ended_at IS NOT NULL ORDER BY ended_at LIMIT 1"

static bool oldest_awaits_cleanup(Store *store, uid_t uid) {
    return store_cleanup_is_pending(store,
                                    (JobId)sql_number(store, OLDEST_ENDED, SQL_VALUES(sql_integer(uid))));
}

void store_prune(Store *store, uid_t uid, int64_t jobs_max, int64_t log_bytes_max,
                 void (*drop_log)(JobId id, void *userdata), void *userdata) {
    History history = store_history(store, uid);
    int64_t jobs = 0;
    for (size_t i = 0; i < JOB_STATE_COUNT; i++)
        jobs += history.jobs[i];

    for (int done = 0; store->failure == 0 && (jobs > jobs_max || history.log_bytes > log_bytes_max);
         done++) {
        if (done == PRUNE_SHARE)
            break;
        bool whole = jobs > jobs_max;
        if (whole && jobs <= jobs_max + CLEANUP_BACKLOG_MAX && oldest_awaits_cleanup(store, uid))
            whole = false;
        if (!whole && history.log_bytes <= log_bytes_max)
            break;
        const char *oldest =
            whole ? OLDEST_ENDED
                  : "SELECT id FROM jobs WHERE uid = ? AND log_bytes > 0 ORDER BY ended_at LIMIT 1";
        CLEANUP(stored_job_clear) StoredJob job = {};
        if (store_get_job(store, (JobId)sql_number(store, oldest, SQL_VALUES(sql_integer(uid))), &job) < 0)
            break;
        (whole ? drop_job : drop_log_only)(store, &job);
        jobs -= whole;
        history.log_bytes -= MAX(job.log_bytes, 0);
        drop_log(job.id, userdata);
    }
}

WaitMark store_wait_mark(Store *store, uid_t uid) {
    CLEANUP(sqlite3_resetp)
    sqlite3_stmt *row = sql_query(store, "SELECT waited_through, pruned_failure FROM users WHERE uid = ?",
                                  SQL_VALUES(sql_integer(uid)));
    if (sql_step(store, row) <= 0)
        return (WaitMark){};
    return (WaitMark){(JobId)sqlite3_column_int64(row, 0), (JobId)sqlite3_column_int64(row, 1)};
}

void store_set_waited(Store *store, uid_t uid, JobId through) {
    sql_write(store,
              "INSERT INTO users (uid, waited_through) VALUES (?1, ?2)"
              " ON CONFLICT DO UPDATE SET waited_through = max(waited_through, ?2)",
              SQL_VALUES(sql_integer(uid), sql_id(through)));
}
