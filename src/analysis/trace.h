/* A trace: jobs, and when their users came near, needed them and gave up. docs/simulator.md has the format.
 */
#pragma once

#include <stdio.h>

#include "base/error.h"
#include "base/index.h"
#include "base/strv.h"
#include "core/job.h"

#define TRACE_BYTES_MAX (INT64_C(1) << 30)
#define TRACE_JOBS_MAX 5000000
#define TRACE_DEPENDENCIES_MAX 10000000
#define TRACE_SECONDS_MAX 1e10      /* of one time; Unix times fit */
#define TRACE_WORK_SECONDS_MAX 1e12 /* of all run times, so that a simulation's clock cannot overflow */

typedef struct TraceJob {
    const char *id, *kind;
    const char *user;                 /* NULL for a plain job */
    usec_t near_at, in_at, closed_at; /* or USEC_NEVER, as all are for a plain job */
    usec_t run_usec;                  /* with all the CPU that it wants */
    JobTerms terms;
    float cpu_demand; /* 0 if it is not given */
    uint32_t uid;
    uint32_t line;
    uint32_t request; /* from 1, in order of submission; 0 for a plain job */
} TraceJob;

/* A cell of `after` or `after_any`, as it was written. */
typedef struct TraceAfter {
    char *ids;
    uint32_t line;
    bool any;
} TraceAfter;

typedef struct TraceDependency {
    uint32_t job, earlier; /* places in Trace.jobs */
    bool any;
} TraceDependency;

typedef struct Trace {
    TraceJob *jobs; /* in order of submission, after trace_finish() */
    size_t count;
    uint32_t request_count;
    TraceAfter *afters; /* in order of their lines */
    size_t after_count;
    TraceDependency *dependencies; /* in order of the jobs that wait, after trace_finish() */
    size_t dependency_count;
    size_t skipped; /* records of a log that never ran, or do not say for how long */
    Strv left_out;  /* of a table, such as `column "host"` */
    double work_seconds;
    Index names;
} Trace;

/* A plain job on one CPU. */
#define TRACE_JOB_INIT                                                                                       \
    ((TraceJob){.near_at = USEC_NEVER, .in_at = USEC_NEVER, .closed_at = USEC_NEVER, .terms = {.cpus = 1}})

/* Reads a table, or a Standard Workload Format log if the content or the name's ending says so. An error
 * begins with the name. The caller clears the trace, after an error too. */
int trace_parse(const char *name, const char *text, size_t size, Trace *trace, Error *error);
void trace_clear(Trace *trace);

/* For other sources of jobs. The trace keeps its own copies of the names; a job without an id gets its
 * number. */
int trace_add(Trace *trace, TraceJob job, Error *error);
/* The job that was added last waits for those with these ids. Lines must rise from job to job, and a call
 * with `any` comes after one without. */
void trace_add_after(Trace *trace, const char *ids, bool any);
int trace_finish(Trace *trace, Error *error);
int trace_seconds(double seconds, usec_t *ret, Error *error);

/* For trace_finish(). Jobs with the same uid, user and closed time, or lack of one, are one request. */
void trace_number_requests(Trace *trace);
int trace_resolve_dependencies(Trace *trace, Error *error);

/* The ids for which a job waits, as they were written; or NULL. */
const char *trace_after(const Trace *trace, const TraceJob *job, bool any);

/* The eight basic columns, and the dependencies if there are any. */
void trace_write(const Trace *trace, FILE *out);
/* A comma and the time in seconds, exactly; only the comma for USEC_NEVER. */
void trace_write_time(FILE *out, usec_t time);

static inline bool trace_job_is_needed(const TraceJob *job) {
    return !job->user || job->in_at != USEC_NEVER;
}
