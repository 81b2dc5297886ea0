/* The rows of jobs and of their origins. */
#include "store/arrays.h"
#include "store/counters.h"
#include "store/requests.h"
#include "store/services.h"
#include "store/sql.h"

#define CHANGING_COLUMNS                                                                                     \
    "state, proximity, why, other, stop, paused, seated, attempt, failures, since, run_usec, frozen_usec, "  \
    "earlier_run_usec, retry_at, started_at, ended_at, exit_code, signal, log_bytes, usage_source, "         \
    "cpu_usec, "                                                                                             \
    "wait_usec, memory_peak_bytes, io_bytes, net_rx_bytes, net_tx_bytes, reason, pool, price, indices, "     \
    "log_cut_bytes, strays"
#define SELECT_JOBS                                                                                          \
    "SELECT id, uid, origin, client_pid, client_start, submitted_at, near_at, in_at, closed_at, "            \
    "spec, charge, " CHANGING_COLUMNS " FROM jobs "
#define IN_SPAN "id > ?1 AND id <= ?2 AND (?3 = 0 OR (1 << state) & ?3) AND NOT is_staged(id)"

void stored_job_clear(StoredJob *job) {
    free(job->spec);
    free(job->reason);
    free(job->pool);
    free(job->indices);
    *job = (StoredJob){};
}

int64_t store_add_origin(Store *store, const Identity *identity, const char *directory, const char *origin) {
    const SqlValue *values =
        SQL_VALUES(sql_integer(sql_digest(origin)), sql_integer(identity->uid), sql_integer(identity->gid),
                   sql_blob(identity->groups, identity->group_count * sizeof(gid_t)), sql_bytes(directory),
                   sql_text(origin));
    int64_t id = sql_number(
        store,
        "SELECT id FROM origins WHERE (hash, uid, gid, groups, directory, origin) = (?, ?, ?, ?, ?, ?)",
        values);
    if (id > 0)
        return id;
    sql_write(store, "INSERT INTO origins VALUES (NULL, ?, ?, ?, ?, ?, ?)", values);
    return sqlite3_last_insert_rowid(store->db);
}

void origin_collect(Store *store, int64_t id) {
    sql_write(store,
              "DELETE FROM origins WHERE id = ?1 AND NOT EXISTS (SELECT 1 FROM jobs WHERE origin = ?1)"
              " AND NOT EXISTS (SELECT 1 FROM flows WHERE origin = ?1 AND ended_at = 0)"
              " AND NOT EXISTS (SELECT 1 FROM orphan_notices WHERE origin = ?1)"
              " AND NOT EXISTS (SELECT 1 FROM templates WHERE origin = ?1)",
              SQL_VALUES(sql_integer(id)));
}

char *store_origin_directory(Store *store, int64_t id) {
    CLEANUP(sqlite3_resetp)
    sqlite3_stmt *row =
        sql_query(store, "SELECT directory FROM origins WHERE id = ?", SQL_VALUES(sql_integer(id)));
    return string_copy(sql_step(store, row) > 0 ? sql_column_text(row, 0) : "/");
}

int store_get_origin(Store *store, int64_t id, Identity *ret_identity, char **ret_origin) {
    CLEANUP(sqlite3_resetp)
    sqlite3_stmt *row = sql_query(store, "SELECT uid, gid, groups, origin FROM origins WHERE id = ?",
                                  SQL_VALUES(sql_integer(id)));
    int r = sql_step(store, row);
    if (r <= 0)
        return r ?: -ENOENT;
    *ret_identity = sql_column_identity(row);
    *ret_origin = string_copy(sql_column_text(row, 3));
    return 0;
}

void store_add_job(Store *store, const StoredJob *job, const char *key) {
    /* This spares plain jobs a parsing. A service does not follow its subject. */
    bool may_have_subject =
        strstr(job->spec, "\"for") && !stored_job_is_service(job) && !id_is_fleets(job->id);
    sql_write(
        store,
        "INSERT INTO jobs (id, uid, origin, key, client_pid, client_start, submitted_at, state, proximity,"
        " spec, pool, price, paused, subject, own_window)"
        " VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, " SQL_WINDOW_OF("?14") ")",
        SQL_VALUES(sql_id(job->id), sql_integer(job->uid), sql_integer(job->origin), sql_bytes(key),
                   sql_optional(job->attached ? job->client.pid : -1, -1),
                   sql_optional(job->client.start_ticks, 0), sql_integer(job->submitted_at),
                   sql_integer(JOB_QUEUED), sql_integer(job->progress.proximity), sql_text(job->spec),
                   sql_text(job->pool), sql_integer(job->progress.price), sql_integer(job->progress.paused),
                   sql_text(may_have_subject ? job->spec : NULL)));
}

