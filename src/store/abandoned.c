#include "store/abandoned.h"

#include "store/sql.h"

void store_put_abandoned(Store *store, JobId job, usec_t since) {
    sql_write(store, "REPLACE INTO abandoned VALUES (?, ?)", SQL_VALUES(sql_id(job), sql_integer(since)));
}

void store_drop_abandoned(Store *store, JobId job) {
    sql_write(store, "DELETE FROM abandoned WHERE job = ?", SQL_VALUES(sql_id(job)));
}

int store_visit_abandoned(Store *store, void (*visit)(JobId job, usec_t since, void *userdata),
                          void *userdata) {
    CLEANUP(sqlite3_resetp)
    sqlite3_stmt *row = sql_query(store, "SELECT job, since FROM abandoned WHERE job > ? ORDER BY since",
                                  SQL_VALUES(sql_integer(0)));
    int r;
    while ((r = sql_step(store, row)) > 0)
        visit((JobId)sqlite3_column_int64(row, 0), sqlite3_column_int64(row, 1), userdata);
    return r;
}
