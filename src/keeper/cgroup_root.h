/* Where the tree stands: nigh-DEV-INO/jobs, named after the state directory, beneath the cgroup that the
 * keeper was started in, in each hierarchy that it can write. */
#pragma once

#include "base/error.h"
#include "base/strv.h"
#include "host/tree.h"

typedef struct CgroupRoot {
    char *tops[HIERARCHY_COUNT]; /* each nigh-DEV-INO, absolute; NULL where there is none */
    Tree *tree;
    bool in_leaf; /* the keeper has left its cgroup for nigh-DEV-INO/keeper */
} CgroupRoot;

/* `starter` is the agent that started the keeper, or 0. It is the only other process that may be moved.
 * After a failure, cgroup_root_remove() undoes what was done. */
int cgroup_root_create(CgroupRoot *root, int state_fd, pid_t starter, Error *error);
/* Whether this process may hand processes on from its v2 cgroup. */
bool cgroup_root_home_is_writable(void);
/* How many levels deeper than the keeper's cgroup the jobs' are. */
int cgroup_root_job_depth(const CgroupRoot *root);

/* For a keeper that replaces its program: the folders, with empty text where there is none, and back. */
Strv cgroup_root_tops(const CgroupRoot *root);
int cgroup_root_reopen(CgroupRoot *root, const Strv *tops);

/* Notes the root in the state directory, where a successor can recall it. */
int cgroup_root_record(const CgroupRoot *root, int state_fd);
/* Its tree is NULL if nothing of it stands in v2. */
void cgroup_root_recall(CgroupRoot *root, int state_fd);
void cgroup_root_erase_record(int state_fd);

/* Removes its empty folders, except those that it shares with `kept`, which may be NULL, and clears it. */
void cgroup_root_remove(CgroupRoot *root, const CgroupRoot *kept);
