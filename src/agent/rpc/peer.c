#include "agent/rpc/peer.h"

#include <fcntl.h>
#include <inttypes.h>
#include <linux/capability.h>
#include <poll.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "base/file.h"
#include "base/memory.h"

#define STAT_START_TIME_FIELD 22
#define UID_MAP_BYTES_MAX 16384
#define ADVICE "connect as an ordinary user in the agent's group"

ProcessId process_identify(pid_t pid) {
    CLEANUP(freep) char *path = string_format("/proc/%d/stat", pid), *text = NULL;
    /* The second field is the command, which may hold anything. */
    const char *field = file_read(AT_FDCWD, path, 4096, &text, NULL) < 0 ? NULL : strrchr(text, ')');
    for (int i = 2; field && i < STAT_START_TIME_FIELD; i++)
        field = strchr(field + 1, ' ');
    return (ProcessId){pid, field ? strtoll(field, NULL, 10) : 0};
}

int process_capabilities(pid_t pid, uint64_t *ret) {
    /* A peer outside this PID namespace has the number 0, which capget() takes for the caller. */
    if (pid <= 0)
        return -ESRCH;
    struct __user_cap_header_struct header = {_LINUX_CAPABILITY_VERSION_3, pid};
    struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = {};
    if (syscall(SYS_capget, &header, sets) < 0)
        return -errno;
    *ret = (uint64_t)sets[1].permitted << 32 | sets[0].permitted;
    return 0;
}

/* The namespace's own identity is shown only to those who may trace the process; its map is shown to all. */
static int shares_user_namespace(pid_t pid) {
    CLEANUP(freep) char *link = string_format("/proc/%d/ns/user", pid);
    static struct stat own;
    struct stat other;
    if (own.st_ino == 0 && stat("/proc/self/ns/user", &own) < 0)
        return errno == ENOENT ? 1 : -errno; /* a kernel without them */
    if (stat(link, &other) == 0)
        return own.st_dev == other.st_dev && own.st_ino == other.st_ino;

    CLEANUP(freep) char *path = string_format("/proc/%d/uid_map", pid), *own_map = NULL, *other_map = NULL;
    int r = file_read(AT_FDCWD, "/proc/self/uid_map", UID_MAP_BYTES_MAX, &own_map, NULL);
    if (r >= 0)
        r = file_read(AT_FDCWD, path, UID_MAP_BYTES_MAX, &other_map, NULL);
    return r < 0 ? r : streq(own_map, other_map);
}

int peer_check_root(pid_t pid, int pidfd, uint64_t capabilities, Error *error) {
    /* In this order, because a process can enter a namespace to gain capabilities, but cannot come back. */
    uint64_t held = 0;
    int r = process_capabilities(pid, &held);
    if (r >= 0)
        r = shares_user_namespace(pid);
    /* If it is still alive, the number was its own throughout. */
    if (r >= 0 && pidfd >= 0 && poll(&(struct pollfd){pidfd, POLLIN}, 1, 0) != 0)
        r = -ESRCH;
    if (r < 0)
        return error_set(error, EPERM, "cannot check the capabilities of the root process that connected: %s",
                         strerror(-r));
    if (r == 0)
        return error_set(
            error, EPERM,
            "this process is root in another user namespace, and a job would escape it; " ADVICE);
    if (capabilities & ~held)
        return error_set(error, EPERM,
                         "this process is root without capabilities that root's jobs get (mask %" PRIx64
                         "); " ADVICE,
                         capabilities & ~held);
    return 0;
}
