/* The folder of job cgroups, in each hierarchy that nigh uses. */
#pragma once

#include <stdbool.h>

typedef struct Tree Tree;

typedef struct TreeInfo {
    const char *path;            /* the v2 directory, absolute */
    bool hybrid;                 /* weights and limits use v1 controllers */
    bool weights, memory, tasks; /* which controllers there are */
} TreeInfo;

const TreeInfo *tree_info(const Tree *tree);

/* The numbers are part of the keeper's protocol. */
typedef enum Hierarchy {
    HIERARCHY_V2,
    HIERARCHY_CPU, /* this and the rest are v1's */
    HIERARCHY_MEMORY,
    HIERARCHY_PIDS,
    HIERARCHY_CPUSET, /* only for pools; its folder is the keeper's own cgroup */
} Hierarchy;
#define HIERARCHY_COUNT (HIERARCHY_CPUSET + 1)
/* Those in which a job has a group. */
#define HIERARCHY_JOB_COUNT HIERARCHY_CPUSET

/* Each v1 hierarchy's controller; NULL for v2. */
extern const char *const hierarchy_controllers[HIERARCHY_COUNT];

/* Takes over the folders' descriptors, which are -1 for a hierarchy that is not in use. */
Tree *tree_new(const char *path, const int fds[HIERARCHY_COUNT]);
void tree_free(Tree *tree);

/* -1 if the hierarchy is not in use. */
int tree_fd(const Tree *tree, Hierarchy hierarchy);

/* The probes' map, which stays the caller's; -1 for none. */
void tree_set_map_fd(Tree *tree, int map_fd);
int tree_map_fd(const Tree *tree);
/* Likewise their map of refused locks. */
void tree_set_refusals_fd(Tree *tree, int refusals_fd);
int tree_refusals_fd(const Tree *tree);
