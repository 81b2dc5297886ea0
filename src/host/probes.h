/* The eBPF probes: loaded and held by the keeper, and read by whoever has their map. */
#pragma once

#include "base/error.h"
#include "core/usage.h"

typedef struct Probes Probes;

/* The version of the map that this build writes and reads. */
extern const uint32_t probes_map_layout;

/* The descriptors of loaded probes, with which a successor goes on counting. Those that it lacks are 0. */
typedef struct ProbeHandles {
    uint32_t layout;
    int jobs_map, waiting_map, turns_map;
    int on_receive, on_send, on_bio, on_wakeup, on_new_task, on_switch;
} ProbeHandles;

/* jobs_fd is the v2 folder of the jobs' cgroups, which lie `depth` levels deeper than the caller's own. The
 * earlier probes' counts carry over if their layout is this build's. */
int probes_load(int jobs_fd, int depth, const ProbeHandles *earlier, Probes **ret, Error *error);
/* The descriptors stay the probes'. */
ProbeHandles probes_handles(const Probes *probes);
/* Detaches those probes, and frees their maps if no others have them. */
void probe_handles_close(ProbeHandles *handles);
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
