#include "host/reclaimer.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/stat.h>
#include <time.h>

#include "base/memory.h"
#include "host/cgroup_private.h"
#include "host/cgroupfs.h"

#define STEP_SIZE "16M"
#define STEP_NSEC 50000000

static int open_below(const Tree *tree, int folder_fd, const char *path, Reclaimer *ret) {
    int fd = cgroupfs_open(folder_fd, ".", path, O_PATH | O_DIRECTORY);
    if (fd < 0)
        return fd;
    *ret = (Reclaimer){fd, tree_fd(tree, HIERARCHY_MEMORY) >= 0};
    return 0;
}

static int memory_folder(const Tree *tree) {
    return tree_fd(tree, tree_fd(tree, HIERARCHY_MEMORY) >= 0 ? HIERARCHY_MEMORY : HIERARCHY_V2);
}

int reclaimer_open(const Cgroup *cgroup, Reclaimer *ret) {
    return open_below(cgroup->tree, memory_folder(cgroup->tree), cgroup->name.text, ret);
}

static bool is_top(int fd) {
    struct stat own, parent;
    return fstat(fd, &own) < 0 || fstatat(fd, "..", &parent, 0) < 0 || own.st_dev != parent.st_dev ||
           own.st_ino == parent.st_ino;
}

/* By way of the keeper's descriptor, since the agent's own mount of the hierarchy may be read-only. */
int reclaimer_open_path(const Tree *tree, const char *path, Reclaimer *ret) {
    CLEANUP(closep) int fd = cgroupfs_open(memory_folder(tree), ".", ".", O_PATH | O_DIRECTORY);
    while (fd >= 0 && !is_top(fd)) {
        CLEANUP(closep) int child_fd = fd;
        fd = cgroupfs_open(child_fd, ".", "..", O_PATH | O_DIRECTORY);
    }
    return fd < 0 ? fd : open_below(tree, fd, path, ret);
}

static void on_alarm(int signal) {
}

/* The kernel gives up reclaiming when the thread has a signal. That is the only bound on v1, which ignores
 * the amount. The alarm repeats, in case the first comes before the write. */
static int write_briefly(int folder_fd, const char *file) {
    sigset_t alarm;
    sigemptyset(&alarm);
    sigaddset(&alarm, SIGRTMIN);
    sigaction(SIGRTMIN, &(struct sigaction){.sa_handler = on_alarm}, NULL);
    pthread_sigmask(SIG_UNBLOCK, &alarm, NULL);
    struct sigevent event = {.sigev_notify = SIGEV_THREAD_ID, .sigev_signo = SIGRTMIN};
    event._sigev_un._tid = gettid();
    timer_t timer;
    if (timer_create(CLOCK_MONOTONIC, &event, &timer) < 0)
        return -errno;
    timer_settime(timer, 0, &(struct itimerspec){{0, STEP_NSEC}, {0, STEP_NSEC}}, NULL);
    int r = cgroupfs_write(folder_fd, ".", file, STEP_SIZE);
    timer_delete(timer);
    return r;
}

static int64_t read_usage(Reclaimer reclaimer) {
    int64_t bytes = 0;
    cgroupfs_read_number(reclaimer.fd, ".", reclaimer.v1 ? "memory.usage_in_bytes" : "memory.current", NULL,
                         &bytes);
    return bytes;
}

int reclaimer_take(Reclaimer reclaimer, ReclaimStep *ret) {
    int64_t before = read_usage(reclaimer);
    int r = write_briefly(reclaimer.fd, reclaimer.v1 ? "memory.force_empty" : "memory.reclaim");
    /* v2 fails with EAGAIN once it finds less than was asked. */
    if (r < 0 && r != -EINTR && r != -EAGAIN)
        return r;
    *ret = (ReclaimStep){r == -EINTR || (r == 0 && !reclaimer.v1), MAX(before - read_usage(reclaimer), 0)};
    return 0;
}
