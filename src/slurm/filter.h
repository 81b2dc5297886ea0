/* The options that choose jobs by user, name, state and the like. */
#pragma once

#include "slurm/lookup.h"

/* The keys of those options. A command's own follow them. */
enum {
    USERS,
    ME,
    NAMES,
    STATES,
    PARTITIONS,
    ACCOUNTS,
    QOS,
    HOSTS,
    FILTER_KEY_COUNT
};

/* Each list has commas, and NULL matches all. */
typedef struct Filter {
    unsigned states;
    const char *users, *names, *partitions, *accounts, *qos, *hosts;
} Filter;

/* From the values of the options. `states` are those to take without --states. */
int filter_read(char *const *given, unsigned states, Filter *ret, Error *error);
int jobs_filter(Jobs *jobs, const Filter *filter, Error *error);
