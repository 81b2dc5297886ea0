/* What the files that handle a Cgroup share. */
#pragma once

#include "host/cgroup.h"

/* Its path from the tree's folder. */
typedef struct CgroupName {
    char text[96];
} CgroupName;

struct Cgroup {
    Tree *tree;
    CgroupName name;
    char *path;
    uint64_t kernel_id;
    int events_fd;
    bool without_pids; /* it has no group in the v1 pids hierarchy */
    bool is_plain;     /* its v1 groups may be spares */
};

/* A controller's file, which the two versions name differently. */
typedef struct ControlFile {
    Hierarchy hierarchy;
    const char *v1, *v2;
} ControlFile;

static inline bool cgroup_uses_v1(const Cgroup *cgroup, Hierarchy hierarchy) {
    return tree_fd(cgroup->tree, hierarchy) >= 0;
}

static inline int cgroup_parent_fd(const Cgroup *cgroup) {
    return tree_fd(cgroup->tree, HIERARCHY_V2);
}

/* -1 if the cgroup has no group in that hierarchy. */
static inline int cgroup_v1_parent_fd(const Cgroup *cgroup, Hierarchy hierarchy) {
    return hierarchy == HIERARCHY_PIDS && cgroup->without_pids ? -1 : tree_fd(cgroup->tree, hierarchy);
}

/* The group is its pool's, or NULL. */
CgroupName cgroup_name(const char *group, AttemptId id);
int cgroup_open_named(Tree *tree, CgroupName name, Cgroup **ret);

int cgroup_write_control(const Cgroup *cgroup, ControlFile file, int64_t number);
int cgroup_read_control(const Cgroup *cgroup, ControlFile file, const char *key, int64_t *ret);
/* 1 or 0: a line of cgroup.events. */
int cgroup_read_event(const Cgroup *cgroup, const char *key);
