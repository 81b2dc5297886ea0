#include "host/tree.h"

#include "base/memory.h"
#include "host/cgroupfs.h"

struct Tree {
    TreeInfo info;
    char *path;
    int fds[HIERARCHY_COUNT];
    int map_fd, refusals_fd;
};

const char *const hierarchy_controllers[HIERARCHY_COUNT] = {
    [HIERARCHY_CPU] = "cpu",
    [HIERARCHY_MEMORY] = "memory",
    [HIERARCHY_PIDS] = "pids",
    [HIERARCHY_CPUSET] = "cpuset",
};

static bool has_controller(const Tree *tree, const char *enabled_in_v2, Hierarchy hierarchy) {
    return tree->fds[hierarchy] >= 0 || cgroupfs_lists(enabled_in_v2, hierarchy_controllers[hierarchy]);
}

Tree *tree_new(const char *path, const int fds[HIERARCHY_COUNT]) {
    Tree *tree = NEW(Tree);
    tree->path = string_copy(path);
    tree->map_fd = tree->refusals_fd = -1;
    memcpy(tree->fds, fds, sizeof(tree->fds));

    char enabled[256];
    cgroupfs_read(fds[HIERARCHY_V2], ".", "cgroup.subtree_control", enabled, sizeof(enabled));
    tree->info = (TreeInfo){
        .path = tree->path,
        .hybrid = fds[HIERARCHY_CPU] >= 0 || fds[HIERARCHY_MEMORY] >= 0 || fds[HIERARCHY_PIDS] >= 0,
        .weights = has_controller(tree, enabled, HIERARCHY_CPU),
        .memory = has_controller(tree, enabled, HIERARCHY_MEMORY),
        .tasks = has_controller(tree, enabled, HIERARCHY_PIDS),
    };
    return tree;
}

void tree_free(Tree *tree) {
    if (!tree)
        return;
    for (Hierarchy hierarchy = 0; hierarchy < HIERARCHY_COUNT; hierarchy++)
        closep(&tree->fds[hierarchy]);
    free(tree->path);
    free(tree);
}

const TreeInfo *tree_info(const Tree *tree) {
    return &tree->info;
}

int tree_fd(const Tree *tree, Hierarchy hierarchy) {
    return tree->fds[hierarchy];
}

void tree_set_map_fd(Tree *tree, int map_fd) {
    tree->map_fd = map_fd;
}

int tree_map_fd(const Tree *tree) {
    return tree->map_fd;
}

void tree_set_refusals_fd(Tree *tree, int refusals_fd) {
    tree->refusals_fd = refusals_fd;
}

int tree_refusals_fd(const Tree *tree) {
    return tree->refusals_fd;
}
