#include "store/cleanups.h"

#include "store/sql.h"

bool store_add_cleanup(Store *store, JobId id) {
    sql_write(store,
              "INSERT INTO cleanups (job, uid, state) SELECT id, uid, 0 FROM jobs"
              " WHERE id = ? AND json_extract(spec, '$.cleanup', '$.cleanup_base64') != '[null,null]'",
              SQL_VALUES(sql_id(id)));
    return store->failure == 0 && sqlite3_changes(store->db) > 0;
}

int64_t store_count_waiting_cleanups(Store *store, uid_t uid) {
    return sql_number(store, "SELECT count(*) FROM cleanups WHERE state = 0 AND uid = ?",
                      SQL_VALUES(sql_integer(uid)));
}

uid_t store_next_cleanup_user(Store *store, uid_t from) {
    return sql_user(store, "SELECT uid FROM cleanups WHERE state = 0 AND uid >= ? ORDER BY uid LIMIT 1",
                    SQL_VALUES(sql_integer(from)));
}

bool store_take_cleanup(Store *store, StoredCleanup *cleanup) {
    cleanup->job =
        (JobId)sql_number(store, "SELECT job FROM cleanups WHERE state = 0 AND uid = ? ORDER BY turn LIMIT 1",
                          SQL_VALUES(sql_integer(cleanup->uid)));
    if (cleanup->job == 0)
        return false;
    sql_write(store, "UPDATE cleanups SET state = 1, keeper = ?, started_at = ? WHERE job = ?",
              SQL_VALUES(sql_integer((int64_t)cleanup->keeper), sql_integer(cleanup->started_at),
                         sql_id(cleanup->job)));
    return store->failure == 0;
}

void store_end_cleanup(Store *store, JobId id, CleanupState state, const char *reason) {
    sql_write(store, "UPDATE cleanups SET state = ?, reason = ? WHERE job = ?",
              SQL_VALUES(sql_integer(state), sql_bytes(reason), sql_id(id)));
    sql_write(store, "UPDATE notices SET due = 1 WHERE job = ? AND due = 2", SQL_VALUES(sql_id(id)));
}

int store_get_cleanup(Store *store, JobId id, CleanupState *ret_state, char **ret_reason) {
    CLEANUP(sqlite3_resetp)
    sqlite3_stmt *row =
        sql_query(store, "SELECT state, reason FROM cleanups WHERE job = ?", SQL_VALUES(sql_id(id)));
    int r = sql_step(store, row);
    if (r <= 0)
        return r ?: -ENOENT;
    *ret_state = (CleanupState)sqlite3_column_int(row, 0);
    *ret_reason = string_copy(sql_column_text(row, 1));
    return 0;
}

bool store_cleanup_is_pending(Store *store, JobId id) {
    return sql_number(store, "SELECT 1 FROM cleanups WHERE job = ? AND state < 2", SQL_VALUES(sql_id(id)));
}

JobId store_next_pending_cleanup(Store *store, JobId after) {
    return (JobId)sql_number(store,
                             "SELECT job FROM cleanups WHERE state < 2 AND job > ? ORDER BY job LIMIT 1",
                             SQL_VALUES(sql_id(after)));
}

int store_visit_running_cleanups(Store *store, void (*visit)(const StoredCleanup *cleanup, void *userdata),
                                 void *userdata) {
    CLEANUP(sqlite3_resetp)
    sqlite3_stmt *row =
        sql_query(store, "SELECT job, uid, keeper, started_at FROM cleanups WHERE state = 1", NULL);
    int r;
    while ((r = sql_step(store, row)) > 0)
        visit(&(StoredCleanup){(JobId)sqlite3_column_int64(row, 0), (uid_t)sqlite3_column_int64(row, 1),
                               (uint64_t)sqlite3_column_int64(row, 2), sqlite3_column_int64(row, 3)},
              userdata);
    return r;
}
