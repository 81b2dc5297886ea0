/* What cgroup.c and cgroup_owner.c share. */
#pragma once

#include "host/cgroup.h"

struct Cgroup {
    Tree *tree;
    AttemptName name;
    char *path;
    uint64_t kernel_id;
    int events_fd;
    bool spare_pids; /* it has no group in the v1 pids hierarchy */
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

int cgroup_write_control(const Cgroup *cgroup, ControlFile file, int64_t number);
int cgroup_read_control(const Cgroup *cgroup, ControlFile file, const char *key, int64_t *ret);
/* 1 or 0: a line of cgroup.events. */
int cgroup_read_event(const Cgroup *cgroup, const char *key);
