#include "store/triggers.h"

#include "store/sql.h"

#define KEY_VALUES(key) sql_integer((key).uid), sql_text((key).name)
#define SELECT_TRIGGERS "SELECT uid, name, definition, jobs, last_job, fired_at, problem FROM triggers"

void store_add_trigger(Store *store, TriggerKey key, const char *template, const char *definition) {
    sql_write(store, "INSERT INTO triggers VALUES (?, ?, ?, ?, 0, 0, 0, NULL)",
              SQL_VALUES(KEY_VALUES(key), sql_text(template), sql_text(definition)));
}

void store_drop_trigger(Store *store, TriggerKey key) {
    sql_write(store, "DELETE FROM triggers WHERE uid = ? AND name = ?", SQL_VALUES(KEY_VALUES(key)));
    store_drop_occurrences(store, key, USEC_NEVER);
    store_need_wipe(store, WIPE_NOW);
}

int64_t store_count_triggers(Store *store, uid_t uid) {
    return sql_number(store, "SELECT count(*) FROM triggers WHERE uid = ?", SQL_VALUES(sql_integer(uid)));
}

char *store_trigger_of(Store *store, uid_t uid, const char *template) {
    CLEANUP(sqlite3_resetp)
    sqlite3_stmt *row = sql_query(store, "SELECT name FROM triggers WHERE uid = ? AND template = ?",
                                  SQL_VALUES(sql_integer(uid), sql_text(template)));
    return sql_step(store, row) > 0 ? string_copy(sql_column_text(row, 0)) : NULL;
}

int store_visit_triggers(Store *store, uid_t uid, void (*visit)(const StoredTrigger *trigger, void *userdata),
                         void *userdata) {
    CLEANUP(sqlite3_resetp)
    sqlite3_stmt *row = uid == EVERY_USER ? sql_query(store, SELECT_TRIGGERS, NULL)
                                          : sql_query(store, SELECT_TRIGGERS " WHERE uid = ? ORDER BY name",
                                                      SQL_VALUES(sql_integer(uid)));
    int r;
    while ((r = sql_step(store, row)) > 0)
        visit(&(StoredTrigger){{(uid_t)sqlite3_column_int64(row, 0), sql_column_text(row, 1)},
                               sql_column_text(row, 2),
                               sqlite3_column_int64(row, 3),
                               (JobId)sqlite3_column_int64(row, 4),
                               sqlite3_column_int64(row, 5),
                               sql_column_text(row, 6)},
              userdata);
    return r;
}

void store_note_firing(Store *store, TriggerKey key, usec_t at, JobId job, const char *problem) {
    sql_write(store,
              "UPDATE triggers SET fired_at = ?3, jobs = jobs + (?4 > 0), last_job = max(last_job, ?4),"
              " problem = ?5 WHERE uid = ?1 AND name = ?2",
              SQL_VALUES(KEY_VALUES(key), sql_integer(at), sql_id(job), sql_bytes(problem)));
}

bool store_has_occurrence(Store *store, TriggerKey key, const char *occurrence) {
    return sql_number(store, "SELECT 1 FROM occurrences WHERE uid = ? AND name = ? AND occurrence = ?",
                      SQL_VALUES(KEY_VALUES(key), sql_bytes(occurrence)));
}

usec_t store_occurrence_until(Store *store, TriggerKey key, const char *occurrence) {
    return sql_number(store, "SELECT until FROM occurrences WHERE uid = ? AND name = ? AND occurrence = ?",
                      SQL_VALUES(KEY_VALUES(key), sql_bytes(occurrence)));
}

void store_put_occurrence(Store *store, TriggerKey key, const char *occurrence, usec_t until) {
    sql_write(store, "REPLACE INTO occurrences VALUES (?, ?, ?, ?)",
              SQL_VALUES(KEY_VALUES(key), sql_bytes(occurrence), sql_integer(until)));
}

void store_drop_occurrences(Store *store, TriggerKey key, usec_t through) {
    sql_write(store, "DELETE FROM occurrences WHERE uid = ? AND name = ? AND until <= ?",
              SQL_VALUES(KEY_VALUES(key), sql_integer(through)));
}
