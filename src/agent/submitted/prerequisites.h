/* The fleet's jobs that a call's new jobs come after. They are gathered first, and the database is asked
 * about them all at once. */
#pragma once

#include "agent/arrays/dependencies.h"

typedef struct Prerequisites {
    Submitter submitter; /* for arrays/dependencies.h, once the answer is taken */

    JobIds ids, arrays;
    json_t *ranges; /* each one's ends, by a key that the answer has too */
    bool joins_arrays, wants_ends;
    size_t count;

    json_t *answer;
    JobIds missing, unfinished, unsuccessful; /* sorted; the last two only if it `wants_ends` */
    JobId first_own, next_own;                /* the call's jobs so far */
} Prerequisites;

void prerequisites_clear(Prerequisites *self);
/* Ids above JOB_ID_MAX are left out. */
int prerequisites_gather(Prerequisites *self, const Spec *spec, Error *error);
void prerequisites_ask(Prerequisites *self, json_t *question);
void prerequisites_take(Prerequisites *self, json_t *answer, Call *call, JobId first_own);
/* An array of the same call. */
void prerequisites_add_array(Prerequisites *self, JobId id, const char *indices);

/* Adds a list's integers, and sorts the ids. */
void job_ids_read(JobIds *ids, const json_t *list);
