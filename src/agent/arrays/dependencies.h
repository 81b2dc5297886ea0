/* What a new job comes after: jobs, arrays and tasks that its submitter may see. */
#pragma once

#include "agent/arrays/arrays.h"
#include "format/id_range.h"
#include "format/spec.h"

/* Of one user. Each takes about 100 bytes until it is met. */
#define DEPENDENCIES_MAX 2000000

typedef struct Submitter Submitter;
struct Counterpart;

/* Where the jobs that are named are looked up, if not on this host. */
typedef struct EarlierSource {
    int (*load_array)(Submitter *submitter, JobId id, struct Counterpart *ret, Error *error);
    /* Positive if it holds too many. */
    int (*add_range)(Submitter *submitter, const IdRange *range, JobIds *ids);
    int (*check)(const Submitter *submitter, JobId id, Error *error);
} EarlierSource;

struct Submitter {
    Agent *agent;
    uid_t uid;
    Call *call;                  /* NULL when the agent submits */
    size_t index_bytes;          /* of other arrays' indices, that have been read for it */
    size_t range_bytes;          /* likewise of the jobs in its ranges */
    const EarlierSource *source; /* NULL for this host's jobs */
};

/* An earlier job that has already ended in a way that cancels the new one. */
typedef struct Verdict {
    Why why;
    JobId other; /* 0 if there is none */
} Verdict;

/* Turns ranges and the names of tasks into ids, and refuses any other name. */
int dependencies_resolve(Submitter *submitter, Spec *spec, Error *error);
/* The same, and refuses any id that is not the submitter's. */
int dependencies_check(Submitter *submitter, Spec *spec, Verdict *ret, Error *error);
/* Whether the user's jobs may wait for so many more. */
int dependencies_check_room(const Agent *agent, uid_t uid, size_t count, Error *error);
/* Has the job wait for those that the core holds. */
void job_add_dependencies(Core *core, Job *job, const Spec *spec, usec_t now);

/* The arrays of an --after-each. */
typedef struct Counterparts {
    struct Counterpart {
        StoredArray array;
        IndexSet indices;
        const JobIds *forgotten; /* of an EarlierSource: sorted, with its dropped tasks among them */
    } * items;
    size_t count;
} Counterparts;

void counterparts_clear(Counterparts *counterparts);
int counterparts_load(Submitter *submitter, Earlier *arrays, Counterparts *counterparts, Error *error);
/* Adds the id of each one's task with that index, unless it succeeded and has been forgotten. */
int counterparts_find(const Agent *agent, const Counterparts *counterparts, int64_t index, JobIds *ids,
                      Error *error);
