#include "store/graces.h"

#include "store/sql.h"

void store_begin_grace(Store *store, JobId job, usec_t since) {
    sql_write(store, "REPLACE INTO graces VALUES (?, ?)",
              SQL_VALUES(sql_integer((int64_t)job), sql_integer(since)));
}

void store_end_grace(Store *store, JobId job) {
    sql_write(store, "DELETE FROM graces WHERE job = ?", SQL_VALUES(sql_integer((int64_t)job)));
}

usec_t store_grace_since(Store *store, JobId job) {
    return sql_number(store, "SELECT since FROM graces WHERE job = ?", SQL_VALUES(sql_integer((int64_t)job)));
}
