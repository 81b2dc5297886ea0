#include "host/activity.h"

#include <errno.h>
#include <fcntl.h>

#include "base/memory.h"
#include "host/cgroup_private.h"
#include "host/cgroupfs.h"

#define THREADS_MAX 1000

int activity_open_folder(const Cgroup *cgroup) {
    int fd = openat(cgroup_parent_fd(cgroup), cgroup->name.text, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    return fd < 0 ? -errno : fd;
}

int activity_read(int folder_fd, Cgroup *attempt, int64_t *ret_cpu_usec, int64_t *ret_io_bytes) {
    Usage usage = USAGE_EMPTY;
    if (attempt)
        cgroup_read_usage(attempt, &usage);
    else
        cgroupfs_read_io_bytes(folder_fd, ".", &usage.io_bytes);
    int r = cgroupfs_read_number(folder_fd, ".", "cpu.stat", "usage_usec", ret_cpu_usec);
    if (r < 0)
        return r;
    *ret_io_bytes = MAX(usage.io_bytes, 0);
    return 0;
}

typedef struct ThreadSearch {
    size_t count;
    bool has_found;
} ThreadSearch;

/* The file begins "ID (NAME) STATE", and a name has at most 15 bytes of any kind. */
static bool is_ready(pid_t thread) {
    char path[64], text[64] = "";
    snprintf(path, sizeof(path), "/proc/%d/task/%d/stat", thread, thread);
    CLEANUP(closep) int fd = open(path, O_RDONLY | O_CLOEXEC);
    const char *name_end = fd >= 0 && read(fd, text, sizeof(text) - 1) > 0 ? strrchr(text, ')') : NULL;
    return name_end && (strncmp(name_end, ") R", 3) == 0 || strncmp(name_end, ") D", 3) == 0);
}

static void search_group(int folder_fd, const char *group, void *userdata) {
    ThreadSearch *search = userdata;
    CLEANUP(fclosep) FILE *threads = cgroupfs_stream(folder_fd, group, "cgroup.threads");
    for (pid_t thread; threads && !search->has_found && search->count++ < THREADS_MAX &&
                       cgroupfs_next_pid(threads, &thread);)
        search->has_found = is_ready(thread);
}

bool activity_has_ready_thread(int folder_fd) {
    ThreadSearch search = {};
    cgroupfs_walk(folder_fd, ".", search_group, &search);
    return search.has_found;
}
