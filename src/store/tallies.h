/* Each user's running totals. They only grow, and outlast the jobs that they count. */
#pragma once

#include "store/store.h"

/* The store keeps these numbers: add at the end. */
typedef enum TallyKind {
    TALLY_ENDED, /* plus the JobState */
    TALLY_IN_TIME = TALLY_ENDED + JOB_STATE_COUNT,
    TALLY_LATE,
    TALLY_CPU_USEC,
    TALLY_WASTED_USEC,
    TALLY_PREEMPTIONS,
    TALLY_JUDGED,
    TALLY_SHORTFALL, /* of justice, in millionths, as is the next */
    TALLY_SURPLUS,
    TALLY_COUNT,
} TallyKind;

typedef struct Tallies {
    int64_t of[TALLY_COUNT];
} Tallies;

/* The uid may be EVERY_USER. */
Tallies store_tallies(Store *store, uid_t uid);
void store_tally(Store *store, uid_t uid, TallyKind tally, int64_t amount);

/* A result is judged once its job has ended and its window has come `in` or closed, in either order. The
 * second is called before the mark is written. */
void tallies_note_end(Store *store, const StoredJob *job);
void tallies_note_mark(Store *store, JobId id, Proximity proximity);

/* Counts a subject's kept jobs by state. Unlike the totals, it reads each of the user's jobs. */
void store_count_for_subject(Store *store, uid_t uid, const char *subject, int64_t ret[JOB_STATE_COUNT]);
