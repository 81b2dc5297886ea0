/* Prepared statements and the open transaction, for the store's own files. */
#pragma once

#include <sqlite3.h>

#include "base/index.h"
#include "base/memory.h"
#include "format/membership.h"
#include "store/staging.h"
#include "store/wipe.h"

#define ROW_CACHE_SIZE 128
/* Leaves out the attempts that this host runs for a fleet, whose ids begin at FLEET_FIRST_ID. */
#define SQL_IS_LOCAL "id < 1000000000"

typedef struct RedoLog {
    struct RedoWrite *writes;
    size_t count, bytes;
    size_t marked; /* the count at store_mark() */
    unsigned depth;
} RedoLog;

struct Store {
    sqlite3 *db;
    int state_fd;
    Index statements;
    bool locked, writing; /* a transaction is open; and something has been written, or has failed to be */
    WipeNeed wipe_need;
    int failure; /* in the open transaction */
    char last_error[200];
    JobId next_id, id_ceiling;
    List stages;
    Stage *entered;
    RedoLog redo;
    StoredJob rows[ROW_CACHE_SIZE]; /* an id of 0 marks a free place */
};

typedef struct SqlValue {
    enum {
        SQL_END,
        SQL_NULL,
        SQL_INTEGER,
        SQL_TEXT,
        SQL_BLOB
    } type;
    int64_t integer;
    const void *data;
    size_t size;
} SqlValue;

static inline SqlValue sql_integer(int64_t value) {
    return (SqlValue){SQL_INTEGER, .integer = value};
}

static inline SqlValue sql_id(JobId id) {
    return sql_integer((int64_t)id);
}

static inline SqlValue sql_optional(int64_t value, int64_t absent) {
    return value == absent ? (SqlValue){SQL_NULL} : sql_integer(value);
}

static inline SqlValue sql_blob(const void *data, size_t size) {
    return (SqlValue){SQL_BLOB, .data = data ?: "", .size = size};
}

/* Users' bytes, which need not be UTF-8. */
static inline SqlValue sql_bytes(const char *bytes) {
    return bytes ? sql_blob(bytes, strlen(bytes)) : (SqlValue){SQL_NULL};
}

static inline SqlValue sql_text(const char *text) {
    return text ? (SqlValue){SQL_TEXT, .data = text, .size = strlen(text)} : (SqlValue){SQL_NULL};
}

#define SQL_VALUES(...) ((const SqlValue[]){__VA_ARGS__, {SQL_END}})

/* The text must be a constant: its address names the prepared statement. Values may be NULL, and must last
 * as long as the query. Reset the result with CLEANUP(sqlite3_resetp). */
sqlite3_stmt *sql_query(Store *store, const char *sql, const SqlValue *values);
DEFINE_CLEANUP(sqlite3_stmt *, sqlite3_reset)
/* 1 for a row, 0 at the end. A query that could not be prepared is NULL, and fails here. */
int sql_step(Store *store, sqlite3_stmt *query);
/* The first column of the first row; 0 if there is none. */
int64_t sql_number(Store *store, const char *sql, const SqlValue *values);
/* The same for a uid; EVERY_USER if there is none. */
uid_t sql_user(Store *store, const char *sql, const SqlValue *values);
void sql_write(Store *store, const char *sql, const SqlValue *values);
int sql_fail(Store *store);
void sql_finalize_all(Store *store);
/* FNV-1a. The second offers it to statements as digest(), which is NULL for NULL. */
int64_t sql_digest(const char *text);
int sql_add_functions(Store *store);

static inline int64_t sql_column_or(sqlite3_stmt *row, int column, int64_t absent) {
    return sqlite3_column_type(row, column) == SQLITE_NULL ? absent : sqlite3_column_int64(row, column);
}

static inline const char *sql_column_text(sqlite3_stmt *row, int column) {
    return (const char *)sqlite3_column_text(row, column);
}

/* From the first three columns: uid, gid and groups. The caller frees the groups. */
Identity sql_column_identity(sqlite3_stmt *row);

/* row_cache.c */
void row_cache_open(Store *store);
/* A copy, if it has one. */
bool row_cache_get(const Store *store, JobId id, StoredJob *ret);
void row_cache_put(Store *store, const StoredJob *job);
void row_cache_clear(Store *store);

/* redo.c */
void redo_note(Store *store, const char *sql, const SqlValue *values);
void redo_replay(Store *store);
/* Keeps only the first so many. */
void redo_truncate(Store *store, size_t count);

/* schema.c */
int schema_apply(Store *store, int64_t format);

/* ids.c */
/* 0 if the state directory has none. */
JobId ids_read_ceiling(int state_fd);
void ids_load(Store *store);
bool ids_were_given(const Store *store);
int ids_reserve(Store *store);

/* jobs.c: drops an origin that no job, template or unfinished workflow has. */
void origin_collect(Store *store, int64_t id);

/* revocations.c */
/* For a token that is about to be dropped. */
void revocations_add(Store *store, uid_t uid, const char *name);
/* Drops those that an older copy of the store has brought back. */
int revocations_apply(Store *store);

/* wipe.c */
const char *wipe_vfs(void);
/* If that fails, as for want of space, the store is as it was. */
void wipe_old_pages(Store *store);

/* history.c */
void history_count(Store *store, const StoredJob *job, int64_t jobs, int64_t log_bytes);
