/* Notes of changes that jobs' rows do not have yet; see agent/state/backlog.h. */
#pragma once

#include "store/store.h"

/* When a window came `near`, came `in` and closed, on the wall clock; 0 for what has not happened. */
typedef struct WindowTimes {
    usec_t near_at, in_at, closed_at;
} WindowTimes;

/* Jobs with consecutive ids that have changed in the same way. */
typedef struct BacklogRun {
    JobId first, count;
    /* Only its state, proximity, why, other, paused and price, and the latest of the jobs' `since`, which is
     * stored as on the wall clock. */
    JobProgress progress;
    WindowTimes times;
} BacklogRun;

typedef struct BacklogRuns {
    BacklogRun *items;
    size_t count;
} BacklogRuns;

void backlog_runs_add(BacklogRuns *runs, JobId id, const JobProgress *progress, WindowTimes times);
void backlog_runs_clear(BacklogRuns *runs);

/* Replaces the note of that number. With no runs, it drops it. */
void store_put_backlog(Store *store, int64_t number, const BacklogRuns *runs);
void store_drop_backlog_through(Store *store, int64_t number);
/* Adds the runs of all notes, sorted by id. Returns the highest number, which is 0 for none. */
int64_t store_read_backlog(Store *store, BacklogRuns *runs);
