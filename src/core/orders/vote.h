/* The token paper's vote, which puts jobs in a sequence by their demands. docs/papers.md has the rules. */
#pragma once

#include "core/job.h"

#define VOTE_RESOURCES 3

typedef struct Candidate {
    JobId id;
    double demand[VOTE_RESOURCES];
    double bonus;         /* added to each of its tokens */
    double predicted_use; /* among equals the lower goes first, and then the earlier job */

    /* The results. Positions count from 1. */
    double token_sum;
    uint32_t position;

    double key; /* vote()'s own */
} Candidate;

void vote(Candidate *const *candidates, size_t count);
