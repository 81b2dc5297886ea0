/* Queued jobs that may not start yet: before their --begin, or in the pause before a retry. They are in one
 * heap, and no order knows of them. These times alone are on the wall clock, which may leap either way, so
 * the driver keeps Core.wall_offset_usec up to date and has a timer of its own for them. */
#pragma once

#include "core/core.h"

/* The first of them is released by a core_advance() at this time on the wall clock, or USEC_NEVER. */
usec_t core_next_start(const Core *core);

/* On the wall clock; 0 for no bound. */
static inline usec_t job_not_before(const Job *job) {
    return MAX(job->terms.begin_at, job->progress.retry_at);
}

static inline bool job_is_early(const Job *job) {
    return job->early_place > 0;
}

/* For how much longer it may not start. */
static inline usec_t job_early_usec(const Core *core, const Job *job, usec_t now) {
    return job_is_early(job) ? MAX(job_not_before(job) - now - core->wall_offset_usec, 0) : 0;
}

/* The rest is for the core. */

Heap early_heap_new(void);
/* After a change of the job's times or state. Even a time that has passed holds it until the next release,
 * since only then is the offset sure to be fresh. */
void start_time_follow(Core *core, Job *job);
/* Its attempt has just failed, and it is queued again. */
void start_time_pause(Core *core, Job *job);
void start_times_release(Core *core, usec_t now);
