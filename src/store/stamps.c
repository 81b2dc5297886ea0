#include "store/stamps.h"

#include "store/sql.h"

#define OF_KEY " WHERE uid = ?1 AND subject = ?2 AND key = ?3"
#define FORGOTTEN " FROM stamps WHERE over_at < ?1 AND serial <= ?2"

void store_put_stamp(Store *store, const Stamp *stamp) {
    sql_write(store, "REPLACE INTO stamps VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
              SQL_VALUES(sql_integer(stamp->uid), sql_bytes(stamp->subject), sql_text(stamp->key),
                         sql_integer(stamp->stamp), sql_text(stamp->author), sql_integer(stamp->at),
                         sql_optional(stamp->over_at, USEC_NEVER), sql_integer(stamp->serial)));
}

int64_t store_get_stamp(Store *store, uid_t uid, const char *subject, const char *key, char **ret_author) {
    CLEANUP(sqlite3_resetp)
    sqlite3_stmt *row = sql_query(store, "SELECT stamp, author FROM stamps" OF_KEY,
                                  SQL_VALUES(sql_integer(uid), sql_bytes(subject), sql_text(key)));
    bool is_known = sql_step(store, row) > 0;
    *ret_author = is_known ? string_copy(sql_column_text(row, 1)) : NULL;
    return is_known ? sqlite3_column_int64(row, 0)
                    : sql_number(store, "SELECT stamp FROM forgotten_stamps WHERE uid = ?",
                                 SQL_VALUES(sql_integer(uid)));
}

void store_renumber_stamp(Store *store, uid_t uid, const char *subject, const char *key, int64_t serial) {
    sql_write(store, "UPDATE stamps SET serial = ?4" OF_KEY,
              SQL_VALUES(sql_integer(uid), sql_bytes(subject), sql_text(key), sql_integer(serial)));
}

int store_visit_stamps(Store *store, int64_t after, int64_t count, StampVisitor *visit, void *userdata) {
    CLEANUP(sqlite3_resetp)
    sqlite3_stmt *row =
        sql_query(store,
                  "SELECT uid, subject, key, stamp, author, at, over_at, serial FROM stamps WHERE serial > ?1"
                  " AND serial <= (SELECT max(serial) FROM (SELECT serial FROM stamps WHERE serial > ?1"
                  " ORDER BY serial LIMIT ?2)) ORDER BY serial",
                  SQL_VALUES(sql_integer(after), sql_integer(count)));
    int r;
    while ((r = sql_step(store, row)) > 0)
        visit(&(Stamp){(uid_t)sqlite3_column_int64(row, 0), sql_column_text(row, 1) ?: "",
                       sql_column_text(row, 2), sqlite3_column_int64(row, 3), sql_column_text(row, 4),
                       sqlite3_column_int64(row, 5), sql_column_or(row, 6, USEC_NEVER),
                       sqlite3_column_int64(row, 7)},
              userdata);
    return r;
}

int64_t store_highest_stamp(Store *store) {
    return sql_number(
        store,
        "SELECT max(stamp) FROM (SELECT stamp FROM stamps UNION ALL SELECT stamp FROM forgotten_stamps)",
        NULL);
}

int64_t store_highest_serial(Store *store) {
    return sql_number(store, "SELECT max(serial) FROM stamps", NULL);
}

void store_forget_stamps(Store *store, usec_t before, int64_t sent_through) {
    const SqlValue *values = SQL_VALUES(sql_integer(before), sql_integer(sent_through));
    if (!sql_number(store, "SELECT EXISTS (SELECT 1" FORGOTTEN ")", values))
        return;
    sql_write(store,
              "INSERT INTO forgotten_stamps SELECT uid, max(stamp)" FORGOTTEN
              " GROUP BY uid ON CONFLICT (uid) DO UPDATE SET stamp = max(stamp, excluded.stamp)",
              values);
    sql_write(store, "DELETE" FORGOTTEN, values);
}

void store_clear_stamps(Store *store) {
    sql_write(store, "DELETE FROM stamps", NULL);
    sql_write(store, "DELETE FROM forgotten_stamps", NULL);
}
