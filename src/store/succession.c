#include "store/succession.h"

#include "format/spec.h"
#include "store/backlog.h"
#include "store/sql.h"

#define PROGRESS                                                                                             \
    "attempt, failures, why, stop, seated, since, run_usec, frozen_usec, earlier_run_usec, started_at, "     \
    "pool, price, indices"
#define HAS_STARTED_SINCE "jobs.state < 3 AND same.id = jobs.id AND same.attempt > coalesce(jobs.attempt, 0)"

void succession_clear(Succession *succession) {
    job_ids_clear(&succession->shared);
}

static bool run(Store *store, const char *script) {
    return sqlite3_exec(store->db, script, NULL, NULL, NULL) == SQLITE_OK;
}

/* Not through pragma_quick_check(), whose 1 SQLite 3.46 takes for a table's name. */
static bool replaced_is_sound(Store *store) {
    CLEANUP(sqlite3_resetp) sqlite3_stmt *check = sql_query(store, "PRAGMA replaced.quick_check(1)", NULL);
    return sql_step(store, check) > 0 && streq(sql_column_text(check, 0), "ok");
}

/* Fills two temporary tables, or leaves them empty. A job's id alone would not tell it from another store's.
 */
static bool read_replaced(Store *store, const char *state_dir) {
    CLEANUP(freep) char *path = string_format("%s/" STORE_FILE, state_dir);
    run(store, "CREATE TEMP TABLE same (id INTEGER PRIMARY KEY, state, " PROGRESS ");"
               "CREATE TEMP TABLE latest (key, value)");
    if (access(path, F_OK) < 0)
        return false;
    sqlite3_db_config(store->db, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1, NULL);
    sqlite3_busy_timeout(store->db, STORE_PATIENCE_USEC / USEC_PER_MSEC);
    sql_number(store, "ATTACH ? AS replaced", SQL_VALUES(sql_text(path)));
    bool read =
        replaced_is_sound(store) &&
        run(store,
            "INSERT INTO same SELECT id, state, " PROGRESS " FROM replaced.jobs"
            "  WHERE (id, uid, submitted_at) IN (SELECT id, uid, submitted_at FROM main.jobs);"
            "INSERT INTO latest SELECT key, value FROM replaced.numbers"
            "  UNION ALL SELECT 'pruned_id', coalesce(max(id), 0) FROM replaced.jobs WHERE " SQL_IS_LOCAL);
    run(store, "DETACH replaced");
    sqlite3_db_config(store->db, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 0, NULL);
    return read;
}

static int64_t latest(Store *store, const char *key) {
    return sql_number(store, "SELECT max(value) FROM latest WHERE key = ?", SQL_VALUES(sql_text(key)));
}

static void keep_ids(Store *store, int state_fd, bool read) {
    int64_t ceiling = (int64_t)ids_read_ceiling(state_fd), last = latest(store, "pruned_id");
    if (!read || ceiling > latest(store, "id_ceiling"))
        last = MAX(last, ceiling - 1);
    /* Then the store that went on from the backup is elsewhere, and may have got as far as its own ceiling.
     */
    if (last < (int64_t)store->next_id - 1)
        last = MAX((int64_t)store->next_id, store_get_number(store, "id_ceiling")) - 1;
    store_set_number(store, "pruned_id", last);
    store_set_number(store, "id_ceiling", ceiling);
    store->id_ceiling = store->next_id; /* so that the commit leaves that as it is */
    store_set_number(store, "last_workflow",
                     MAX(store_get_number(store, "last_workflow"), latest(store, "last_workflow")));
}

/* The agent then finds them started, and so takes them over from the keeper or calls them lost. */
static int64_t keep_starts(Store *store) {
    int64_t begun = sql_number(
        store,
        "SELECT count(*) FROM jobs, same WHERE jobs.state = 0 AND same.state > 0 AND " HAS_STARTED_SINCE,
        NULL);
    sql_write(store,
              "UPDATE jobs SET (state, " PROGRESS ") = (SELECT iif(state < 3, state, 1), " PROGRESS
              " FROM same WHERE id = jobs.id)"
              " WHERE EXISTS (SELECT 1 FROM same WHERE " HAS_STARTED_SINCE ")",
              NULL);
    sql_write(
        store,
        "UPDATE jobs SET failures = ? WHERE state IN (1, 2) AND id IN (SELECT id FROM same WHERE state = 3)",
        SQL_VALUES(sql_integer(SPEC_RETRIES_MAX)));
    /* An attempt that its own keeper does not hold would pass for one that has never run. */
    store_set_number(store, "keeper", 0);
    return begun;
}

/* Without those that the backlog's notes have as cancelled. */
static int64_t count_queued(Store *store) {
    static const char sql[] = "SELECT count(*) FROM jobs WHERE state = 0 AND id >= ? AND id < ?";
    int64_t count = sql_number(store, "SELECT count(*) FROM jobs WHERE state = 0", NULL);
    CLEANUP(backlog_runs_clear) BacklogRuns runs = {};
    store_read_backlog(store, &runs);
    for (size_t i = 0; i < runs.count; i++) {
        const BacklogRun *run = &runs.items[i];
        if (state_is_ended(run->progress.state))
            count -= sql_number(store, sql, SQL_VALUES(sql_id(run->first), sql_id(run->first + run->count)));
    }
    return count;
}

int store_succeed(Store *store, const char *state_dir, int state_fd, Succession *ret, Error *error) {
    keep_ids(store, state_fd, read_replaced(store, state_dir));
    list_foreach (Stage, stage, &store->stages, of_store) {
        while (store_drop_staged(store, stage))
            continue;
    }
    int64_t begun = keep_starts(store);
    int r = store_commit(store, error);
    if (r < 0)
        return r;
    *ret = (Succession){.queued = count_queued(store), .begun = begun};
    CLEANUP(sqlite3_resetp) sqlite3_stmt *row = sql_query(store, "SELECT id FROM same ORDER BY id", NULL);
    while (sql_step(store, row) > 0)
        job_ids_push(&ret->shared, (JobId)sqlite3_column_int64(row, 0));
    return 0;
}
