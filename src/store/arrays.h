/* Arrays. One takes an id as a job does, and its tasks are the jobs with the next ids. Its row counts their
 * ends, and stays until the last of them is dropped. */
#pragma once

#include "format/ids.h"
#include "store/store.h"

typedef struct StoredArray {
    JobId id, last; /* the second is its last task's */
    uid_t uid;
    int64_t running_max;           /* 0 for no cap */
    int64_t jobs[JOB_STATE_COUNT]; /* all that are unfinished count as queued */
    int64_t dropped, dropped_failures;
    JobId first_failure;
    usec_t started_at, ended_at; /* of the tasks that have ended, as are the next two */
    usec_t run_usec, cpu_usec;
} StoredArray;

static inline int64_t stored_array_count(const StoredArray *array) {
    return (int64_t)(array->last - array->id);
}

/* Once every task has ended, it is done only if all are. */
JobState stored_array_state(const StoredArray *array);
/* The array of a task; 0 for another job. */
JobId stored_job_array(const StoredJob *job);

/* Takes the id that it returns. `indices` is text for index_set_parse(), and the key may be NULL. */
JobId store_add_array(Store *store, uid_t uid, size_t count, const char *indices, int64_t running_max,
                      const char *key);
void store_set_array_cap(Store *store, JobId id, int64_t running_max);
/* -ENOENT if it is not kept. */
int store_get_array(Store *store, JobId id, StoredArray *ret);
/* The lowest id of one that is above `after`, or 0. */
JobId store_next_array(Store *store, JobId after);
/* Where the span ends if it is to have all the tasks of each array whose id it holds. */
JobId store_span_end(Store *store, const JobQuery *span);
/* NULL if they cannot be read. The caller frees them. */
char *store_array_indices(Store *store, JobId id);
/* Adds those that are kept and in one of the states, a bit for each. */
int store_list_tasks(Store *store, const StoredArray *array, unsigned states, JobIds *ids);
/* Of those that are kept; 0 if there is none. */
JobId store_first_task(Store *store, const StoredArray *array, unsigned states);
JobId store_last_task(Store *store, const StoredArray *array);

/* For the store's own files. They do nothing for a job that is no task. */
void arrays_note_end(Store *store, const StoredJob *job);
void arrays_note_drop(Store *store, const StoredJob *job);
