#include "host/result_file.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>

#include "base/memory.h"

typedef struct FileName {
    char text[32];
} FileName;

static FileName file_name(JobId job) {
    FileName name;
    snprintf(name.text, sizeof(name.text), "%" PRIu64 ".result", job);
    return name;
}

static int open_file(int logs_fd, JobId job, int flags) {
    int fd = openat(logs_fd, file_name(job).text, flags | O_CLOEXEC | O_NOFOLLOW, 0600);
    return fd < 0 ? -errno : fd;
}

int result_file_create(int logs_fd, JobId job) {
    result_file_remove(logs_fd, job);
    return open_file(logs_fd, job, O_WRONLY | O_CREAT | O_EXCL);
}

int result_file_open(int logs_fd, JobId job) {
    return open_file(logs_fd, job, O_RDONLY);
}

int64_t result_file_size(int logs_fd, JobId job) {
    struct stat status;
    return fstatat(logs_fd, file_name(job).text, &status, AT_SYMLINK_NOFOLLOW) < 0 ? 0 : status.st_size;
}

/* It is emptied first, or a user who keeps the descriptor would keep the space too. */
void result_file_remove(int logs_fd, JobId job) {
    CLEANUP(closep) int fd = open_file(logs_fd, job, O_WRONLY | O_TRUNC);
    if (fd != -ENOENT)
        unlinkat(logs_fd, file_name(job).text, 0);
}
