#include "keeper/controllers.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>

#include "base/memory.h"
#include "base/time.h"
#include "host/cgroupfs.h"

#define BUSY_TRIES 50

static const char *const wanted[] = {"cpu", "memory", "pids", "io"};

static bool has_controller(int fd, const char *folder, const char *controller) {
    char list[256];
    cgroupfs_read(fd, folder, "cgroup.controllers", list, sizeof(list));
    return cgroupfs_lists(list, controller);
}

/* One at a time, since the kernel refuses a whole list for one that it cannot give. */
static void switch_controllers(const char *top, const char *folder, char sign) {
    CLEANUP(closep) int fd = cgroupfs_open(AT_FDCWD, top, folder, O_PATH | O_DIRECTORY);
    for (size_t i = 0; fd >= 0 && i < COUNT_OF(wanted); i++) {
        CLEANUP(freep) char *change = string_format("%c%s", sign, wanted[i]);
        /* A process that has just been reaped may still count as being there. */
        for (int tries = 0; has_controller(fd, ".", wanted[i]) &&
                            cgroupfs_write(fd, ".", "cgroup.subtree_control", change) == -EBUSY &&
                            sign == '+' && tries < BUSY_TRIES;
             tries++)
            usleep(USEC_PER_MSEC);
    }
}

static bool has_more_to_give(const char *home, const char *top) {
    for (size_t i = 0; i < COUNT_OF(wanted); i++)
        if (has_controller(AT_FDCWD, home, wanted[i]) && !has_controller(AT_FDCWD, top, wanted[i]))
            return true;
    return false;
}

static bool is_root(const char *home) {
    CLEANUP(closep) int fd = cgroupfs_open(AT_FDCWD, home, "cgroup.type", O_PATH);
    return fd == -ENOENT;
}

/* A process of another PID namespace is listed as 0. */
static bool is_ours(pid_t pid, pid_t starter) {
    return pid > 0 && (pid == getpid() || pid == starter);
}

static bool holds_only_ours(const char *home, pid_t starter) {
    CLEANUP(fclosep) FILE *procs = cgroupfs_stream(AT_FDCWD, home, "cgroup.procs");
    for (pid_t pid; cgroupfs_next_pid(procs, &pid);)
        if (!is_ours(pid, starter))
            return false;
    return procs != NULL;
}

static bool move_into_leaf(const char *home, const char *top, pid_t starter) {
    CLEANUP(freep) char *leaf = string_format("%s/" CONTROLLERS_LEAF, top);
    mkdir(leaf, 0755);
    if (cgroupfs_write_number(AT_FDCWD, leaf, "cgroup.procs", getpid()) < 0)
        return false;
    CLEANUP(fclosep) FILE *procs = cgroupfs_stream(AT_FDCWD, home, "cgroup.procs");
    for (pid_t pid; cgroupfs_next_pid(procs, &pid);)
        if (is_ours(pid, starter))
            cgroupfs_write_number(AT_FDCWD, leaf, "cgroup.procs", pid);
    return true;
}

static bool is_empty(const char *home) {
    int64_t first;
    return cgroupfs_read_number(AT_FDCWD, home, "cgroup.procs", NULL, &first) == -ENODATA;
}

bool controllers_claim(const char *home, const char *top, pid_t starter) {
    if (!has_more_to_give(home, top))
        return false;
    bool moved = !is_root(home) && holds_only_ours(home, starter) && move_into_leaf(home, top, starter);
    /* With a process still at home the kernel would grant cpu and pids, and then let nothing into the tree.
     */
    if (is_root(home) || is_empty(home))
        switch_controllers(top, "..", '+');
    return moved;
}

void controllers_pass_down(const char *top, const char *folder) {
    switch_controllers(top, folder, '+');
}

void controllers_give_back(const char *top, const char *folder) {
    /* The agent passes this one down, for a pool that has a CPU set. */
    cgroupfs_write(AT_FDCWD, top, "cgroup.subtree_control", "-cpuset");
    cgroupfs_write(AT_FDCWD, top, "../cgroup.subtree_control", "-cpuset");
    switch_controllers(top, folder, '-');
    switch_controllers(top, ".", '-');
    switch_controllers(top, "..", '-');
    CLEANUP(fclosep) FILE *procs = cgroupfs_stream(AT_FDCWD, top, CONTROLLERS_LEAF "/cgroup.procs");
    for (pid_t pid; cgroupfs_next_pid(procs, &pid);)
        cgroupfs_write_number(AT_FDCWD, top, "../cgroup.procs", pid);
}
