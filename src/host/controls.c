#include "host/controls.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/syscall.h>

#include "base/memory.h"
#include "base/process_limits.h"
#include "host/cgroup_private.h"
#include "host/cgroupfs.h"

#define BFQ_WEIGHT_MAX 1000
/* A thread that is born during a pass may have the old class, so passes repeat until one changes nothing. */
#define PASSES_MAX 8

static int write_if_there(const Cgroup *cgroup, const char *group, const char *file, int64_t number) {
    int r = cgroupfs_write_number(cgroup_parent_fd(cgroup), group, file, number);
    return r == -ENOENT ? 0 : r;
}

int controls_set_io_weight(const Cgroup *cgroup, int64_t weight) {
    int r = write_if_there(cgroup, cgroup->name.text, "io.weight", weight);
    return r < 0 ? r
                 : write_if_there(cgroup, cgroup->name.text, "io.bfq.weight", MIN(weight, BFQ_WEIGHT_MAX));
}

/* A cgroup is protected only as far as each one above it is. Those above the tree's top are not nigh's. */
int controls_protect_memory(const Cgroup *cgroup, int64_t bytes, int64_t all_bytes) {
    CgroupName group = cgroup->name;
    int r = write_if_there(cgroup, group.text, "memory.low", bytes);
    if (r < 0 || bytes == 0)
        return r;
    for (char *slash; (slash = strrchr(group.text, '/'));) {
        *slash = '\0';
        write_if_there(cgroup, group.text, "memory.low", all_bytes);
    }
    write_if_there(cgroup, ".", "memory.low", all_bytes);
    return write_if_there(cgroup, "..", "memory.low", all_bytes);
}

int controls_open_threads(const Cgroup *cgroup) {
    return cgroupfs_open(cgroup_parent_fd(cgroup), cgroup->name.text, ".", O_PATH | O_DIRECTORY);
}

typedef struct Pass {
    const char *path_end;
    bool idle, has_changed;
} Pass;

static int get_priority(pid_t thread) {
    return (int)syscall(SYS_ioprio_get, IOPRIO_WHO_PROCESS, thread);
}

static bool set_priority(pid_t thread, int priority) {
    return syscall(SYS_ioprio_set, IOPRIO_WHO_PROCESS, thread, priority) == 0;
}

/* Some kernels before Linux 6.0 report the second for a thread that has none. */
static bool is_unset(int priority) {
    return priority >= 0 && (IOPRIO_PRIO_CLASS(priority) == IOPRIO_CLASS_NONE ||
                             priority == IOPRIO_PRIO_VALUE(IOPRIO_CLASS_BE, IOPRIO_BE_NORM));
}

static bool is_stranger(pid_t thread, const char *path_end) {
    CLEANUP(freep) char *path = cgroupfs_path_of(thread, NULL);
    return path && !cgroup_path_is_within(path, path_end);
}

static void change_threads(int folder_fd, const char *group, void *userdata) {
    Pass *pass = userdata;
    CLEANUP(fclosep) FILE *threads = cgroupfs_stream(folder_fd, group, "cgroup.threads");
    for (pid_t thread; cgroupfs_next_pid(threads, &thread);) {
        /* One of another PID namespace is listed as 0, which would mean the caller. */
        int priority = thread > 0 ? get_priority(thread) : -1;
        if (!(pass->idle ? is_unset(priority) : priority == IO_PRIORITY_IMPOSED) ||
            !set_priority(thread, pass->idle ? IO_PRIORITY_IMPOSED : 0))
            continue;
        pass->has_changed = true;
        /* The number may have passed to another thread, and this call takes no pidfd. */
        if (is_stranger(thread, pass->path_end))
            set_priority(thread, priority);
    }
}

void controls_set_io_idle(int folder_fd, const char *path_end, bool idle) {
    Pass pass = {path_end, idle, .has_changed = true};
    for (int i = 0; i < PASSES_MAX && pass.has_changed; i++) {
        pass.has_changed = false;
        cgroupfs_walk(folder_fd, ".", change_threads, &pass);
    }
}
