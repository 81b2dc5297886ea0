/* Turns a line with --array into the descriptions of its tasks. */
#pragma once

#include "agent/arrays/dependencies.h"

typedef struct Tasks {
    Spec spec; /* set its array_id before the first task is taken */
    IndexSet indices;
    int64_t cap; /* 0 for none */
    Counterparts counterparts;
    size_t next;
} Tasks;

int tasks_new(Submitter *submitter, const Spec *spec, Tasks **ret, Error *error);
/* Returns NULL. */
Tasks *tasks_free(Tasks *tasks);
/* Clear the spec after a failure too. */
int tasks_take(Tasks *tasks, const Agent *agent, Spec *ret, Error *error);

/* What a call has accepted so far. */
typedef struct Accepted {
    size_t jobs, bytes, last_bytes;
} Accepted;

/* Refuses early an array whose remaining tasks would make the call too large. */
int tasks_check_size(const Tasks *tasks, const Accepted *accepted, Error *error);

static inline size_t tasks_left(const Tasks *tasks) {
    return tasks->indices.count - tasks->next;
}
