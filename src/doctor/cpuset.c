#include "doctor/cpuset.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/statvfs.h>

#include "base/memory.h"
#include "host/cgroupfs.h"

/* The agent makes its CPU sets in the keeper's own cgroup. It runs as the tree's owner. */
static bool is_usable_in_v1(const char *tree, const char *keeper_cgroup) {
    CLEANUP(freep) char *mount = cgroupfs_find_mount("cpuset");
    if (!mount)
        return false;
    CLEANUP(freep) char *home = string_format("%s%s", mount, keeper_cgroup);
    struct stat of_tree, of_home;
    struct statvfs file_system;
    if (stat(tree, &of_tree) < 0 || stat(home, &of_home) < 0 || statvfs(home, &file_system) < 0)
        return false;
    return !(file_system.f_flag & ST_RDONLY) && (of_tree.st_uid == 0 || of_tree.st_uid == of_home.st_uid);
}

static bool lists(int fd, const char *folder, const char *file, const char *controller) {
    char list[256];
    return cgroupfs_read(fd, folder, file, list, sizeof(list)) >= 0 && cgroupfs_lists(list, controller);
}

/* The agent passes cpuset down from the keeper's cgroup, through each level that passes another down. */
static bool is_usable_in_v2(const char *tree) {
    static const char *const levels[] = {"../..", "..", "."};
    CLEANUP(closep) int fd = cgroupfs_open(AT_FDCWD, tree, ".", O_PATH | O_DIRECTORY);
    bool usable = lists(fd, levels[0], "cgroup.controllers", "cpuset");
    for (size_t i = 0; usable && i < COUNT_OF(levels); i++)
        usable = lists(fd, levels[i], "cgroup.subtree_control", "cpu") ||
                 lists(fd, levels[i], "cgroup.subtree_control", "memory");
    return usable;
}

bool cpuset_is_usable(const char *tree, pid_t keeper) {
    CLEANUP(freep) char *in_v1 = cgroupfs_path_of(keeper, "cpuset");
    return in_v1 ? is_usable_in_v1(tree, in_v1) : is_usable_in_v2(tree);
}
