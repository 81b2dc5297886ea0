#include "store/timelines.h"

#include <endian.h>

#include "store/sql.h"

/* A stored mark is one little-endian word: the time, three bits of state, and three that are unused. */
#define FIELD_BITS 3
#define FIELD_MASK 7

void timeline_push(Timeline *timeline, TimelineMark mark) {
    if (timeline->count == TIMELINE_MARKS_MAX)
        memmove(timeline->marks, timeline->marks + 1, --timeline->count * sizeof(mark));
    timeline->marks[timeline->count++] = mark;
}

Timeline store_get_timeline(Store *store, JobId id) {
    Timeline timeline = {};
    CLEANUP(sqlite3_resetp)
    sqlite3_stmt *row = sql_query(store, "SELECT marks FROM timelines WHERE job = ?", SQL_VALUES(sql_id(id)));
    if (sql_step(store, row) <= 0)
        return timeline;
    const char *data = sqlite3_column_blob(row, 0);
    size_t size = (size_t)sqlite3_column_bytes(row, 0);
    for (size_t at = 0; at + sizeof(uint64_t) <= size; at += sizeof(uint64_t)) {
        uint64_t word;
        memcpy(&word, data + at, sizeof(word));
        word = le64toh(word);
        TimelineMark mark = {(usec_t)(word >> 2 * FIELD_BITS), word >> FIELD_BITS & FIELD_MASK};
        if (mark.state < JOB_STATE_COUNT)
            timeline_push(&timeline, mark);
    }
    return timeline;
}

void store_put_timeline(Store *store, JobId id, const Timeline *timeline) {
    uint64_t words[TIMELINE_MARKS_MAX] = {};
    for (size_t i = 0; i < timeline->count; i++) {
        const TimelineMark *mark = &timeline->marks[i];
        words[i] = htole64(((uint64_t)mark->at << FIELD_BITS | mark->state) << FIELD_BITS);
    }
    sql_write(store, "REPLACE INTO timelines (job, marks) VALUES (?, ?)",
              SQL_VALUES(sql_id(id), sql_blob(words, timeline->count * sizeof(*words))));
    /* Each write takes the next rowid, so this bounds the rows without counting them. */
    sql_write(store, "DELETE FROM timelines WHERE rowid <= last_insert_rowid() - ?",
              SQL_VALUES(sql_integer(TIMELINES_MAX)));
}