/* One that started had all that it came after. The one that cancelled it may be gone already. */
static void note_unmet(Store *store, const StoredJob *job) {
    if (job->progress.attempt > 0 || !strstr(job->spec, "\"after\":"))
        return;
    sql_write(store,
              "INSERT OR IGNORE INTO unmet SELECT ?1, value FROM json_each(?2, '$.after')"
              " WHERE value = ?3 OR EXISTS (SELECT 1 FROM jobs WHERE id = value AND state != 3)"
              " OR EXISTS (SELECT 1 FROM arrays WHERE id = value AND done < last - id)",
              SQL_VALUES(sql_id(job->id), sql_text(job->spec),
                         sql_id(job->progress.why == WHY_DEPENDENCY_FAILED ? job->progress.other : 0)));
}

bool store_dependency_is_unmet(Store *store, JobId id, JobId earlier) {
    /* In this form, a read that fails is no success. */
    return !sql_number(store, "SELECT NOT EXISTS (SELECT 1 FROM unmet WHERE job = ? AND earlier = ?)",
                       SQL_VALUES(sql_id(id), sql_id(earlier)));
}

/* What a read would give after the update. */
static void cache_updated(Store *store, const StoredJob *before, StoredJob job) {
    job.spec = before->spec;
    job.near_at = before->near_at;
    job.in_at = before->in_at;
    job.closed_at = before->closed_at;
    job.charge = before->charge;
    job.progress.pool = 0;
    job.progress.freezing = false;
    row_cache_put(store, &job);
}

void store_update_job(Store *store, const StoredJob *job) {
    CLEANUP(stored_job_clear) StoredJob before = {};
    store_begin(store); /* which may change the row, from the redo log */
    bool is_cached = !state_is_ended(job->progress.state) && row_cache_get(store, job->id, &before);
    const JobProgress *p = &job->progress;
    const Usage *u = &job->usage;
    sql_write(store,
              "UPDATE jobs SET (" CHANGING_COLUMNS ") = (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?,"
              " ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?) WHERE id = ?",
              SQL_VALUES(
                  sql_integer(p->state), sql_integer(p->proximity), sql_integer(p->why), sql_id(p->other),
                  sql_integer(p->stop), sql_integer(p->paused), sql_integer(p->seated),
                  sql_integer(p->attempt), sql_integer(p->failures), sql_integer(p->since),
                  sql_integer(p->run_usec), sql_integer(p->frozen_usec), sql_integer(p->earlier_run_usec),
                  sql_optional(p->retry_at, 0), sql_optional(job->started_at, 0),
                  sql_optional(job->ended_at, 0), sql_optional(job->exit_code, NO_STATUS),
                  sql_optional(job->signal, NO_STATUS), sql_integer(job->log_bytes), sql_integer(u->source),
                  sql_optional(u->cpu_usec, USAGE_UNKNOWN), sql_optional(u->wait_usec, USAGE_UNKNOWN),
                  sql_optional(u->memory_peak_bytes, USAGE_UNKNOWN), sql_optional(u->io_bytes, USAGE_UNKNOWN),
                  sql_optional(u->net_rx_bytes, USAGE_UNKNOWN), sql_optional(u->net_tx_bytes, USAGE_UNKNOWN),
                  sql_bytes(job->reason), sql_text(job->pool), sql_integer(p->price), sql_text(job->indices),
                  sql_integer(job->log_cut_bytes), sql_integer(job->strays), sql_id(job->id)));
    if (is_cached)
        cache_updated(store, &before, *job);
    if (state_is_ended(p->state))
        history_count(store, job, 1, job->log_bytes);
    if (state_is_ended(p->state) && !id_is_fleets(job->id)) {
        counters_note_end(store, job);
        arrays_note_end(store, job);
        note_unmet(store, job);
    }
}

