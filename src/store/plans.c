#include "store/plans.h"

#include "store/sql.h"

void store_note_plan(Store *store, JobId id, const char *pool, uint32_t price, const char *method) {
    sql_write(store, "UPDATE jobs SET pool = ?, price = ?, planned_by = ? WHERE id = ?",
              SQL_VALUES(sql_text(pool), sql_integer(price), sql_text(method), sql_id(id)));
}

char *store_plan_method(Store *store, JobId id) {
    CLEANUP(sqlite3_resetp)
    sqlite3_stmt *row = sql_query(store, "SELECT planned_by FROM jobs WHERE id = ?", SQL_VALUES(sql_id(id)));
    return sql_step(store, row) > 0 ? string_copy(sql_column_text(row, 0)) : NULL;
}
