/* What this host's disks and swap let nigh do. `tree` is the job tree's v2 folder. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/strv.h"

/* Each is named with its scheduler, as "sda (bfq)". */
typedef struct Disks {
    Strv weighing; /* they follow I/O weights, and have them to follow */
    Strv by_class; /* they follow only the idle class */
    Strv indifferent;
} Disks;

Disks disks_survey(const char *tree);
void disks_clear(Disks *disks);

/* With zram. 0 if there is none, or if vm.swappiness keeps it from a cgroup's memory. */
int64_t swap_usable_bytes(void);

/* How much the cgroups above the tree let it protect: INT64_MAX for any amount, -1 without memory.low. */
int64_t protection_bound_bytes(const char *tree);