void store_revise_job(Store *store, JobId id, const char *spec, bool new_window, bool new_place) {
    const SqlValue *job = SQL_VALUES(sql_id(id));
    sql_write(store, "UPDATE jobs SET spec = ? WHERE id = ?", SQL_VALUES(sql_text(spec), sql_id(id)));
    if (new_place)
        sql_write(store, "UPDATE jobs SET planned_by = NULL WHERE id = ?", job);
    if (!new_window)
        return;
    requests_note_new_window(store, id);
    sql_write(store,
              "UPDATE jobs SET near_at = NULL, in_at = NULL, closed_at = NULL,"
              " (subject, own_window) = (" SQL_WINDOW_OF_ROW ") WHERE id = ?",
              job);
    sql_write(store, "DELETE FROM notices WHERE job = ?", job);
    sql_write(store, "DELETE FROM bindings WHERE job = ?", job);
}

typedef struct Cursor {
    sqlite3_stmt *row;
    int column;
} Cursor;

static int64_t next_or(Cursor *cursor, int64_t absent) {
    return sql_column_or(cursor->row, cursor->column++, absent);
}

static void read_progress(Cursor *cursor, JobProgress *p) {
    p->state = (JobState)next_or(cursor, 0);
    p->proximity = (Proximity)next_or(cursor, 0);
    p->why = (Why)next_or(cursor, 0);
    p->other = (JobId)next_or(cursor, 0);
    p->stop = (Stop)next_or(cursor, 0);
    p->paused = next_or(cursor, 0);
    p->seated = next_or(cursor, 0);
    p->attempt = (uint32_t)next_or(cursor, 0);
    p->failures = (uint16_t)next_or(cursor, 0);
    p->since = next_or(cursor, 0);
    p->run_usec = next_or(cursor, 0);
    p->frozen_usec = next_or(cursor, 0);
    p->earlier_run_usec = next_or(cursor, 0);
    p->retry_at = next_or(cursor, 0);
}

static void read_usage(Cursor *cursor, Usage *u) {
    u->source = (UsageSource)next_or(cursor, USAGE_NONE);
    u->cpu_usec = next_or(cursor, USAGE_UNKNOWN);
    u->wait_usec = next_or(cursor, USAGE_UNKNOWN);
    u->memory_peak_bytes = next_or(cursor, USAGE_UNKNOWN);
    u->io_bytes = next_or(cursor, USAGE_UNKNOWN);
    u->net_rx_bytes = next_or(cursor, USAGE_UNKNOWN);
    u->net_tx_bytes = next_or(cursor, USAGE_UNKNOWN);
}

static StoredJob read_job(sqlite3_stmt *row) {
    Cursor cursor = {row, 0};
    StoredJob job = {};
    job.id = (JobId)next_or(&cursor, 0);
    job.uid = (uid_t)next_or(&cursor, 0);
    job.origin = next_or(&cursor, 0);
    job.client.pid = (pid_t)next_or(&cursor, -1);
    job.client.start_ticks = next_or(&cursor, 0);
    job.attached = job.client.pid >= 0;
    job.submitted_at = next_or(&cursor, 0);
    job.near_at = next_or(&cursor, 0);
    job.in_at = next_or(&cursor, 0);
    job.closed_at = next_or(&cursor, 0);
    job.spec = string_copy(sql_column_text(row, cursor.column++));
    job.charge = next_or(&cursor, 0);
    read_progress(&cursor, &job.progress);
    job.started_at = next_or(&cursor, 0);
    job.ended_at = next_or(&cursor, 0);
    job.exit_code = (int)next_or(&cursor, NO_STATUS);
    job.signal = (int)next_or(&cursor, NO_STATUS);
    job.log_bytes = next_or(&cursor, 0);
    read_usage(&cursor, &job.usage);
    job.reason = string_copy(sql_column_text(row, cursor.column++));
    job.pool = string_copy(sql_column_text(row, cursor.column++));
    job.progress.price = (uint32_t)next_or(&cursor, 0);
    job.indices = string_copy(sql_column_text(row, cursor.column++));
    job.log_cut_bytes = next_or(&cursor, 0);
    job.strays = next_or(&cursor, 0);
    return job;
}

int store_get_job(Store *store, JobId id, StoredJob *ret) {
    if (store_is_staged(store, id))
        return -ENOENT;
    if (row_cache_get(store, id, ret))
        return 0;
    CLEANUP(sqlite3_resetp)
    sqlite3_stmt *row = sql_query(store, SELECT_JOBS "WHERE id = ?", SQL_VALUES(sql_id(id)));
    int r = sql_step(store, row);
    if (r <= 0)
        return r ?: -ENOENT;
    *ret = read_job(row);
    row_cache_put(store, ret);
    return 0;
}

