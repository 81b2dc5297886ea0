/* When jobs' windows came near, came in and closed, and what follows from that for the totals. */
#include "store/counters.h"
#include "store/requests.h"
#include "store/sql.h"

/* The ended jobs that follow a subject whose request is open. The agent may have let go of their windows. */
#define ENDED_FOLLOWERS                                                                                      \
    " WHERE uid = ?1 AND subject = ?2 AND own_window = 0 AND ended_at IS NOT NULL AND closed_at IS NULL"
#define SUMS "SELECT sum(ended_at IS NULL), sum(state = 3), sum(state > 3), sum(iif(state = 3, cpu_usec, 0))"

/* What jobs whose windows are open come to if they are needed. */
typedef struct Sums {
    RequestJobs jobs;
    int64_t done_cpu_usec;
} Sums;

static Sums read_sums(sqlite3_stmt *row) {
    return (Sums){{sqlite3_column_int64(row, 0), sqlite3_column_int64(row, 1), sqlite3_column_int64(row, 2)},
                  sqlite3_column_int64(row, 3)};
}

static Sums query_sums(Store *store, const char *sql, const SqlValue *values) {
    CLEANUP(sqlite3_resetp) sqlite3_stmt *row = sql_query(store, sql, values);
    return sql_step(store, row) > 0 ? read_sums(row) : (Sums){};
}

static void count_first_in(Store *store, RequestKey key, Sums sums) {
    store_add_to_counter(store, key.uid, COUNTER_IN_TIME, sums.jobs.in_time);
    store_add_to_counter(store, key.uid, COUNTER_LATE, sums.jobs.late);
    requests_add(store, key, sums.jobs);
}

static void count_mark(Store *store, JobId id, Proximity proximity, usec_t at) {
    CLEANUP(sqlite3_resetp)
    sqlite3_stmt *row =
        sql_query(store,
                  "SELECT ended_at IS NULL, state = 3, state > 3, iif(state = 3, cpu_usec, 0), uid, subject,"
                  " in_at IS NOT NULL FROM jobs WHERE id = ? AND closed_at IS NULL AND NOT is_staged(id)",
                  SQL_VALUES(sql_id(id)));
    if (sql_step(store, row) <= 0)
        return;
    Sums sums = read_sums(row);
    RequestKey key = {(uid_t)sqlite3_column_int64(row, 4), sqlite3_column_int64(row, 5)};
    bool needed = sqlite3_column_int(row, 6);
    if (proximity == PROXIMITY_IN && !needed)
        count_first_in(store, key, sums);
    else if (proximity == PROXIMITY_CLOSED && needed)
        requests_close(store, (RequestKey){key.uid, key.subject, at}, sums.jobs);
    else if (proximity == PROXIMITY_CLOSED)
        store_add_to_counter(store, key.uid, COUNTER_WASTED_USEC, sums.done_cpu_usec);
}

void store_mark_window(Store *store, JobId id, Proximity proximity, usec_t at) {
    SqlValue time = sql_integer(at), none = {SQL_NULL};
    store_begin(store); /* so that a failed read fails the commit */
    if (proximity == PROXIMITY_IN || proximity == PROXIMITY_CLOSED)
        count_mark(store, id, proximity, at);
    sql_write(store,
              "UPDATE jobs SET near_at = coalesce(near_at, ?), in_at = coalesce(in_at, ?), closed_at = ?"
              " WHERE id = ? AND closed_at IS NULL",
              SQL_VALUES(proximity <= PROXIMITY_NEAR ? time : none, proximity == PROXIMITY_IN ? time : none,
                         proximity == PROXIMITY_CLOSED ? time : none, sql_id(id)));
}

void store_mark_subject(Store *store, uid_t uid, const char *name, Proximity proximity, usec_t at) {
    if (proximity != PROXIMITY_IN && proximity != PROXIMITY_CLOSED)
        return;
    store_begin(store);
    RequestKey key = {uid, request_subject_digest(store, name), proximity == PROXIMITY_CLOSED ? at : 0};
    const SqlValue *subject = SQL_VALUES(sql_integer(uid), sql_integer(key.subject));
    const SqlValue *mark = SQL_VALUES(subject[0], subject[1], sql_integer(at));
    Sums unseen = query_sums(store, SUMS " FROM jobs" ENDED_FOLLOWERS " AND in_at IS NULL", subject);
    if (proximity == PROXIMITY_IN) {
        count_first_in(store, key, unseen);
        sql_write(store,
                  "UPDATE jobs SET near_at = coalesce(near_at, ?3), in_at = ?3" ENDED_FOLLOWERS
                  " AND in_at IS NULL",
                  mark);
    } else {
        Sums needed = query_sums(store, SUMS " FROM jobs" ENDED_FOLLOWERS " AND in_at IS NOT NULL", subject);
        store_add_to_counter(store, uid, COUNTER_WASTED_USEC, unseen.done_cpu_usec);
        requests_close(store, key, needed.jobs);
        sql_write(store, "UPDATE jobs SET closed_at = ?3" ENDED_FOLLOWERS, mark);
    }
    requests_mark_dropped(store, key, proximity);
}
