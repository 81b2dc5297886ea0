/* The CPU weight that all jobs together have against the rest of the host.
 *
 * It is that of the outermost cgroup which is nigh's and holds no other keeper's jobs: nigh.slice, the
 * keeper's unit, or the tree's top folder. It is lowered in the cgroup's file alone, so systemd's CPUWeight=
 * stays as the administrator set it, and whatever another process writes there is the new bound. The former
 * weight is noted in an attribute of the cgroup, so that any process can put it back. */
#pragma once

#include "host/tree.h"

/* To that part of its bound, which is under 1. Returns a watch in the inotify instance for the cgroup's
 * folder. -EALREADY if it can go no lower, and -EOPNOTSUPP without a CPU controller. */
int tree_weight_lower(const Tree *tree, double part, int inotify_fd);

/* Takes that instance's events. True if the weight is to be restored and lowered anew: another process has
 * written it, or another unit has joined the slice. */
bool tree_weight_was_disturbed(const Tree *tree, int inotify_fd, int watch);

/* Safe to repeat, and takes NULL. */
void tree_weight_restore(const Tree *tree);
