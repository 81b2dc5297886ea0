/* What a job gets of the disks and of memory. A host that lacks the means for one of these ignores it. */
#pragma once

#include "host/cgroup.h"

/* That of a new cgroup. */
#define IO_WEIGHT_USUAL 100

/* Counts on disks that have the bfq scheduler or io.cost, under cgroup v2. */
int controls_set_io_weight(const Cgroup *cgroup, int64_t weight);
/* The kernel reclaims that much of its memory last. All jobs together are spared at most `all_bytes`. */
int controls_protect_memory(const Cgroup *cgroup, int64_t bytes, int64_t all_bytes);

/* A new descriptor of its folder, for the next. */
int controls_open_threads(const Cgroup *cgroup);
/* Puts into the idle I/O class those threads, nested ones too, that have no priority of their own, or takes
 * the same out of it. It takes time for each thread. `path_end` is what cgroup_path_end() gave. */
void controls_set_io_idle(int folder_fd, const char *path_end, bool idle);
