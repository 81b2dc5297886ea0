/* A way to push a cgroup's memory out to its files and to swap. It may outlive the cgroup. */
#pragma once

#include "host/cgroup.h"

typedef struct Reclaimer {
    int fd; /* the cgroup's folder in the memory controller's hierarchy; the caller closes it */
    bool v1;
} Reclaimer;

int reclaimer_open(const Cgroup *cgroup, Reclaimer *ret);
/* For a cgroup outside the tree, by its path from the root of the hierarchy. */
int reclaimer_open_path(const Tree *tree, const char *path, Reclaimer *ret);

typedef struct ReclaimStep {
    bool more; /* it stopped at its bound */
    int64_t freed_bytes;
} ReclaimStep;

/* Blocks while it takes a few megabytes, for at most about a twentieth of a second. Not for the main thread,
 * since a signal bounds it. */
int reclaimer_take(Reclaimer reclaimer, ReclaimStep *ret);
