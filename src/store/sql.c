#include "store/sql.h"

typedef struct Statement {
    const char *sql;
    sqlite3_stmt *prepared;
} Statement;

static int statement_compare(const void *a, const void *b) {
    return COMPARE((uintptr_t)((const Statement *)a)->sql, (uintptr_t)((const Statement *)b)->sql);
}

static void statement_free(void *item) {
    Statement *statement = item;
    sqlite3_finalize(statement->prepared);
    free(statement);
}

void sql_finalize_all(Store *store) {
    index_clear(&store->statements, statement_free);
}

static int errno_of(sqlite3 *db) {
    switch (sqlite3_errcode(db)) {
    case SQLITE_FULL:
        return ENOSPC;
    case SQLITE_CORRUPT:
    case SQLITE_NOTADB:
        return EUCLEAN;
    case SQLITE_BUSY:
        return EBUSY;
    case SQLITE_IOERR:
    case SQLITE_CANTOPEN: {
        int cause = sqlite3_system_errno(db);
        return cause == 0 || cause == ENOENT ? EIO : cause;
    }
    default:
        return EIO;
    }
}

int sql_fail(Store *store) {
    if (store->failure < 0)
        return store->failure;
    int cause = errno_of(store->db);
    snprintf(store->last_error, sizeof(store->last_error), "%s (%s)", sqlite3_errmsg(store->db),
             strerror(cause));
    if (store->writing)
        store->failure = -cause;
    return -cause;
}

const char *store_last_error(const Store *store) {
    return store->last_error;
}

int store_read_error(const Store *store, Error *error) {
    return error_set(error, EIO, "cannot read the store: %s", store->last_error);
}

static sqlite3_stmt *prepare(Store *store, const char *sql) {
    store->statements.compare = statement_compare;
    Statement *statement = index_find(&store->statements, &(Statement){.sql = sql});
    if (statement)
        return statement->prepared;
    sqlite3_stmt *prepared;
    if (sqlite3_prepare_v3(store->db, sql, -1, SQLITE_PREPARE_PERSISTENT, &prepared, NULL) != SQLITE_OK)
        return NULL;
    statement = NEW(Statement);
    *statement = (Statement){sql, prepared};
    index_add(&store->statements, statement);
    return prepared;
}

static void bind_value(sqlite3_stmt *query, int place, const SqlValue *value) {
    switch (value->type) {
    case SQL_INTEGER:
        sqlite3_bind_int64(query, place, value->integer);
        break;
    case SQL_TEXT:
        sqlite3_bind_text64(query, place, value->data, value->size, SQLITE_STATIC, SQLITE_UTF8);
        break;
    case SQL_BLOB:
        sqlite3_bind_blob64(query, place, value->data, value->size, SQLITE_STATIC);
        break;
    case SQL_NULL:
    case SQL_END:
        sqlite3_bind_null(query, place);
        break;
    }
}

sqlite3_stmt *sql_query(Store *store, const char *sql, const SqlValue *values) {
    sqlite3_stmt *query = prepare(store, sql);
    for (int i = 0; query && values && values[i].type != SQL_END; i++)
        bind_value(query, i + 1, &values[i]);
    return query;
}

int sql_step(Store *store, sqlite3_stmt *query) {
    int result = query ? sqlite3_step(query) : SQLITE_ERROR;
    return result == SQLITE_ROW ? 1 : result == SQLITE_DONE ? 0 : sql_fail(store);
}

int64_t sql_number(Store *store, const char *sql, const SqlValue *values) {
    CLEANUP(sqlite3_resetp) sqlite3_stmt *query = sql_query(store, sql, values);
    return sql_step(store, query) > 0 ? sqlite3_column_int64(query, 0) : 0;
}

uid_t sql_user(Store *store, const char *sql, const SqlValue *values) {
    CLEANUP(sqlite3_resetp) sqlite3_stmt *query = sql_query(store, sql, values);
    return sql_step(store, query) > 0 ? (uid_t)sqlite3_column_int64(query, 0) : EVERY_USER;
}

int64_t sql_digest(const char *text) {
    uint64_t hash = 0xcbf29ce484222325;
    for (; *text; text++)
        hash = (hash ^ (unsigned char)*text) * 0x100000001b3;
    return (int64_t)hash;
}

