#include "store/bindings.h"

#include "store/sql.h"

void store_put_binding(Store *store, JobId job, size_t position, const StoredBinding *binding) {
    sql_write(store, "REPLACE INTO bindings VALUES (?, ?, ?, ?, ?)",
              SQL_VALUES(sql_id(job), sql_integer((int64_t)position), sql_text(binding->occurrence),
                         sql_integer(binding->from), sql_integer(binding->until)));
}

bool store_get_binding(Store *store, JobId job, size_t position, StoredBinding *ret) {
    CLEANUP(sqlite3_resetp)
    sqlite3_stmt *row =
        sql_query(store, "SELECT occurrence, starts_at, ends_at FROM bindings WHERE job = ? AND position = ?",
                  SQL_VALUES(sql_id(job), sql_integer((int64_t)position)));
    if (sql_step(store, row) <= 0)
        return false;
    *ret = (StoredBinding){string_copy(sql_column_text(row, 0)), sqlite3_column_int64(row, 1),
                           sqlite3_column_int64(row, 2)};
    return true;
}

void store_put_binding_problem(Store *store, JobId job, const char *problem) {
    sql_write(store, "REPLACE INTO binding_problems VALUES (?, ?)",
              SQL_VALUES(sql_id(job), sql_bytes(problem)));
}

char *store_get_binding_problem(Store *store, JobId job) {
    CLEANUP(sqlite3_resetp)
    sqlite3_stmt *row =
        sql_query(store, "SELECT problem FROM binding_problems WHERE job = ?", SQL_VALUES(sql_id(job)));
    return sql_step(store, row) > 0 ? string_copy(sql_column_text(row, 0)) : NULL;
}
