/* The eBPF probes: loaded and held by the keeper, and read by whoever has their map. */
#pragma once

#include "base/error.h"
#include "core/usage.h"

typedef struct Probes Probes;

/* The version of the map that this build writes and reads. */
extern const uint32_t probes_map_layout;

/* jobs_fd is the v2 folder of the jobs' cgroups, which lie `depth` levels deeper than the caller's own. */
int probes_load(int jobs_fd, int depth, Probes **ret, Error *error);
void probes_free(Probes *probes);
int probes_map_fd(const Probes *probes);

/* The scheduler and block hooks cost every process on the host a little, so they are attached only while
 * needed. Both are safe to repeat. */
int probes_attach(Probes *probes);
void probes_detach(Probes *probes);

int probes_add_job(int map_fd, uint64_t cgroup_id);
/* Its jobs lie one level deeper. The bandwidth is in bytes a second, or 0. It is removed as a job is. */
int probes_set_pool(int map_fd, uint64_t cgroup_id, int64_t bandwidth);
void probes_remove_job(int map_fd, uint64_t cgroup_id);
/* Fills in all but memory. */
int probes_read_job(int map_fd, uint64_t cgroup_id, Usage *usage);
