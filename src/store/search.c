#include "store/search.h"

#include <jansson.h>

#include "store/sql.h"

#define ENDS_BEFORE                                                                                          \
    " FROM jobs INDEXED BY jobs_by_end WHERE uid = ?1 AND ended_at IS NOT NULL AND ended_at <= ?2"           \
    " AND " SQL_IS_LOCAL " AND (ended_at < ?2 OR id < ?3) ORDER BY ended_at DESC, id DESC"

int store_end_cursors(Store *store, uid_t uid, EndCursor **ret) {
    CLEANUP(sqlite3_resetp)
    sqlite3_stmt *row = sql_query(
        store,
        "SELECT uid, (SELECT max(ended_at) FROM jobs WHERE uid = history.uid AND ended_at IS NOT NULL),"
        " sum(jobs) FROM history WHERE ?1 IS NULL OR uid = ?1 GROUP BY uid",
        SQL_VALUES(sql_optional(uid, EVERY_USER)));
    CLEANUP(freep) EndCursor *cursors = NULL;
    int count = 0, r;
    while ((r = sql_step(store, row)) > 0) {
        GROW(cursors, (size_t)count);
        cursors[count++] = (EndCursor){(uid_t)sqlite3_column_int64(row, 0), sqlite3_column_int64(row, 1),
                                       INT64_MAX, sqlite3_column_int64(row, 2)};
    }
    if (r < 0)
        return r;
    *ret = TAKE(cursors);
    return count;
}

int store_visit_ends(Store *store, EndCursor *cursor, bool in_detail,
                     bool (*visit)(const EndedJob *job, void *userdata), void *userdata) {
    CLEANUP(sqlite3_resetp)
    sqlite3_stmt *row = sql_query(
        store, in_detail ? "SELECT id, ended_at, state, spec" ENDS_BEFORE : "SELECT id, ended_at" ENDS_BEFORE,
        SQL_VALUES(sql_integer(cursor->uid), sql_integer(cursor->ended_at), sql_id(cursor->id)));
    int r;
    while ((r = sql_step(store, row)) > 0) {
        EndedJob job = {(JobId)sqlite3_column_int64(row, 0), sqlite3_column_int64(row, 1)};
        if (in_detail) {
            job.state = (JobState)sqlite3_column_int(row, 2);
            job.spec = sql_column_text(row, 3) ?: "";
        }
        cursor->id = job.id;
        cursor->ended_at = job.ended_at;
        if (!visit(&job, userdata))
            break;
    }
    return r;
}

int store_visit_specs(Store *store, JobId first, bool (*visit)(JobId id, const char *spec, void *userdata),
                      void *userdata) {
    CLEANUP(sqlite3_resetp)
    sqlite3_stmt *row =
        sql_query(store, "SELECT id, spec FROM jobs WHERE id >= ? AND " SQL_IS_LOCAL " ORDER BY id",
                  SQL_VALUES(sql_id(first)));
    int r;
    while ((r = sql_step(store, row)) > 0)
        if (!visit((JobId)sqlite3_column_int64(row, 0), sql_column_text(row, 1) ?: "", userdata))
            break;
    return r;
}

int store_array_spans(Store *store, uid_t uid, ArraySpan **ret) {
    CLEANUP(sqlite3_resetp)
    sqlite3_stmt *row =
        sql_query(store, "SELECT id, last FROM arrays WHERE ?1 IS NULL OR uid = ?1 ORDER BY id",
                  SQL_VALUES(sql_optional(uid, EVERY_USER)));
    CLEANUP(freep) ArraySpan *spans = NULL;
    int count = 0, r;
    while ((r = sql_step(store, row)) > 0) {
        GROW(spans, (size_t)count);
        spans[count++] =
            (ArraySpan){(JobId)sqlite3_column_int64(row, 0), (JobId)sqlite3_column_int64(row, 1)};
    }
    if (r < 0)
        return r;
    *ret = TAKE(spans);
    return count;
}

/* From its opening quote. Returns what follows it. */
static const char *take_string(const char *start, Strv *texts) {
    const char *end = start + 1;
    bool has_escapes = false;
    for (; *(end += strcspn(end, "\"\\")) == '\\' && end[1]; end += 2)
        has_escapes = true;
    if (*end != '"')
        return "";
    if (has_escapes) {
        json_auto_t *string = json_loadb(start, (size_t)(end + 1 - start), JSON_DECODE_ANY, NULL);
        strv_push(texts, json_string_value(string) ?: "");
    } else {
        strv_push_owned(texts, must(strndup(start + 1, (size_t)(end - start - 1))));
    }
    return end + 1;
}

/* A description is one compact object, with none inside it. Within a value, a key's second quote would be
 * escaped. */
bool spec_peek(const char *spec, const char *quoted_key, Strv *texts) {
    const char *at = strstr(spec, quoted_key);
    if (!at)
        return false;
    at += strlen(quoted_key);
    if (*at == '"')
        take_string(at, texts);
    else if (*at == '[')
        while ((*at == '[' || *at == ',') && at[1] == '"')
            at = take_string(at + 1, texts);
    return true;
}
