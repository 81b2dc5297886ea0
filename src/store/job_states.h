/* The states of many jobs, without a query or a whole row for each. */
#pragma once

#include "store/store.h"

#define STATE_RUN_IDS 256

/* Of the ids from `first` on. Zeroed, it has none. */
typedef struct StateRun {
    JobId first;
    struct RunJob {
        bool is_kept;
        uid_t uid;
        JobState state;
    } jobs[STATE_RUN_IDS];
} StateRun;

/* What cannot be read is left out. */
void store_read_states(Store *store, JobId first, StateRun *ret);

/* NULL unless the run has it. */
static inline const struct RunJob *state_run_find(const StateRun *run, JobId id) {
    return id >= run->first && id - run->first < STATE_RUN_IDS && run->jobs[id - run->first].is_kept
               ? &run->jobs[id - run->first]
               : NULL;
}

typedef struct StateCounts {
    int64_t unfinished, unsuccessful;
    int64_t removed_services; /* which are not among the unsuccessful */
} StateCounts;

/* Of one user's span. */
int store_count_states(Store *store, const JobQuery *span, StateCounts *ret);
