#include "store/staging.h"

#include "store/sql.h"

#define DROPPED_AT_ONCE 200

static Stage *stage_new(Store *store, JobId first, JobId last) {
    Stage *stage = NEW(Stage);
    *stage = (Stage){first, last, first};
    list_append(&store->stages, &stage->of_store);
    return stage;
}

Stage *store_add_stage(Store *store, size_t ids) {
    Stage *stage = stage_new(store, store->next_id, store->next_id + ids - 1);
    store->next_id += ids;
    sql_write(store, "INSERT INTO stages VALUES (?, ?)",
              SQL_VALUES(sql_id(stage->first), sql_id(stage->last)));
    return stage;
}

List *store_stages(Store *store) {
    return &store->stages;
}

void store_enter_stage(Store *store, Stage *stage) {
    store->entered = stage;
}

const Stage *store_entered_stage(const Store *store) {
    return store->entered;
}

bool store_is_staged(const Store *store, JobId id) {
    list_foreach (Stage, stage, &store->stages, of_store) {
        if (id >= stage->first && id <= stage->last)
            return !stage->is_shown && stage != store->entered;
    }
    return false;
}

static void drop_mark(Store *store, const Stage *stage) {
    sql_write(store, "DELETE FROM stages WHERE first = ?", SQL_VALUES(sql_id(stage->first)));
}

void store_show_stage(Store *store, Stage *stage) {
    stage->is_shown = true;
    drop_mark(store, stage);
}

bool store_drop_staged(Store *store, const Stage *stage) {
    store_begin(store); /* so that a failed read fails the commit */
    JobId next =
        (JobId)sql_number(store, "SELECT min(id) FROM jobs WHERE id >= ?", SQL_VALUES(sql_id(stage->first)));
    bool has_jobs = next > 0 && next <= stage->last;
    JobId last = has_jobs ? MIN(next + DROPPED_AT_ONCE - 1, stage->last) : stage->last;
    const SqlValue *span = SQL_VALUES(sql_id(stage->first), sql_id(last));
    for (int64_t origin;
         store->failure == 0 &&
         (origin = sql_number(store, "SELECT origin FROM jobs WHERE id BETWEEN ? AND ?", span)) > 0;) {
        sql_write(store, "DELETE FROM jobs WHERE id BETWEEN ? AND ? AND +origin = ?",
                  SQL_VALUES(span[0], span[1], sql_integer(origin)));
        origin_collect(store, origin);
    }
    sql_write(store, "DELETE FROM arrays WHERE id BETWEEN ? AND ?", span);
    sql_write(store, "DELETE FROM copies WHERE job BETWEEN ? AND ?", span);
    if (!has_jobs)
        drop_mark(store, stage);
    return has_jobs && store->failure == 0;
}

void store_free_stage(Store *store, Stage *stage) {
    list_remove(&store->stages, &stage->of_store);
    free(stage);
}

static void call_is_staged(sqlite3_context *context, int count, sqlite3_value **arguments) {
    sqlite3_result_int(context,
                       store_is_staged(sqlite3_user_data(context), (JobId)sqlite3_value_int64(arguments[0])));
}

int stages_load(Store *store) {
    if (sqlite3_create_function(store->db, "is_staged", 1, SQLITE_UTF8, store, call_is_staged, NULL, NULL) !=
        SQLITE_OK)
        return sql_fail(store);
    CLEANUP(sqlite3_resetp) sqlite3_stmt *row = sql_query(store, "SELECT first, last FROM stages", NULL);
    int r;
    while ((r = sql_step(store, row)) > 0)
        stage_new(store, (JobId)sqlite3_column_int64(row, 0), (JobId)sqlite3_column_int64(row, 1));
    return r;
}