JobId store_find_key(Store *store, uid_t uid, const char *key) {
    return (JobId)sql_number(store,
                             "SELECT id FROM jobs WHERE uid = ?1 AND key = ?2"
                             " UNION ALL SELECT id FROM arrays WHERE uid = ?1 AND key = ?2",
                             SQL_VALUES(sql_integer(uid), sql_bytes(key)));
}

void store_release_key(Store *store, JobId id) {
    sql_write(store, "UPDATE jobs SET key = NULL WHERE id = ?", SQL_VALUES(sql_id(id)));
    sql_write(store, "UPDATE arrays SET key = NULL WHERE id = ?", SQL_VALUES(sql_id(id)));
}

int store_get_job_cause(Store *store, JobId id, JobProgress *ret, bool *ret_closed) {
    CLEANUP(sqlite3_resetp)
    sqlite3_stmt *row = sql_query(store, "SELECT state, why, other, stop, closed_at FROM jobs WHERE id = ?",
                                  SQL_VALUES(sql_id(id)));
    int r = sql_step(store, row);
    if (r <= 0)
        return r ?: -ENOENT;
    *ret = (JobProgress){.state = (JobState)sqlite3_column_int(row, 0),
                         .why = (Why)sqlite3_column_int(row, 1),
                         .other = (JobId)sqlite3_column_int64(row, 2),
                         .stop = (Stop)sqlite3_column_int(row, 3)};
    *ret_closed = sqlite3_column_int64(row, 4) > 0;
    return 0;
}

static int get_array_state(Store *store, JobId id, uid_t *ret_uid, JobState *ret_state) {
    StoredArray array = {};
    int r = store_get_array(store, id, &array);
    if (r < 0)
        return r;
    *ret_uid = array.uid;
    *ret_state = stored_array_state(&array);
    return 0;
}

int store_get_job_state(Store *store, JobId id, uid_t *ret_uid, JobState *ret_state) {
    CLEANUP(sqlite3_resetp)
    sqlite3_stmt *row = sql_query(store, "SELECT uid, state FROM jobs WHERE id = ? AND NOT is_staged(id)",
                                  SQL_VALUES(sql_id(id)));
    int r = sql_step(store, row);
    if (r <= 0)
        return r ?: get_array_state(store, id, ret_uid, ret_state);
    *ret_uid = (uid_t)sqlite3_column_int64(row, 0);
    *ret_state = (JobState)sqlite3_column_int(row, 1);
    return 0;
}

JobId store_latest_job(Store *store, uid_t uid) {
    return (JobId)sql_number(store,
                             "SELECT id FROM jobs WHERE uid = ? AND " SQL_IS_LOCAL
                             " AND NOT is_staged(id) ORDER BY id DESC LIMIT 1",
                             SQL_VALUES(sql_integer(uid)));
}

static sqlite3_stmt *query_span(Store *store, const JobQuery *query, const char *of_all,
                                const char *of_user) {
    bool all = query->uid == EVERY_USER;
    JobId through = query->with_fleets ? query->through : MIN(query->through, FLEET_FIRST_ID - 1);
    return sql_query(store, all ? of_all : of_user,
                     SQL_VALUES(sql_id(query->after), sql_id(through), sql_integer(query->states),
                                all ? (SqlValue){SQL_END} : sql_integer(query->uid)));
}

int store_visit_jobs(Store *store, const JobQuery *query, int (*visit)(StoredJob *job, void *userdata),
                     void *userdata) {
    CLEANUP(sqlite3_resetp)
    sqlite3_stmt *row = query_span(store, query, SELECT_JOBS "WHERE " IN_SPAN " ORDER BY id",
                                   SELECT_JOBS "WHERE uid = ?4 AND " IN_SPAN " ORDER BY id");
    int r;
    while ((r = sql_step(store, row)) > 0) {
        CLEANUP(stored_job_clear) StoredJob job = read_job(row);
        r = visit(&job, userdata);
        if (r != 0)
            break;
    }
    return r;
}

int64_t store_count_jobs(Store *store, const JobQuery *query) {
    CLEANUP(sqlite3_resetp)
    sqlite3_stmt *row = query_span(store, query, "SELECT count(*) FROM jobs WHERE " IN_SPAN,
                                   "SELECT count(*) FROM jobs WHERE uid = ?4 AND " IN_SPAN);
    int r = sql_step(store, row);
    return r > 0 ? sqlite3_column_int64(row, 0) : r;
}
