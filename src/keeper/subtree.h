/* The cgroups that a job with --delegate owns. They lie below its own cgroup, which stays the keeper's, so
 * the job's weight, limits and freezer bind all that it does in them. They are removed with that cgroup. */
#pragma once

#include "host/cgroup.h"

/* From the job's cgroup. The command starts in a leaf, since a cgroup that passes controllers down takes no
 * process. */
#define SUBTREE_TOP "delegated"
#define SUBTREE_LEAF SUBTREE_TOP "/main"

int subtree_create(const Cgroup *cgroup, uid_t uid, gid_t gid);
