#include "store/bills.h"

#include "store/sql.h"

static bool has_room(Store *store, uid_t uid, const char *pool, const char *account, int64_t day) {
    return sql_number(
               store,
               "SELECT CASE WHEN EXISTS (SELECT 1 FROM bills WHERE (day, uid, pool, account) ="
               " (?1, ?2, ?3, ?4)) THEN 0 ELSE (SELECT count(*) FROM bills WHERE (day, uid) = (?1, ?2)) END",
               SQL_VALUES(sql_integer(day), sql_integer(uid), sql_text(pool), sql_bytes(account))) <
           BILL_ROWS_MAX;
}

void store_add_charge(Store *store, const StoredJob *job, const char *pool, const char *account, int64_t day,
                      const BillSums *sums) {
    if (!account || !has_room(store, job->uid, pool, account, day))
        account = "";
    sql_write(store, "UPDATE jobs SET charge = charge + ? WHERE id = ?",
              SQL_VALUES(sql_integer(sums->charge), sql_id(job->id)));
    sql_write(store,
              "INSERT INTO bills VALUES (?1, ?2, ?3, ?8, ?4, ?5, ?6, ?7)"
              " ON CONFLICT (day, uid, pool, account) DO UPDATE SET"
              " attempts = attempts + ?4, cpu_usec = cpu_usec + ?5, charge = charge + ?6,"
              " static_charge = static_charge + ?7",
              SQL_VALUES(sql_integer(day), sql_integer(job->uid), sql_text(pool), sql_integer(sums->attempts),
                         sql_integer(sums->cpu_usec), sql_integer(sums->charge),
                         sql_integer(sums->static_charge), sql_bytes(account)));
    /* Days are counted, not dated, so that a clock that jumps ahead erases nothing. */
    if (store_get_number(store, "billed_day") == day)
        return;
    store_set_number(store, "billed_day", day);
    sql_write(
        store,
        "DELETE FROM bills WHERE day NOT IN (SELECT day FROM bills GROUP BY day ORDER BY day DESC LIMIT ?)",
        SQL_VALUES(sql_integer(BILL_DAYS_KEPT)));
}

int store_visit_bill(Store *store, const BillQuery *query,
                     void (*visit)(const char *key, const BillSums *sums, void *userdata), void *userdata) {
    CLEANUP(sqlite3_resetp)
    sqlite3_stmt *row =
        sql_query(store,
                  "SELECT CASE ?4 WHEN 0 THEN uid WHEN 1 THEN pool WHEN 2 THEN date(day * 86400, 'unixepoch')"
                  " WHEN 3 THEN strftime('%Y-%m', day * 86400, 'unixepoch') WHEN 4 THEN account END,"
                  " sum(attempts), sum(cpu_usec), sum(charge), sum(static_charge) FROM bills"
                  " WHERE day BETWEEN ?2 AND ?3 AND (?1 IS NULL OR uid = ?1) GROUP BY 1 ORDER BY 1",
                  SQL_VALUES(sql_optional(query->uid, EVERY_USER), sql_integer(query->first_day),
                             sql_integer(query->last_day), sql_integer(query->key)));
    int r;
    while ((r = sql_step(store, row)) > 0) {
        BillSums sums = {sqlite3_column_int64(row, 1), sqlite3_column_int64(row, 2),
                         sqlite3_column_int64(row, 3), sqlite3_column_int64(row, 4)};
        visit(sql_column_text(row, 0) ?: "", &sums, userdata);
    }
    return r;
}