static void call_digest(sqlite3_context *context, int count, sqlite3_value **arguments) {
    const char *text = (const char *)sqlite3_value_text(arguments[0]);
    if (text)
        sqlite3_result_int64(context, sql_digest(text));
}

int sql_add_functions(Store *store) {
    int result = sqlite3_create_function(store->db, "digest", 1, SQLITE_UTF8 | SQLITE_DETERMINISTIC, NULL,
                                         call_digest, NULL, NULL);
    return result == SQLITE_OK ? 0 : sql_fail(store);
}

Identity sql_column_identity(sqlite3_stmt *row) {
    size_t count = (size_t)sqlite3_column_bytes(row, 2) / sizeof(gid_t);
    gid_t *groups = NEW_ARRAY(gid_t, count);
    if (count > 0)
        memcpy(groups, sqlite3_column_blob(row, 2), count * sizeof(gid_t));
    return (Identity){(uid_t)sqlite3_column_int64(row, 0), (gid_t)sqlite3_column_int64(row, 1), groups,
                      count};
}

int store_lock(Store *store) {
    if (store->locked || store->failure < 0)
        return store->failure;
    CLEANUP(sqlite3_resetp) sqlite3_stmt *begin = sql_query(store, "BEGIN IMMEDIATE", NULL);
    int r = sql_step(store, begin);
    store->locked = r >= 0;
    return r;
}

void store_begin(Store *store) {
    if (store->writing)
        return;
    store->writing = true;
    store_lock(store);
    redo_replay(store);
}

void sql_write(Store *store, const char *sql, const SqlValue *values) {
    store_begin(store);
    redo_note(store, sql, values);
    if (store->failure == 0)
        sql_number(store, sql, values);
}

bool store_is_writing(const Store *store) {
    return store->writing;
}

void store_mark(Store *store) {
    sql_write(store, "SAVEPOINT mark", NULL);
    store->redo.marked = store->redo.count;
}

void store_unmark(Store *store, bool keep) {
    if (!keep) {
        sql_write(store, "ROLLBACK TO mark", NULL);
        redo_truncate(store, store->redo.marked);
        row_cache_clear(store);
    }
    sql_write(store, "RELEASE mark", NULL);
}

int store_commit(Store *store, Error *error) {
    if (!store->writing) {
        if (store->locked)
            sql_number(store, "ROLLBACK", NULL);
        store->locked = false;
        return 0;
    }
    if (store->failure == 0)
        store->failure = ids_reserve(store);
    sql_write(store, "COMMIT", NULL);
    int r = store->failure;
    if (r < 0) {
        error_format(error, "cannot write the store: %s", store->last_error);
        sqlite3_exec(store->db, "ROLLBACK", NULL, NULL, NULL);
        row_cache_clear(store);
        /* The pages of the failed write may be all that fills the disk. */
        sqlite3_wal_checkpoint_v2(store->db, NULL, SQLITE_CHECKPOINT_PASSIVE, NULL, NULL);
    } else {
        redo_truncate(store, 0);
    }
    store->locked = store->writing = false;
    store->failure = 0;
    return r;
}

int64_t store_get_number(Store *store, const char *key) {
    return sql_number(store, "SELECT value FROM numbers WHERE key = ?", SQL_VALUES(sql_text(key)));
}

void store_set_number(Store *store, const char *key, int64_t value) {
    sql_write(store, "REPLACE INTO numbers VALUES (?, ?)", SQL_VALUES(sql_text(key), sql_integer(value)));
}

char *store_get_text(Store *store, const char *key) {
    CLEANUP(sqlite3_resetp)
    sqlite3_stmt *row = sql_query(store, "SELECT value FROM texts WHERE key = ?", SQL_VALUES(sql_text(key)));
    return sql_step(store, row) > 0 ? string_copy(sql_column_text(row, 0) ?: "") : NULL;
}

void store_set_text(Store *store, const char *key, const char *value) {
    if (value)
        sql_write(store, "REPLACE INTO texts VALUES (?, ?)", SQL_VALUES(sql_text(key), sql_bytes(value)));
    else
        sql_write(store, "DELETE FROM texts WHERE key = ?", SQL_VALUES(sql_text(key)));
}
