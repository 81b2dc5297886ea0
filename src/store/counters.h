/* Each user's running totals. They only grow, and outlast the jobs that they count. */
#pragma once

#include "store/store.h"

/* The store keeps these numbers: add at the end. */
typedef enum CounterKind {
    COUNTER_ENDED, /* plus the JobState */
    COUNTER_IN_TIME = COUNTER_ENDED + JOB_STATE_COUNT,
    COUNTER_LATE,
    COUNTER_CPU_USEC,
    COUNTER_WASTED_USEC,
    COUNTER_PREEMPTIONS,
    COUNTER_JUDGED,
    COUNTER_SHORTFALL, /* of justice, in millionths, as is the next */
    COUNTER_SURPLUS,
    COUNTER_COUNT,
} CounterKind;

typedef struct Counters {
    int64_t of[COUNTER_COUNT];
} Counters;

/* The uid may be EVERY_USER. */
Counters store_counters(Store *store, uid_t uid);
void store_add_to_counter(Store *store, uid_t uid, CounterKind kind, int64_t amount);

/* A result is judged once its job has ended and its window has come `in` or closed, in either order. The
 * other order is store_mark_window()'s. */
void counters_note_end(Store *store, const StoredJob *job);
