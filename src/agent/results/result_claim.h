/* Whether the file at a job's --result holds that job's bytes.
 *
 * Of two attempts that overlap, the first to end compares its file with the other's, and both are refused if
 * it is the same one. An attempt whose start nigh did not note, with its path, is compared with the jobs that
 * have ended too. The file's ctime then tells whether it was written before, during or after the attempt.
 * Times here are on the wall clock. */
#pragma once

#include "agent/results/result_copy.h"

/* Another attempt with a --result. */
typedef struct Rival {
    AttemptId id;
    usec_t began_at, ended_at; /* USEC_NEVER for one whose end is not stored */
} Rival;

typedef struct ResultClaim {
    AttemptId id;
    Identity identity;
    char *path; /* absolute; NULL without --result */
    usec_t began_at, ended_at;
    bool looks_back;     /* its start was not noted */
    bool has_parameters; /* a caller may have chosen the file */
    bool has_too_many;   /* rivals to compare */
    Rival *rivals;
    Strv rival_paths;
} ResultClaim;

void result_claim_clear(ResultClaim *claim);

/* The caller clears it, even after a failure. */
int result_claim_load(Agent *agent, AttemptId id, usec_t ended_at, ResultClaim *claim);
/* Notes in the store which unfinished jobs share the file with it. */
void result_claim_share(Agent *agent, const ResultClaim *claim, const CopyOutcome *outcome);
/* Fails with the cause if the copy may not be served. */
int result_claim_judge(Agent *agent, const ResultClaim *claim, const CopyOutcome *outcome, Error *error);
