/* The pools' cgroups: jobs/pool.NAME, above the pool's attempts. The agent makes and limits them, so that it
 * can refuse what the host cannot enforce. The keeper removes them with its tree. */
#pragma once

#include "base/error.h"
#include "base/strv.h"
#include "core/pool.h"
#include "host/tree.h"

#define POOL_GROUP_PREFIX "pool."

/* Safe to repeat. Other pools' groups are removed if they are empty. An error names the pool, the key and the
 * fix. probes_error says why the tree has no probes. */
int pool_groups_apply(Tree *tree, const PoolTerms *pools, size_t count, const char *probes_error,
                      Error *error);
/* The names of the groups that stand in v2, with their prefix. */
Strv pool_groups_list(const Tree *tree);
/* Moves the caller, which has one thread, into the group's v1 cpuset, if it has one. */
int pool_group_enter_cpuset(const Tree *tree, const char *group);
