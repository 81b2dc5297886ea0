#include "store/templates.h"

#include "store/sql.h"

/* A --key cannot hold a NUL. */
#define START_KEY "CAST(?2 || x'00' || ?3 || x'00' || ?4 AS BLOB)"
#define START_VALUES(start)                                                                                  \
    sql_text((start)->template), sql_bytes((start)->subject ?: ""), sql_bytes((start)->key)

static int64_t origin_of(Store *store, uid_t uid, const char *name) {
    return sql_number(store, "SELECT origin FROM templates WHERE uid = ? AND name = ?",
                      SQL_VALUES(sql_integer(uid), sql_text(name)));
}

void store_put_template(Store *store, const StoredTemplate *template) {
    int64_t earlier = origin_of(store, template->uid, template->name);
    sql_write(store, "REPLACE INTO templates VALUES (?, ?, ?, ?, 0)",
              SQL_VALUES(sql_integer(template->uid), sql_text(template->name), sql_integer(template->origin),
                         sql_text(template->definition)));
    origin_collect(store, earlier);
    store_need_wipe(store, earlier > 0 ? WIPE_NOW : WIPE_NONE);
}

void store_drop_template(Store *store, uid_t uid, const char *name) {
    int64_t origin = origin_of(store, uid, name);
    sql_write(store, "DELETE FROM templates WHERE uid = ? AND name = ?",
              SQL_VALUES(sql_integer(uid), sql_text(name)));
    origin_collect(store, origin);
    store_need_wipe(store, WIPE_NOW);
}

bool store_template_is_unchecked(Store *store, uid_t uid, const char *name) {
    return !sql_number(store, "SELECT NOT unchecked FROM templates WHERE uid = ? AND name = ?",
                       SQL_VALUES(sql_integer(uid), sql_text(name)));
}

void store_release_origin(Store *store, int64_t origin) {
    origin_collect(store, origin);
}

int64_t store_count_templates(Store *store, uid_t uid) {
    return sql_number(store, "SELECT count(*) FROM templates WHERE uid = ?", SQL_VALUES(sql_integer(uid)));
}

int store_visit_templates(Store *store, uid_t uid, const char *name,
                          void (*visit)(const StoredTemplate *template, void *userdata), void *userdata) {
    CLEANUP(sqlite3_resetp)
    sqlite3_stmt *row = sql_query(store,
                                  "SELECT name, origin, definition FROM templates WHERE uid = ?1 AND name = "
                                  "coalesce(?2, name) ORDER BY name",
                                  SQL_VALUES(sql_integer(uid), sql_text(name)));
    int r;
    while ((r = sql_step(store, row)) > 0)
        visit(&(StoredTemplate){uid, sql_column_text(row, 0), sqlite3_column_int64(row, 1),
                                sql_column_text(row, 2)},
              userdata);
    return r;
}

JobId store_find_start(Store *store, const StartKey *key) {
    return (JobId)sql_number(store, "SELECT id FROM jobs WHERE uid = ?1 AND key = " START_KEY,
                             SQL_VALUES(sql_integer(key->uid), START_VALUES(key)));
}

void store_key_start(Store *store, const StartKey *key, JobId id) {
    sql_write(store, "UPDATE jobs SET key = " START_KEY " WHERE id = ?1",
              SQL_VALUES(sql_id(id), START_VALUES(key)));
}
