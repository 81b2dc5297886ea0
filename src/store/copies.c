/* A row's state is 0 at first, 1 once it is marked, and 2 once it is erased. Its subject is NULL where a
 * store of format 1 did not say, and then stands for any. */
#include "store/copies.h"

#include "store/sql.h"
#include "store/wipe.h"

#define OF_SUBJECT "(?2 IS NULL OR subject IS NULL OR subject = ?2)"

void store_note_copy(Store *store, JobId id, uid_t uid, const char *subject) {
    sql_write(store, "INSERT INTO copies VALUES (?, ?, ?, 0)",
              SQL_VALUES(sql_id(id), sql_integer(uid), sql_bytes(subject)));
}

void store_inherit_copy(Store *store, JobId id, JobId original) {
    sql_write(store, "INSERT INTO copies SELECT ?, uid, subject, state FROM copies WHERE job = ?",
              SQL_VALUES(sql_id(id), sql_id(original)));
}

void store_mark_copies(Store *store, uid_t uid, const char *subject) {
    sql_write(store, "UPDATE copies SET state = 1 WHERE state = 0 AND uid = ?1 AND " OF_SUBJECT,
              SQL_VALUES(sql_integer(uid), sql_bytes(subject)));
}

int64_t store_count_marked_copies(Store *store, uid_t uid, const char *subject) {
    return sql_number(
        store, "SELECT count(*) FROM copies WHERE state = 1 AND (?1 IS NULL OR uid = ?1) AND " OF_SUBJECT,
        SQL_VALUES(sql_optional(uid, EVERY_USER), sql_bytes(subject)));
}

JobIds store_due_copies(Store *store, int64_t count_max) {
    CLEANUP(sqlite3_resetp)
    sqlite3_stmt *row =
        sql_query(store,
                  "SELECT job FROM copies c WHERE state = 1"
                  " AND NOT EXISTS (SELECT 1 FROM jobs WHERE id = c.job AND ended_at IS NULL)"
                  " AND NOT EXISTS (SELECT 1 FROM deliveries WHERE job = c.job)"
                  " AND NOT EXISTS (SELECT 1 FROM cleanups WHERE job = c.job AND state < 2)"
                  " AND NOT EXISTS (SELECT 1 FROM notices WHERE job = c.job AND due > 0) LIMIT ?",
                  SQL_VALUES(sql_integer(count_max)));
    JobIds ids = {};
    while (sql_step(store, row) > 0)
        job_ids_push(&ids, (JobId)sqlite3_column_int64(row, 0));
    return ids;
}

void store_erase_copy(Store *store, JobId id, const char *spec) {
    const SqlValue *job = SQL_VALUES(sql_id(id));
    if (!spec) {
        sql_write(store, "DELETE FROM copies WHERE job = ?", job);
        return;
    }
    store_revise_job(store, id, spec, false, false);
    sql_write(store, "UPDATE orphan_notices SET spec = ? WHERE job = ?",
              SQL_VALUES(sql_text(spec), sql_id(id)));
    /* Where its --result has just changed, the refusal may quote the earlier one. */
    sql_write(store,
              "UPDATE results SET refusal = 'it was not kept, for a reason that has been erased'"
              " WHERE job = ? AND moved AND refusal IS NOT NULL",
              job);
    sql_write(store, "UPDATE copies SET state = 2 WHERE job = ?", job);
    store_need_wipe(store, WIPE_NOW);
}

bool store_copy_is_erased(Store *store, JobId id) {
    return sql_number(store, "SELECT state = 2 FROM copies WHERE job = ?", SQL_VALUES(sql_id(id)));
}
