#include "store/results.h"

#include "store/sql.h"

#define NAMES_RESULT "json_extract(spec, '$.result', '$.result_base64') != '[null,null]'"

void stored_result_clear(StoredResult *result) {
    free(result->refusal);
    *result = (StoredResult){};
}

bool store_job_names_result(Store *store, JobId id) {
    CLEANUP(stored_job_clear) StoredJob job = {};
    if (row_cache_get(store, id, &job) && !strstr(job.spec, "\"result"))
        return false;
    return sql_number(store, "SELECT " NAMES_RESULT " FROM jobs WHERE id = ?", SQL_VALUES(sql_id(id)));
}

int store_get_result(Store *store, JobId id, StoredResult *ret) {
    CLEANUP(sqlite3_resetp)
    sqlite3_stmt *row =
        sql_query(store, "SELECT attempt, began_at, moved, shared, bytes, refusal FROM results WHERE job = ?",
                  SQL_VALUES(sql_id(id)));
    int r = sql_step(store, row);
    if (r < 0)
        return r;
    *ret = r == 0 ? (StoredResult){.bytes = RESULT_NOT_KEPT}
                  : (StoredResult){(uint32_t)sqlite3_column_int64(row, 0),
                                   sqlite3_column_int64(row, 1),
                                   sqlite3_column_int(row, 2),
                                   sqlite3_column_int(row, 3),
                                   sql_column_or(row, 4, RESULT_NOT_KEPT),
                                   string_copy(sql_column_text(row, 5))};
    return 0;
}

void store_begin_result(Store *store, JobId id, uint32_t attempt, usec_t at) {
    sql_write(store,
              "REPLACE INTO results (job, uid, attempt, began_at)"
              " SELECT id, uid, ?2, ?3 FROM jobs WHERE id = ?1",
              SQL_VALUES(sql_id(id), sql_integer(attempt), sql_integer(at)));
}

void store_share_result(Store *store, JobId id, uint32_t attempt) {
    sql_write(store,
              "INSERT INTO results (job, uid, attempt, shared) SELECT id, uid, ?2, 1 FROM jobs WHERE id = ?1"
              " ON CONFLICT (job) DO UPDATE SET shared = 1, attempt = ?2,"
              " began_at = iif(attempt = ?2, began_at, 0)"
              " WHERE attempt <= ?2",
              SQL_VALUES(sql_id(id), sql_integer(attempt)));
}

void store_end_result(Store *store, JobId id, int64_t bytes, const char *refusal, bool is_stranded) {
    sql_write(store,
              "INSERT INTO results (job, uid, bytes, refusal, stranded)"
              " SELECT id, uid, ?2, ?3, ?4 FROM jobs WHERE id = ?1"
              " ON CONFLICT (job) DO UPDATE SET bytes = ?2, refusal = ?3, stranded = ?4",
              SQL_VALUES(sql_id(id), sql_optional(bytes, RESULT_NOT_KEPT), sql_bytes(refusal),
                         sql_integer(is_stranded)));
}

bool store_take_stranded_result(Store *store, JobId *ret_id, uid_t *ret_uid) {
    CLEANUP(sqlite3_resetp)
    sqlite3_stmt *row = sql_query(store, "SELECT job, uid FROM stranded_results LIMIT 1", NULL);
    if (sql_step(store, row) <= 0)
        return false;
    *ret_id = (JobId)sqlite3_column_int64(row, 0);
    *ret_uid = (uid_t)sqlite3_column_int64(row, 1);
    sqlite3_reset(row);
    sql_write(store, "DELETE FROM stranded_results WHERE job = ?", SQL_VALUES(sql_id(*ret_id)));
    return store->failure == 0;
}

#define SPAN_VALUES sql_integer(uid), sql_integer(from), sql_integer(until)
#define RAN_IN_SPAN "uid = ?1 AND ended_at >= ?2 AND started_at <= ?3"

JobIds store_results_between(Store *store, uid_t uid, usec_t from, usec_t until, int64_t count_max) {
    JobIds ids = {};
    CLEANUP(sqlite3_resetp)
    sqlite3_stmt *row =
        sql_query(store, "SELECT id FROM jobs WHERE " RAN_IN_SPAN " AND " NAMES_RESULT " LIMIT ?4",
                  SQL_VALUES(SPAN_VALUES, sql_integer(count_max)));
    while (sql_step(store, row) > 0)
        job_ids_push(&ids, (JobId)sqlite3_column_int64(row, 0));
    return ids;
}

bool store_other_job_ran(Store *store, uid_t uid, JobId id, usec_t from, usec_t until) {
    return !sql_number(store,
                       "SELECT NOT EXISTS (SELECT 1 FROM forgotten_runs WHERE " RAN_IN_SPAN ")"
                       " AND NOT EXISTS (SELECT 1 FROM jobs WHERE uid = ?1 AND id != ?4"
                       "  AND coalesce(ended_at, ?2) >= ?2 AND started_at <= ?3)",
                       SQL_VALUES(SPAN_VALUES, sql_id(id)));
}

bool store_unchecked_job_ran(Store *store, uid_t uid, usec_t from, usec_t until) {
    return !sql_number(store,
                       "SELECT NOT EXISTS (SELECT 1 FROM forgotten_runs WHERE unchecked AND " RAN_IN_SPAN ")",
                       SQL_VALUES(SPAN_VALUES));
}
