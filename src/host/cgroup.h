/* One attempt's cgroup, as the agent steers it. Every write is safe to repeat. The keeper may remove the
 * cgroup at any moment, and calls then fail with -ENOENT. */
#pragma once

#include "host/attempt.h"
#include "host/tree.h"

typedef struct Cgroup Cgroup;

/* The tree must outlive it. */
int cgroup_open(Tree *tree, AttemptId id, Cgroup **ret);
void cgroup_free(Cgroup *cgroup);

/* The attempt that a process is in, at any depth. -ENOENT if it is in none. */
int cgroup_attempt_of(const Tree *tree, pid_t pid, AttemptId *ret);

/* The v2 directory, absolute. */
const char *cgroup_path(const Cgroup *cgroup);
/* /proc leaves out the mount point. This is the rest, from "/nigh-DEV-INO/jobs/" on, which is unique on the
 * host. */
const char *cgroup_path_end(const Cgroup *cgroup);
/* Whether a path from /proc is that of the cgroup with that end, or of one below it. */
bool cgroup_path_is_within(const char *path, const char *path_end);

/* Takes WEIGHT_IDLE too. -EOPNOTSUPP without a CPU controller. */
int cgroup_set_weight(Cgroup *cgroup, uint32_t weight);

/* Only asks: freezing takes time, and may never complete. */
int cgroup_set_frozen(Cgroup *cgroup, bool frozen);
/* 1 if the kernel says that every process is frozen, 0 if not. */
int cgroup_is_frozen(Cgroup *cgroup);
/* Raises EPOLLPRI when that answer may have changed, until cgroup_is_frozen() is next called. */
int cgroup_events_fd(const Cgroup *cgroup);

/* So far, from eBPF if the tree has probes and otherwise from the cgroup's counters. */
int cgroup_read_usage(Cgroup *cgroup, Usage *ret);
/* The memory that it holds now, without the page cache, which the kernel can take back. */
int cgroup_read_memory(Cgroup *cgroup, int64_t *ret_bytes);
/* The same, with its shared memory. */
int cgroup_read_held(Cgroup *cgroup, int64_t *ret_bytes);
