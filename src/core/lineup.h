/* The seated jobs in the order in which they give way, so that a round of a dispatch that looks for many
 * victims need not pass over all the started jobs for each.
 *
 * Taking a slot changes how users, accounts and classes stand to each other. So only jobs that have all of
 * those in common are sorted, once in a round, and such ranks are merged afresh for each waiting job. */
#pragma once

#include "core/core.h"

typedef struct Lineup {
    Core *core;
    usec_t now;
    Job **jobs; /* NULL until it is first used */
    struct Rank *ranks;
    size_t rank_count;
    Heap merge;
} Lineup;

/* A job that is being stopped anyway is the cheapest to displace. */
bool job_yields_before(Core *core, const Job *a, const Job *b, usec_t now);

/* Begins again with the job that gives way first. */
void lineup_rewind(Lineup *lineup);
/* NULL at the end. A job that has taken its slots since the first rewind may be missing. */
Job *lineup_next(Lineup *lineup);
/* The next rewind sorts them anew. */
void lineup_clear(Lineup *lineup);
