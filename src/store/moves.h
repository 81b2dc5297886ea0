/* How windows have moved. One row serves all the jobs that moved together, so it costs a long queue no more
 * than a short one. Rows go with the history of context, and the store knows from when on it has them all.
 * Times are on the wall clock. A subject is kept as its digest. */
#pragma once

#include "format/ids.h"
#include "store/store.h"

#define WINDOW_MOVES_MAX 64
#define JOB_WINDOWS_MAX 8

typedef struct Move {
    usec_t at;
    Proximity from, to;
} Move;

/* The sorted ids are of jobs with conditions. With none, the subject itself has moved. */
void store_add_move(Store *store, uid_t uid, const char *subject, Move move, const JobIds *jobs);
/* For a move that is not kept. */
void store_skip_move(Store *store, usec_t at);
/* Drops those from before that time, and returns the time of the oldest that is left, or 0. */
usec_t store_expire_moves(Store *store, usec_t before);
/* Of all the user's subjects, for NULL. */
void store_erase_moves(Store *store, uid_t uid, const char *subject, usec_t now);

/* A job gets another window when its subject or its conditions are changed. */
typedef struct StoredWindow {
    int64_t subject;
    bool exists, own, must_finish;
    usec_t opened_at, closed_at, replaced_at; /* the last two may be 0 */
    Proximity last;                           /* when it was replaced */
} StoredWindow;

typedef struct JobWindows {
    StoredWindow items[JOB_WINDOWS_MAX]; /* the present one first */
    size_t count;
} JobWindows;

/* Comes before the job's row is changed. */
void store_replace_window(Store *store, JobId id, Proximity last, usec_t at);
JobWindows store_get_windows(Store *store, const StoredJob *job);

typedef struct WindowMoves {
    Move items[WINDOW_MOVES_MAX]; /* the latest first */
    size_t count;
    usec_t known_from; /* none is missing after this time, which is not before the window opened */
} WindowMoves;

WindowMoves store_get_moves(Store *store, const StoredJob *job, const StoredWindow *window, usec_t until);
