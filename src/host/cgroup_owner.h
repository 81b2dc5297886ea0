/* One attempt's cgroup, as the keeper makes, empties and removes it. */
#pragma once

#include "host/spares.h"

/* In every hierarchy, with the request's weight and those of its limits that the tree has controllers for.
 * A failure leaves nothing behind. */
int cgroup_create(Tree *tree, Spares *spares, const SpawnRequest *request, Cgroup **ret);
/* Has the probes count it, which otherwise the cgroup's counters do. */
int cgroup_start_probing(const Cgroup *cgroup);

/* A new descriptor of a v2 directory, as for clone3(): with "." its own, or else one below it. */
int cgroup_open_directory(const Cgroup *cgroup, const char *below);
/* Moves the caller, which has one thread, into the v1 groups. */
int cgroup_enter_v1(const Cgroup *cgroup);

/* To its processes and those of nested cgroups: all of them, or with a leader only that one's group. A sender
 * other than root reaches only those that kill() would let it. Returns how many it reached. */
uint32_t cgroup_signal(const Cgroup *cgroup, pid_t leader, uid_t sender, int signal);
/* The same for one process, which must be a child that the caller has not reaped. */
void cgroup_signal_child(const Cgroup *cgroup, pid_t child, uid_t sender, int signal);
/* Frozen processes die too. */
int cgroup_kill(const Cgroup *cgroup);
/* 1 if it or a nested cgroup has a process, 0 if not. */
int cgroup_is_populated(const Cgroup *cgroup);
/* Whether the kernel has killed one of its processes for memory. */
bool cgroup_ran_out_of_memory(const Cgroup *cgroup);
/* Whether a nested cgroup has met its own memory limit, while this one has not. */
bool cgroup_ran_out_only_below(const Cgroup *cgroup);

/* With its nested cgroups and its entry in the probes' map. Safe to repeat after -EBUSY. */
int cgroup_remove(const Cgroup *cgroup);
