#include "store/past_attempts.h"

#include "store/sql.h"

void store_add_past_attempt(Store *store, JobId job, int64_t n, int64_t syncs) {
    sql_write(
        store,
        "INSERT INTO past_attempts SELECT NULL, job, n, state, ? FROM fleet_attempts WHERE job = ? AND n = ?",
        SQL_VALUES(sql_integer(syncs), sql_id(job), sql_integer(n)));
}

void store_trim_past_attempts(Store *store) {
    sql_write(store, "DELETE FROM past_attempts WHERE place <= (SELECT max(place) FROM past_attempts) - ?",
              SQL_VALUES(sql_integer(PAST_ATTEMPTS_MAX)));
}

void store_clear_past_attempts(Store *store) {
    sql_write(store, "DELETE FROM past_attempts", NULL);
}

/* Places begin at 1, so any other first place shows that some have gone, and none from a later sync. */
int64_t store_past_attempts_start(Store *store) {
    return sql_number(store, "SELECT iif(place > 1, syncs, 0) FROM past_attempts ORDER BY place LIMIT 1",
                      NULL);
}

int store_visit_past_attempts(Store *store, int64_t after_syncs, int64_t *place, int most,
                              void (*visit)(JobId job, int64_t n, const char *note, void *userdata),
                              void *userdata) {
    CLEANUP(sqlite3_resetp)
    sqlite3_stmt *row = sql_query(
        store,
        "SELECT job, n, note, place FROM past_attempts WHERE place > ? AND syncs > ? ORDER BY place LIMIT ?",
        SQL_VALUES(sql_integer(*place), sql_integer(after_syncs), sql_integer(most)));
    int r, count = 0;
    for (; (r = sql_step(store, row)) > 0; count++) {
        visit((JobId)sqlite3_column_int64(row, 0), sqlite3_column_int64(row, 1), sql_column_text(row, 2),
              userdata);
        *place = sqlite3_column_int64(row, 3);
    }
    return r < 0 ? r : count;
}
