/* The writes that a failed commit must not lose, as statements and copies of their values. */
#include "store/sql.h"

typedef struct RedoWrite {
    const char *sql;
    SqlValue *values; /* their data follows them */
    size_t bytes;
} RedoWrite;

void store_redo_begin(Store *store) {
    store->redo.depth++;
}

void store_redo_end(Store *store) {
    store->redo.depth--;
}

bool store_has_redo(const Store *store) {
    return store->redo.count > 0;
}

void redo_note(Store *store, const char *sql, const SqlValue *values) {
    RedoLog *log = &store->redo;
    if (log->depth == 0)
        return;
    size_t count = 0, bytes = sizeof(SqlValue);
    for (; values && values[count].type != SQL_END; count++)
        bytes += sizeof(SqlValue) + values[count].size;
    if (log->bytes + bytes > STORE_REDO_BYTES_MAX)
        return;
    SqlValue *copy = must(calloc(1, bytes));
    char *data = (char *)&copy[count + 1];
    for (size_t i = 0; i < count; i++) {
        copy[i] = values[i];
        if (values[i].data)
            copy[i].data = memcpy(data, values[i].data, values[i].size);
        data += values[i].size;
    }
    GROW(log->writes, log->count);
    log->writes[log->count++] = (RedoWrite){sql, copy, bytes};
    log->bytes += bytes;
}

void redo_replay(Store *store) {
    for (size_t i = 0; i < store->redo.count && store->failure == 0; i++)
        sql_number(store, store->redo.writes[i].sql, store->redo.writes[i].values);
}

void redo_truncate(Store *store, size_t count) {
    RedoLog *log = &store->redo;
    while (log->count > count) {
        const RedoWrite *write = &log->writes[--log->count];
        log->bytes -= write->bytes;
        free(write->values);
    }
    if (count == 0)
        free(TAKE(log->writes));
}
