#include "store/owners.h"

#include "store/sql.h"

char *store_owner_account(Store *store, uid_t uid) {
    CLEANUP(sqlite3_resetp)
    sqlite3_stmt *row =
        sql_query(store, "SELECT account FROM owners WHERE uid = ?", SQL_VALUES(sql_integer(uid)));
    return sql_step(store, row) > 0 ? string_copy(sql_column_text(row, 0)) : NULL;
}

void store_put_owner(Store *store, uid_t uid, const char *account) {
    sql_write(store, "REPLACE INTO owners VALUES (?, ?)", SQL_VALUES(sql_integer(uid), sql_bytes(account)));
    sql_write(store, "DELETE FROM memberships WHERE uid = ?", SQL_VALUES(sql_integer(uid)));
}

bool store_was_member(Store *store, uid_t uid, gid_t gid) {
    return !sql_number(store, "SELECT NOT EXISTS (SELECT 1 FROM memberships WHERE uid = ? AND gid = ?)",
                       SQL_VALUES(sql_integer(uid), sql_integer(gid)));
}

void store_put_member(Store *store, uid_t uid, gid_t gid) {
    sql_write(store, "INSERT INTO memberships VALUES (?, ?)", SQL_VALUES(sql_integer(uid), sql_integer(gid)));
}
