#include "store/accounts.h"

#include "store/sql.h"

void store_put_account(Store *store, uid_t uid, const char *name, AccountTerms terms) {
    if (account_terms_are_usual(terms))
        sql_write(store, "DELETE FROM accounts WHERE uid = ? AND name = ?",
                  SQL_VALUES(sql_integer(uid), sql_bytes(name)));
    else
        sql_write(store, "REPLACE INTO accounts VALUES (?, ?, ?, ?)",
                  SQL_VALUES(sql_integer(uid), sql_bytes(name), sql_integer(terms.weight),
                             sql_optional(terms.running_max, NO_LIMIT)));
}

int store_visit_accounts(Store *store,
                         void (*visit)(uid_t uid, const char *name, AccountTerms terms, void *userdata),
                         void *userdata) {
    CLEANUP(sqlite3_resetp)
    sqlite3_stmt *row = sql_query(store, "SELECT uid, name, weight, running_max FROM accounts", NULL);
    int r;
    while ((r = sql_step(store, row)) > 0)
        visit((uid_t)sqlite3_column_int64(row, 0), sql_column_text(row, 1),
              (AccountTerms){sqlite3_column_int64(row, 2), sql_column_or(row, 3, NO_LIMIT)}, userdata);
    return r;
}
