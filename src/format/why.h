/* The core's reasons, as keywords and in words. */
#pragma once

#include "core/job.h"

/* Ends in NULL. */
extern const char *const why_names[];

/* A wait queue moves from limit to limit without touching its jobs. */
static inline Why job_present_why(const Job *job) {
    return job->wait_queue && !job->waiting ? (Why)job->wait_queue->limit->why : job->progress.why;
}

/* These give a few words, for the caller to free. */

/* Where the job's window stands. It must have one. */
char *job_describe_context(const Job *job);
char *job_describe_memory_wait(const Job *job, const char *whose, const Limit *limit);
/* NULL for a reason that takes more than the job to tell. */
char *job_describe_why(const Job *job, Why why);
