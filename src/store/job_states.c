#include "store/job_states.h"

#include "store/sql.h"

void store_read_states(Store *store, JobId first, StateRun *ret) {
    *ret = (StateRun){first};
    CLEANUP(sqlite3_resetp)
    sqlite3_stmt *row = sql_query(store, "SELECT id, uid, state FROM jobs WHERE id >= ? AND id < ?",
                                  SQL_VALUES(sql_id(first), sql_id(first + STATE_RUN_IDS)));
    while (sql_step(store, row) > 0) {
        JobId id = (JobId)sqlite3_column_int64(row, 0);
        ret->jobs[id - first] =
            (struct RunJob){!store_is_staged(store, id), (uid_t)sqlite3_column_int64(row, 1),
                            (JobState)sqlite3_column_int(row, 2)};
    }
}

int store_count_states(Store *store, const JobQuery *span, StateCounts *ret) {
    CLEANUP(sqlite3_resetp)
    sqlite3_stmt *row = sql_query(
        store,
        "SELECT sum(state < 3), sum(state > 3), sum(iif(state > 3, instr(spec, '\"service\":') > 0, 0))"
        " FROM jobs WHERE uid = ? AND id > ? AND id <= ? AND NOT is_staged(id)",
        SQL_VALUES(sql_integer(span->uid), sql_id(span->after), sql_id(span->through)));
    int r = sql_step(store, row);
    if (r < 0)
        return r;
    int64_t services = sqlite3_column_int64(row, 2);
    *ret = (StateCounts){sqlite3_column_int64(row, 0), sqlite3_column_int64(row, 1) - services, services};
    return 0;
}
