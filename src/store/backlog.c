#include "store/backlog.h"

#include <endian.h>

#include "store/sql.h"

/* A stored run is these little-endian words. */
enum {
    WORD_FIRST,
    WORD_JOBS,
    WORD_STATE,
    WORD_PROXIMITY,
    WORD_WHY,
    WORD_OTHER,
    WORD_PAUSED,
    WORD_PRICE,
    WORD_SINCE,
    WORD_NEAR_AT,
    WORD_IN_AT,
    WORD_CLOSED_AT,
    WORD_COUNT
};

static bool continues(const BacklogRun *run, JobId id, const JobProgress *progress, WindowTimes times) {
    const JobProgress *held = &run->progress;
    return (id == run->first + run->count || id + 1 == run->first) && held->state == progress->state &&
           held->proximity == progress->proximity && held->why == progress->why &&
           held->other == progress->other && held->paused == progress->paused &&
           held->price == progress->price && run->times.near_at == times.near_at &&
           run->times.in_at == times.in_at && run->times.closed_at == times.closed_at;
}

void backlog_runs_add(BacklogRuns *runs, JobId id, const JobProgress *progress, WindowTimes times) {
    BacklogRun *last = runs->count > 0 ? &runs->items[runs->count - 1] : NULL;
    if (last && continues(last, id, progress, times)) {
        last->first = MIN(last->first, id);
        last->count++;
        last->progress.since = MAX(last->progress.since, progress->since);
        return;
    }
    GROW(runs->items, runs->count);
    runs->items[runs->count++] = (BacklogRun){id, 1, *progress, times};
}

void backlog_runs_clear(BacklogRuns *runs) {
    free(TAKE(runs->items));
    runs->count = 0;
}

static void encode(const BacklogRun *run, uint64_t words[static WORD_COUNT]) {
    words[WORD_FIRST] = run->first;
    words[WORD_JOBS] = run->count;
    words[WORD_STATE] = run->progress.state;
    words[WORD_PROXIMITY] = run->progress.proximity;
    words[WORD_WHY] = run->progress.why;
    words[WORD_OTHER] = run->progress.other;
    words[WORD_PAUSED] = run->progress.paused;
    words[WORD_PRICE] = run->progress.price;
    words[WORD_SINCE] = (uint64_t)run->progress.since;
    words[WORD_NEAR_AT] = (uint64_t)run->times.near_at;
    words[WORD_IN_AT] = (uint64_t)run->times.in_at;
    words[WORD_CLOSED_AT] = (uint64_t)run->times.closed_at;
    for (size_t i = 0; i < WORD_COUNT; i++)
        words[i] = htole64(words[i]);
}

static void decode(const char *data, BacklogRuns *runs) {
    uint64_t words[WORD_COUNT];
    memcpy(words, data, sizeof(words));
    for (size_t i = 0; i < WORD_COUNT; i++)
        words[i] = le64toh(words[i]);
    if (words[WORD_STATE] >= JOB_STATE_COUNT || words[WORD_PROXIMITY] >= PROXIMITY_COUNT ||
        words[WORD_JOBS] > UINT16_MAX)
        return;
    GROW(runs->items, runs->count);
    runs->items[runs->count++] =
        (BacklogRun){words[WORD_FIRST],
                     words[WORD_JOBS],
                     {.since = (usec_t)words[WORD_SINCE],
                      .state = (JobState)words[WORD_STATE],
                      .proximity = (Proximity)words[WORD_PROXIMITY],
                      .why = (Why)words[WORD_WHY],
                      .other = words[WORD_OTHER],
                      .paused = words[WORD_PAUSED],
                      .price = (uint32_t)words[WORD_PRICE]},
                     {(usec_t)words[WORD_NEAR_AT], (usec_t)words[WORD_IN_AT], (usec_t)words[WORD_CLOSED_AT]}};
}

void store_put_backlog(Store *store, int64_t number, const BacklogRuns *runs) {
    if (runs->count == 0) {
        sql_write(store, "DELETE FROM backlog WHERE number = ?", SQL_VALUES(sql_integer(number)));
        return;
    }
    size_t count = runs->count * WORD_COUNT;
    CLEANUP(freep) uint64_t *words = NEW_ARRAY(uint64_t, count);
    for (size_t i = 0; i < runs->count; i++)
        encode(&runs->items[i], &words[i * WORD_COUNT]);
    sql_write(store, "REPLACE INTO backlog VALUES (?, ?)",
              SQL_VALUES(sql_integer(number), sql_blob(words, count * sizeof(*words))));
}

void store_drop_backlog_through(Store *store, int64_t number) {
    sql_write(store, "DELETE FROM backlog WHERE number <= ?", SQL_VALUES(sql_integer(number)));
}

static int run_compare(const void *a, const void *b) {
    return COMPARE(((const BacklogRun *)a)->first, ((const BacklogRun *)b)->first);
}

int64_t store_read_backlog(Store *store, BacklogRuns *runs) {
    const size_t run_bytes = WORD_COUNT * sizeof(uint64_t);
    CLEANUP(sqlite3_resetp)
    sqlite3_stmt *row = sql_query(store, "SELECT number, runs FROM backlog ORDER BY number", NULL);
    int64_t highest = 0;
    int r;
    while ((r = sql_step(store, row)) > 0) {
        highest = sqlite3_column_int64(row, 0);
        const char *data = sqlite3_column_blob(row, 1);
        for (size_t at = 0; at + run_bytes <= (size_t)sqlite3_column_bytes(row, 1); at += run_bytes)
            decode(data + at, runs);
    }
    if (runs->count > 0)
        qsort(runs->items, runs->count, sizeof(BacklogRun), run_compare);
    return r < 0 ? r : highest;
}
