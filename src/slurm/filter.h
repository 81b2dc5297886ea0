/* The options that choose jobs by user, name, state and the like. */
#pragma once

#include "slurm/lookup.h"

/* Each list has commas, and NULL matches all. */
typedef struct Filter {
    unsigned states;
    const char *users, *names, *partitions, *accounts, *qos, *hosts;
} Filter;

int jobs_filter(Jobs *jobs, const Filter *filter, Error *error);
