/* An array: jobs, its tasks, that share a cap on how many have started, and on which others depend as on one.
 *
 * It exists while the core has one of its tasks. Their ids follow its own, and no job comes between them. */
#pragma once

#include "core/core.h"

typedef struct Array {
    /* What the dependents are tied to, so that each takes one tie. It is in no table and no order. It is
     * queued until every task has ended, and is then done or failed. */
    Job whole;
    Limit running;
    JobId last;
    size_t holders; /* the tasks that point to it, ended ones included */
    size_t unfinished, unstarted;
    bool has_failed; /* a task has ended, and is not done */
    bool is_tied;    /* to its tasks, which only a dependent needs */
} Array;

static inline bool job_is_array(const Job *job) {
    return job->array && job == &job->array->whole;
}

/* Of an array: whether every task has had one, or has ended without. */
static inline bool job_has_had_start(const Job *job) {
    return job_is_array(job) ? job->array->unstarted == 0 : job->progress.attempt > 0;
}

Array *core_find_array(const Core *core, JobId id);
/* The job or the whole array, for core_depend(). */
Job *core_find_earlier(const Core *core, JobId id);
/* NO_LIMIT for none. Started tasks beyond it go on. */
void core_set_array_cap(Core *core, Array *array, int64_t running_max);
/* After a restart, before any dependent: a task that the core does not have did not succeed. */
void array_restore_failure(Array *array);
