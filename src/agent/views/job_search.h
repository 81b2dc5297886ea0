/* Finds one page of the jobs that a filter lets through, among all that are unfinished or kept, and counts
 * them. It works in steps, and may be left between any two. The unfinished jobs are those of the moment it
 * began. */
#pragma once

#include "agent/views/job_pattern.h"

typedef enum JobList {
    JOB_LIST_RUNNING, /* only with `pinned` */
    JOB_LIST_STARTED, /* by id */
    JOB_LIST_QUEUED,  /* by need, then id */
    JOB_LIST_ENDED,   /* from the latest */
} JobList;
#define JOB_LIST_COUNT (JOB_LIST_ENDED + 1)

typedef struct JobFilter {
    uid_t uid;           /* or EVERY_USER */
    const char *subject; /* or NULL */
    JobPattern pattern;  /* what it names comes first in its list */
    unsigned states;     /* a bit for each */
    JobId array;         /* only its tasks, unless it is 0 */
    bool services_only;

    int64_t offset, limit; /* in each list */
    int64_t pinned;        /* if not 0: so many running jobs are listed apart, whatever the offset */
    bool folds_arrays;     /* an array's queued tasks take one row, and so do its ended ones */
} JobFilter;

typedef struct FoundRow {
    JobId id;      /* for an array, of the task that would have come first */
    int64_t rank;  /* the lowest comes first */
    uint32_t jobs; /* that it stands for */
    bool is_named;
} FoundRow;

typedef struct FoundList {
    int64_t row_total; /* on all pages */
    FoundRow *rows;    /* the page, once the search is done */
    size_t count;
} FoundList;

typedef struct Found {
    int64_t jobs[JOB_STATE_COUNT]; /* the ended ones only if the filter has a subject, a pattern or states */
    int64_t ended;
    FoundList lists[JOB_LIST_COUNT];
} Found;

typedef struct JobSearch JobSearch;

/* Takes the filter's pattern. Its subject must outlast the search. */
JobSearch *job_search_new(Agent *agent, JobFilter filter);
void job_search_free(JobSearch *search);
/* Works until it is done (1) or agent_now() has passed the deadline (0), and always gets further. Fails if
 * the store cannot be read. */
int job_search_step(JobSearch *search, usec_t deadline);
const Found *job_search_found(const JobSearch *search);
/* The memory that it holds. */
size_t job_search_bytes(const JobSearch *search);
