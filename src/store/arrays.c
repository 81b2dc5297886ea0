#include "store/arrays.h"

#include "store/sql.h"

#define ARRAY_KEY "\"array-id\":"
#define TASKS "SELECT id FROM jobs WHERE id > ? AND id <= ? AND (1 << state) & ? ORDER BY id"

JobState stored_array_state(const StoredArray *array) {
    static const JobState worst_first[] = {JOB_QUEUED, JOB_FAILED, JOB_LOST, JOB_CANCELLED};
    for (size_t i = 0; i < COUNT_OF(worst_first); i++)
        if (array->jobs[worst_first[i]] > 0)
            return worst_first[i];
    return JOB_DONE;
}

/* Inside a JSON string, the key's second quote would have a backslash before it. */
JobId stored_job_array(const StoredJob *job) {
    const char *key = strstr(job->spec, ARRAY_KEY);
    return key ? strtoull(key + strlen(ARRAY_KEY), NULL, 10) : 0;
}

JobId store_add_array(Store *store, uid_t uid, size_t count, const char *indices, int64_t running_max,
                      const char *key) {
    JobId id = store_take_id(store);
    sql_write(store, "INSERT INTO arrays (id, last, uid, running_max, key) VALUES (?, ?, ?, ?, ?)",
              SQL_VALUES(sql_id(id), sql_id(id + count), sql_integer(uid), sql_integer(running_max),
                         sql_bytes(key)));
    sql_write(store, "INSERT INTO array_indices VALUES (?, ?)", SQL_VALUES(sql_id(id), sql_text(indices)));
    return id;
}

void store_set_array_cap(Store *store, JobId id, int64_t running_max) {
    sql_write(store, "UPDATE arrays SET running_max = ? WHERE id = ?",
              SQL_VALUES(sql_integer(running_max), sql_id(id)));
}

int store_get_array(Store *store, JobId id, StoredArray *ret) {
    if (store_is_staged(store, id))
        return -ENOENT;
    CLEANUP(sqlite3_resetp)
    sqlite3_stmt *row =
        sql_query(store,
                  "SELECT last, uid, running_max, dropped, dropped_failures, first_failure, started_at,"
                  " ended_at, run_usec, cpu_usec, done, failed, cancelled, lost FROM arrays WHERE id = ?",
                  SQL_VALUES(sql_id(id)));
    int r = sql_step(store, row), column = 0;
    if (r <= 0)
        return r ?: -ENOENT;
    StoredArray array = {id};
    array.last = (JobId)sqlite3_column_int64(row, column++);
    array.uid = (uid_t)sqlite3_column_int64(row, column++);
    array.running_max = sqlite3_column_int64(row, column++);
    array.dropped = sqlite3_column_int64(row, column++);
    array.dropped_failures = sqlite3_column_int64(row, column++);
    array.first_failure = (JobId)sqlite3_column_int64(row, column++);
    array.started_at = sqlite3_column_int64(row, column++);
    array.ended_at = sqlite3_column_int64(row, column++);
    array.run_usec = sqlite3_column_int64(row, column++);
    array.cpu_usec = sqlite3_column_int64(row, column++);
    array.jobs[JOB_QUEUED] = stored_array_count(&array);
    for (size_t state = JOB_DONE; state < JOB_STATE_COUNT; state++) {
        array.jobs[state] = sqlite3_column_int64(row, column++);
        array.jobs[JOB_QUEUED] -= array.jobs[state];
    }
    *ret = array;
    return 0;
}

JobId store_next_array(Store *store, JobId after) {
    return (JobId)sql_number(store, "SELECT min(id) FROM arrays WHERE id > ?", SQL_VALUES(sql_id(after)));
}

JobId store_span_end(Store *store, const JobQuery *span) {
    JobId id =
        (JobId)sql_number(store, "SELECT max(id) FROM arrays WHERE id > ? AND id <= ? AND NOT is_staged(id)",
                          SQL_VALUES(sql_id(span->after), sql_id(span->through)));
    StoredArray array = {};
    bool is_in =
        store_get_array(store, id, &array) >= 0 && (span->uid == EVERY_USER || span->uid == array.uid);
    return is_in ? MAX(array.last, span->through) : span->through;
}

char *store_array_indices(Store *store, JobId id) {
    CLEANUP(sqlite3_resetp)
    sqlite3_stmt *row =
        sql_query(store, "SELECT indices FROM array_indices WHERE id = ?", SQL_VALUES(sql_id(id)));
    return sql_step(store, row) > 0 ? string_copy(sql_column_text(row, 0)) : NULL;
}

int store_list_tasks(Store *store, const StoredArray *array, unsigned states, JobIds *ids) {
    CLEANUP(sqlite3_resetp)
    sqlite3_stmt *row =
        sql_query(store, TASKS, SQL_VALUES(sql_id(array->id), sql_id(array->last), sql_integer(states)));
    int r;
    while ((r = sql_step(store, row)) > 0)
        job_ids_push(ids, (JobId)sqlite3_column_int64(row, 0));
    return r;
}

JobId store_first_task(Store *store, const StoredArray *array, unsigned states) {
    return (JobId)sql_number(store, TASKS,
                             SQL_VALUES(sql_id(array->id), sql_id(array->last), sql_integer(states)));
}

JobId store_last_task(Store *store, const StoredArray *array) {
    return (JobId)sql_number(store, "SELECT max(id) FROM jobs WHERE id > ? AND id <= ?",
                             SQL_VALUES(sql_id(array->id), sql_id(array->last)));
}

void arrays_note_end(Store *store, const StoredJob *job) {
    JobId id = stored_job_array(job);
    if (id == 0)
        return;
    sql_write(store,
              "UPDATE arrays SET done = done + (?2 = 3), failed = failed + (?2 = 4),"
              " cancelled = cancelled + (?2 = 5), lost = lost + (?2 = 6),"
              " first_failure = coalesce(first_failure, iif(?2 = 3, NULL, ?3)),"
              " started_at = coalesce(min(started_at, ?4), started_at, ?4), ended_at = max(ended_at, ?5),"
              " run_usec = run_usec + ?6, cpu_usec = cpu_usec + ?7 WHERE id = ?1",
              SQL_VALUES(sql_id(id), sql_integer(job->progress.state), sql_id(job->id),
                         sql_optional(job->started_at, 0), sql_integer(job->ended_at),
                         sql_integer(job->progress.run_usec), sql_integer(MAX(job->usage.cpu_usec, 0))));
}

void arrays_note_drop(Store *store, const StoredJob *job) {
    JobId id = stored_job_array(job);
    if (id == 0)
        return;
    sql_write(store,
              "UPDATE arrays SET dropped = dropped + 1, dropped_failures = dropped_failures + ? WHERE id = ?",
              SQL_VALUES(sql_integer(job->progress.state != JOB_DONE), sql_id(id)));
    sql_write(store, "DELETE FROM arrays WHERE id = ? AND dropped = last - id", SQL_VALUES(sql_id(id)));
}
