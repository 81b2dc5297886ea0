/* The rules of Rerun that hold in a fleet too. */
#pragma once

#include "format/spec.h"
#include "store/arrays.h"

typedef struct Copies {
    const json_t *earlier;  /* that earlier calls made, by the ids of their originals */
    JobIds originals, made; /* jobs and arrays, rising, and their copies at the same places */
} Copies;

void copies_clear(Copies *copies);
void copies_note(Copies *copies, JobId original, JobId copy);
/* 0 if it has none. */
JobId copies_find(const Copies *copies, JobId id);

/* Whether a copy may do without an earlier job that has ended. `end` is NULL if that job has been forgotten,
 * and `was_met` then says whether it is known to have ended as it had to. */
int rerun_check_end(Dependency kind, JobId id, const JobState *end, bool was_met, Error *error);
/* Whether it can be rerun by its own id. */
int rerun_check_array(const StoredArray *array, Error *error);
/* Makes it a copy's. A task's copy goes into that array. */
void rerun_renew_spec(Spec *spec, JobId array);
