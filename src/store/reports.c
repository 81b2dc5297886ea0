#include "store/reports.h"

#include <math.h>

#include "store/sql.h"

void store_set_report(Store *store, JobId job, const JobReport *report) {
    sql_write(store, "REPLACE INTO reports VALUES (?, ?, ?, ?)",
              SQL_VALUES(sql_id(job), sql_integer(llround(report->fraction * 1e6)), sql_text(report->text),
                         sql_integer(report->at)));
}

bool store_get_report(Store *store, JobId job, JobReport *ret) {
    CLEANUP(sqlite3_resetp)
    sqlite3_stmt *row =
        sql_query(store, "SELECT millionths, text, at FROM reports WHERE job = ?", SQL_VALUES(sql_id(job)));
    if (sql_step(store, row) <= 0)
        return false;
    *ret = (JobReport){(double)sqlite3_column_int64(row, 0) / 1e6, .at = sqlite3_column_int64(row, 2)};
    snprintf(ret->text, sizeof(ret->text), "%s", sql_column_text(row, 1) ?: "");
    return true;
}
