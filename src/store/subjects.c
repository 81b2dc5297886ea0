/* The rows of subjects. */
#include "store/sql.h"

void store_put_subject(Store *store, const StoredSubject *subject) {
    SqlValue uid = sql_integer(subject->uid), name = sql_bytes(subject->name);
    if (subject->proximity == PROXIMITY_DISTANT)
        sql_write(store, "DELETE FROM subjects WHERE uid = ? AND name = ?", SQL_VALUES(uid, name));
    else
        sql_write(store, "REPLACE INTO subjects VALUES (?, ?, ?, ?)",
                  SQL_VALUES(uid, name, sql_integer(subject->proximity), sql_integer(subject->since)));
}

int store_visit_subjects(Store *store, void (*visit)(const StoredSubject *subject, void *userdata),
                         void *userdata) {
    CLEANUP(sqlite3_resetp)
    sqlite3_stmt *row =
        sql_query(store, "SELECT uid, name, proximity, since FROM subjects ORDER BY since", NULL);
    int r;
    while ((r = sql_step(store, row)) > 0)
        visit(&(StoredSubject){(uid_t)sqlite3_column_int64(row, 0), sql_column_text(row, 1),
                               (Proximity)sqlite3_column_int(row, 2), sqlite3_column_int64(row, 3)},
              userdata);
    return r;
}
