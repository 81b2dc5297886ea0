/* Reads the fleet's jobs that a call of Set or Rerun names, a page at a time. A job is handed on only if its
 * seal is right, the call has named it, and the caller may act on it. */
#pragma once

#include "agent/submitted/exchange.h"
#include "format/spec.h"
#include "store/arrays.h"

typedef struct Originals {
    bool is_for_rerun; /* an array then stands for the tasks that are to be rerun, and otherwise for the
                          unfinished */
    JobIds named;
    char *user; /* the caller */

    json_t *overview; /* with "hosts" for capacity.h */
    JobIds ids;       /* with tasks in place of arrays */
    size_t loaded;
    json_t *page;
    size_t next_row;
} Originals;

/* Its texts belong to the row. */
typedef struct Original {
    json_t *row;
    JobId id;
    uid_t uid;
    const char *user, *seal, *origin;
    JobState state;
    bool is_bound, has_run;
    Spec spec;
} Original;

/* ROUTE_ON if the request names none of the fleet's jobs, and otherwise 1. It may not name both kinds. */
int originals_init(Originals *self, Call *call, const json_t *request, Error *error);
void originals_clear(Originals *self);
/* So that they are read again. */
void originals_rewind(Originals *self);

/* These return 1, or 0 if they have put the call off. */

/* Finds the ids. It comes first, and does nothing afterwards. */
int originals_survey(Originals *self, Exchange *exchange, Error *error);
/* Gets the next page, unless this one has rows left or is the last. */
int originals_turn_page(Originals *self, Exchange *exchange, Error *error);
/* The page must have a row left. Clear the spec after a failure too. */
int originals_take(Originals *self, Call *call, Original *ret, Error *error);

static inline bool originals_have_row(const Originals *self) {
    return self->next_row < json_array_size(self->page);
}

static inline bool originals_are_over(const Originals *self) {
    return self->loaded == self->ids.count && !originals_have_row(self);
}

/* An array that is named, or whose task is. `jobs[JOB_FAILED]` counts all that are kept and did not succeed.
 */
bool originals_find_array(const Originals *self, JobId id, StoredArray *ret);

/* Reads a row that has been taken once more, but for its uid. */
int original_open(const Agent *agent, json_t *row, Original *ret, Error *error);
void original_clear(Original *original);
