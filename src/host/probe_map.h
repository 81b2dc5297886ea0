/* The maps in which the eBPF probes count. These are plain system calls, so that the keeper needs no libbpf.
 */
#pragma once

#include "core/usage.h"
#include "host/file_lock.h"

/* The version of the map that this build writes and reads. */
extern const uint32_t probes_map_layout;

/* Attaches a loaded tp_btf program, and yields the descriptor of its link. */
int probe_program_attach(int program_fd);
/* Likewise a cgroup_skb program, for the packets that a v2 cgroup sends or for those that it receives. */
int probe_packets_attach(int program_fd, int folder_fd, bool sent);

int probes_add_job(int map_fd, uint64_t cgroup_id);
/* Its jobs lie one level deeper. The bandwidth is in bytes a second, or 0. It is removed as a job is. */
int probes_set_pool(int map_fd, uint64_t cgroup_id, int64_t bandwidth);
void probes_remove_job(int map_fd, uint64_t cgroup_id);
/* Fills in all but memory. */
int probes_read_job(int map_fd, uint64_t cgroup_id, Usage *usage);

/* Visits each lock that a job has been refused more than once, and lately. Also each that it has blocked for
 * and not got, with `is_request` set, though it may have given up. `visit` returns whether the job exists. */
void probes_visit_wanted(int refusals_fd,
                         bool (*visit)(uint64_t cgroup_id, const FileLock *lock, void *userdata),
                         void *userdata);
