#include "store/counters.h"

#include "store/requests.h"
#include "store/services.h"
#include "store/sql.h"

Counters store_counters(Store *store, uid_t uid) {
    Counters counters = {};
    CLEANUP(sqlite3_resetp)
    sqlite3_stmt *row = sql_query(store, "SELECT tally, amount FROM tallies WHERE ?1 IS NULL OR uid = ?1",
                                  SQL_VALUES(sql_optional(uid, EVERY_USER)));
    while (sql_step(store, row) > 0) {
        int64_t kind = sqlite3_column_int64(row, 0);
        if (kind >= 0 && kind < COUNTER_COUNT)
            counters.of[kind] += sqlite3_column_int64(row, 1);
    }
    return counters;
}

void store_add_to_counter(Store *store, uid_t uid, CounterKind kind, int64_t amount) {
    if (amount > 0)
        sql_write(store,
                  "INSERT INTO tallies VALUES (?1, ?2, ?3)"
                  " ON CONFLICT (uid, tally) DO UPDATE SET amount = amount + ?3",
                  SQL_VALUES(sql_integer(uid), sql_integer(kind), sql_integer(amount)));
}

void counters_note_end(Store *store, const StoredJob *job) {
    bool usable = job->progress.state == JOB_DONE &&
                  (job->closed_at == 0 || (job->in_at != 0 && job->ended_at <= job->closed_at));
    int64_t cpu_usec = job->usage.cpu_usec == USAGE_UNKNOWN ? 0 : job->usage.cpu_usec;
    store_add_to_counter(store, job->uid, (CounterKind)(COUNTER_ENDED + (int)job->progress.state), 1);
    store_add_to_counter(store, job->uid, COUNTER_CPU_USEC, cpu_usec);
    if (!usable && !stored_job_is_service(job))
        store_add_to_counter(store, job->uid, COUNTER_WASTED_USEC, cpu_usec);
    if (job->in_at == 0)
        return;
    store_add_to_counter(store, job->uid, usable ? COUNTER_IN_TIME : COUNTER_LATE, 1);
    requests_note_end(store, job->id, usable);
}
