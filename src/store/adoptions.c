/* The rows of adopted units. */
#include "store/sql.h"

void store_put_adoption(Store *store, const Adoption *adoption) {
    sql_write(store, "REPLACE INTO adoptions VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
              SQL_VALUES(sql_text(adoption->unit), sql_integer(adoption->uid), sql_bytes(adoption->subject),
                         sql_integer(adoption->proximity), sql_integer(adoption->stop),
                         sql_integer((int64_t)adoption->earlier_weight), sql_integer(adoption->idle_usec),
                         sql_bytes(adoption->health)));
}

void store_drop_adoption(Store *store, const char *unit) {
    sql_write(store, "DELETE FROM adoptions WHERE unit = ?", SQL_VALUES(sql_text(unit)));
}

int store_visit_adoptions(Store *store, void (*visit)(const Adoption *adoption, void *userdata),
                          void *userdata) {
    CLEANUP(sqlite3_resetp)
    sqlite3_stmt *row = sql_query(
        store, "SELECT unit, uid, subject, proximity, stop, earlier_weight, idle_usec, health FROM adoptions",
        NULL);
    int r;
    while ((r = sql_step(store, row)) > 0)
        visit(&(Adoption){(char *)sql_column_text(row, 0), (uid_t)sqlite3_column_int64(row, 1),
                          (char *)sql_column_text(row, 2), (Proximity)sqlite3_column_int(row, 3),
                          sqlite3_column_int(row, 4), (uint64_t)sqlite3_column_int64(row, 5),
                          sqlite3_column_int64(row, 6), (char *)sql_column_text(row, 7)},
              userdata);
    return r;
}
