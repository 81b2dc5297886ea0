#include "agent/state/state_dir.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/time.h"

/* A predecessor that was just killed may hold the lock a moment longer. */
#define LOCK_PATIENCE_USEC USEC_PER_SEC

static int lock(const char *path, int state_fd, int *lock_fd, Error *error) {
    *lock_fd = openat(state_fd, "agent.lock", O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0600);
    if (*lock_fd < 0)
        return error_errno(error, -errno, "cannot write in %s", path);
    for (usec_t deadline = clock_usec(CLOCK_MONOTONIC) + LOCK_PATIENCE_USEC;
         flock(*lock_fd, LOCK_EX | LOCK_NB) < 0; usleep(10000))
        if (clock_usec(CLOCK_MONOTONIC) > deadline)
            return error_set(error, EBUSY, "another nighd is using %s; stop it, or give another --state-dir",
                             path);
    return 0;
}

int state_dir_take(char **path, int *state_fd, int *lock_fd, Error *error) {
    int r = folder_make(*path, 0700);
    char *absolute = r < 0 ? NULL : realpath(*path, NULL);
    if (!absolute)
        return error_errno(error, r < 0 ? r : -errno, "cannot make the state directory %s", *path);
    free(*path);
    *path = absolute;

    struct stat status;
    *state_fd = open(absolute, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (*state_fd < 0 || fstat(*state_fd, &status) < 0)
        return error_errno(error, -errno, "cannot open the state directory %s", absolute);
    /* Whoever can write there can put a job of any user in the store. */
    if (status.st_uid != geteuid() || (status.st_mode & S_IWOTH))
        return error_set(error, EPERM, "others can write in %s; give a --state-dir that only this user can",
                         absolute);
    return lock(absolute, *state_fd, lock_fd, error);
}
