#include "store/announcements.h"

#include "store/sql.h"

void store_add_announcement(Store *store, const char *text) {
    sql_write(store, "INSERT INTO announcements (text) VALUES (?)", SQL_VALUES(sql_text(text)));
}

int64_t store_next_announcement(Store *store, int64_t after, char **ret_text) {
    CLEANUP(sqlite3_resetp)
    sqlite3_stmt *row =
        sql_query(store, "SELECT turn, text FROM announcements WHERE turn > ? ORDER BY turn LIMIT 1",
                  SQL_VALUES(sql_integer(after)));
    if (sql_step(store, row) <= 0)
        return 0;
    *ret_text = string_copy(sql_column_text(row, 1));
    return sqlite3_column_int64(row, 0);
}

void store_drop_announcement(Store *store, int64_t turn) {
    sql_write(store, "DELETE FROM announcements WHERE turn = ?", SQL_VALUES(sql_integer(turn)));
}

bool store_mark_announced(Store *store, JobId id, NotificationType type) {
    sql_write(store, "UPDATE jobs SET announced = announced | ?2 WHERE id = ?1 AND announced & ?2 = 0",
              SQL_VALUES(sql_id(id), sql_integer(1 << type)));
    return store->failure == 0 && sqlite3_changes(store->db) > 0;
}

void store_conclude_hosted_job(Store *store, const StoredJob *row, const StoredJob *end) {
    int64_t log_bytes = MAX(row->log_bytes, 0);
    history_count(store, row, -1, -log_bytes);
    history_count(store, end, 1, log_bytes);
    sql_write(store,
              "UPDATE jobs SET state = ?, attempt = ?, exit_code = ?, signal = ?, reason = ? WHERE id = ?",
              SQL_VALUES(sql_integer(end->progress.state), sql_integer(end->progress.attempt),
                         sql_optional(end->exit_code, NO_STATUS), sql_optional(end->signal, NO_STATUS),
                         sql_bytes(end->reason), sql_id(row->id)));
}

void store_add_cleanup_report(Store *store, JobId id, CleanupState state, const char *reason) {
    sql_write(store, "REPLACE INTO cleanup_reports VALUES (?, ?, ?)",
              SQL_VALUES(sql_id(id), sql_integer(state), sql_bytes(reason)));
}

void store_visit_cleanup_reports(Store *store, int64_t count_max, CleanupReportVisitor *visit,
                                 void *userdata) {
    CLEANUP(sqlite3_resetp)
    sqlite3_stmt *row = sql_query(store, "SELECT job, state, reason FROM cleanup_reports LIMIT ?",
                                  SQL_VALUES(sql_integer(count_max)));
    while (sql_step(store, row) > 0)
        visit((JobId)sqlite3_column_int64(row, 0), (CleanupState)sqlite3_column_int(row, 1),
              sql_column_text(row, 2), userdata);
}

void store_drop_cleanup_report(Store *store, JobId id) {
    sql_write(store, "DELETE FROM cleanup_reports WHERE job = ?", SQL_VALUES(sql_id(id)));
}
