#include "store/tallies.h"

#include "store/sql.h"

Tallies store_tallies(Store *store, uid_t uid) {
    Tallies tallies = {};
    CLEANUP(sqlite3_resetp)
    sqlite3_stmt *row = sql_query(store, "SELECT tally, amount FROM tallies WHERE ?1 IS NULL OR uid = ?1",
                                  SQL_VALUES(sql_optional(uid, EVERY_USER)));
    while (sql_step(store, row) > 0) {
        int64_t tally = sqlite3_column_int64(row, 0);
        if (tally >= 0 && tally < TALLY_COUNT)
            tallies.of[tally] += sqlite3_column_int64(row, 1);
    }
    return tallies;
}

void store_tally(Store *store, uid_t uid, TallyKind tally, int64_t amount) {
    if (amount > 0)
        sql_write(store,
                  "INSERT INTO tallies VALUES (?1, ?2, ?3) ON CONFLICT DO UPDATE SET amount = amount + ?3",
                  SQL_VALUES(sql_integer(uid), sql_integer(tally), sql_integer(amount)));
}

void tallies_note_end(Store *store, const StoredJob *job) {
    bool usable = job->progress.state == JOB_DONE &&
                  (job->closed_at == 0 || (job->in_at != 0 && job->ended_at <= job->closed_at));
    int64_t cpu_usec = job->usage.cpu_usec == USAGE_UNKNOWN ? 0 : job->usage.cpu_usec;
    store_tally(store, job->uid, (TallyKind)(TALLY_ENDED + (int)job->progress.state), 1);
    store_tally(store, job->uid, TALLY_CPU_USEC, cpu_usec);
    if (!usable)
        store_tally(store, job->uid, TALLY_WASTED_USEC, cpu_usec);
    if (job->in_at != 0)
        store_tally(store, job->uid, usable ? TALLY_IN_TIME : TALLY_LATE, 1);
}

void tallies_note_mark(Store *store, JobId id, Proximity proximity) {
    if (proximity != PROXIMITY_IN && proximity != PROXIMITY_CLOSED)
        return;
    CLEANUP(sqlite3_resetp)
    sqlite3_stmt *row =
        sql_query(store,
                  "SELECT uid, state, cpu_usec FROM jobs WHERE id = ? AND ended_at IS NOT NULL"
                  " AND in_at IS NULL AND closed_at IS NULL",
                  SQL_VALUES(sql_id(id)));
    if (sql_step(store, row) <= 0)
        return;
    uid_t uid = (uid_t)sqlite3_column_int64(row, 0);
    bool done = sqlite3_column_int(row, 1) == JOB_DONE;
    if (proximity == PROXIMITY_IN)
        store_tally(store, uid, done ? TALLY_IN_TIME : TALLY_LATE, 1);
    else if (done)
        store_tally(store, uid, TALLY_WASTED_USEC, sqlite3_column_int64(row, 2));
}

void store_count_for_subject(Store *store, uid_t uid, const char *subject, int64_t ret[JOB_STATE_COUNT]) {
    CLEANUP(sqlite3_resetp)
    sqlite3_stmt *row = sql_query(
        store, "SELECT state, count(*) FROM jobs WHERE uid = ? AND spec ->> 'for' = ? GROUP BY state",
        SQL_VALUES(sql_integer(uid), sql_text(subject)));
    while (sql_step(store, row) > 0)
        ret[sqlite3_column_int(row, 0)] = sqlite3_column_int64(row, 1);
}
