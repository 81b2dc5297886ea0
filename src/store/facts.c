#include "store/facts.h"

#include "format/spec.h"
#include "store/sql.h"

#define FACT_KEY(fact) sql_integer((fact)->uid), sql_bytes((fact)->subject), sql_text((fact)->key)

void store_put_fact(Store *store, const StoredFact *fact) {
    if (fact->value)
        sql_write(store, "REPLACE INTO facts VALUES (?, ?, ?, ?, ?, ?)",
                  SQL_VALUES(FACT_KEY(fact), sql_text(fact->value), sql_integer(fact->at),
                             sql_optional(fact->expires_at, USEC_NEVER)));
    else
        sql_write(store, "DELETE FROM facts WHERE uid = ? AND subject = ? AND key = ?",
                  SQL_VALUES(FACT_KEY(fact)));
}

static int visit_rows(Store *store, const char *sql, const SqlValue *values, FactVisitor *visit,
                      void *userdata) {
    CLEANUP(sqlite3_resetp) sqlite3_stmt *row = sql_query(store, sql, values);
    int r;
    while ((r = sql_step(store, row)) > 0)
        visit(&(StoredFact){(uid_t)sqlite3_column_int64(row, 0), sql_column_text(row, 1),
                            sql_column_text(row, 2), sql_column_text(row, 3), sqlite3_column_int64(row, 4),
                            sql_column_or(row, 5, USEC_NEVER)},
              userdata);
    return r;
}

int store_visit_facts(Store *store, FactVisitor *visit, void *userdata) {
    return visit_rows(store, "SELECT uid, subject, key, value, at, expires_at FROM facts", NULL, visit,
                      userdata);
}

void store_add_change(Store *store, const StoredFact *fact) {
    sql_write(store, "INSERT INTO changes VALUES (?, ?, ?, ?, ?, ?)",
              SQL_VALUES(FACT_KEY(fact), sql_text(fact->value), sql_integer(fact->at),
                         sql_integer(fact->observed_at)));
    const SqlValue *user = SQL_VALUES(sql_integer(fact->uid));
    if (sql_number(store, "SELECT count FROM change_counts WHERE uid = ?", user) > CHANGES_PER_USER_MAX)
        sql_write(store, "DELETE FROM changes WHERE rowid = (SELECT min(rowid) FROM changes WHERE uid = ?)",
                  user);
}

usec_t store_last_observed(Store *store, uid_t uid, const char *subject, const char *key) {
    return sql_number(
        store,
        "SELECT observed_at FROM (SELECT rowid AS n, * FROM changes WHERE uid = ? AND subject = ?"
        " ORDER BY rowid DESC LIMIT ?) WHERE key = ? ORDER BY n DESC LIMIT 1",
        SQL_VALUES(sql_integer(uid), sql_bytes(subject), sql_integer(CHANGES_PER_SUBJECT_MAX),
                   sql_text(key)));
}

int store_visit_changes(Store *store, uid_t uid, const char *subject, FactVisitor *visit, void *userdata) {
    return visit_rows(store,
                      "SELECT uid, subject, key, value, at, NULL FROM (SELECT rowid AS n, * FROM changes"
                      " WHERE uid = ? AND subject = ? ORDER BY rowid DESC LIMIT ?) ORDER BY n",
                      SQL_VALUES(sql_integer(uid), sql_bytes(subject), sql_integer(CHANGES_PER_SUBJECT_MAX)),
                      visit, userdata);
}

void store_erase_changes(Store *store, uid_t uid, const char *subject) {
    if (subject)
        sql_write(store, "DELETE FROM changes WHERE uid = ? AND subject = ?",
                  SQL_VALUES(sql_integer(uid), sql_bytes(subject)));
    else
        sql_write(store, "DELETE FROM changes WHERE uid = ?", SQL_VALUES(sql_integer(uid)));
    /* A trigger's problem may quote the value that its template refused. */
    sql_write(
        store,
        "UPDATE triggers SET problem = CAST('its job was refused, for a reason that has been erased' AS BLOB)"
        " WHERE uid = ?1 AND instr(CAST(problem AS TEXT), 'parameter ') AND (?2 IS NULL OR instr(definition, "
        "'\"for_base64\":')"
        " OR CAST(coalesce(json_extract(definition, '$.for'), '" SPEC_OWN_SUBJECT "') AS BLOB) = ?2)",
        SQL_VALUES(sql_integer(uid), sql_bytes(subject)));
}

usec_t store_expire_changes(Store *store, usec_t before) {
    static const char oldest[] = "SELECT min(at) FROM changes";
    usec_t at = sql_number(store, oldest, NULL);
    if (at == 0 || at >= before)
        return at;
    sql_write(store, "DELETE FROM changes WHERE at < ?", SQL_VALUES(sql_integer(before)));
    store_need_wipe(store, WIPE_SOON);
    return sql_number(store, oldest, NULL);
}
