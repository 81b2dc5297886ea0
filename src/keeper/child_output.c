#include "keeper/child_output.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "base/memory.h"

/* The last `count` folders of the path. */
static int make_folders(const char *path, uint32_t count) {
    const char *end = path + strlen(path);
    for (; count > 0 && end; count--)
        end = memrchr(path, '/', (size_t)(end - path));
    char folder[PATH_MAX];
    for (; end && *end; end = strchrnul(end + 1, '/')) {
        if (snprintf(folder, sizeof(folder), "%.*s", (int)(end - path), path) >= (int)sizeof(folder))
            return -ENAMETOOLONG;
        if (mkdir(folder, 0777) < 0 && errno != EEXIST)
            return -errno;
    }
    return 0;
}

/* Always for appending, so that two names of one file, or two jobs, never write over each other. A FIFO waits
 * here for its reader. */
static int open_file(const char *path, uint32_t new_folders) {
    int r = make_folders(path, new_folders);
    if (r < 0)
        return r;
    CLEANUP(closep) int fd = open(path, O_WRONLY | O_CREAT | O_APPEND | O_NOCTTY | O_CLOEXEC, 0666);
    struct stat file, input;
    if (fd < 0 || fstat(fd, &file) < 0)
        return -errno;
    bool is_input = S_ISREG(file.st_mode) && fstat(STDIN_FILENO, &input) == 0 &&
                    input.st_dev == file.st_dev && input.st_ino == file.st_ino;
    return is_input ? -OUTPUT_IS_INPUT : take_fd(&fd);
}

static int install(int fd, int stream, bool append) {
    struct stat file;
    if (fstat(fd, &file) < 0 || (!append && S_ISREG(file.st_mode) && ftruncate(fd, 0) < 0))
        return -errno;
    return dup2(fd, stream) < 0 ? -errno : 0;
}

/* Neither is emptied until both are open. */
int child_output_open(const SpawnRequest *request, AttemptEnding *ret_ending) {
    CLEANUP(closep) int output_fd = -1, error_fd = -1;
    int r;
    *ret_ending = ENDING_NO_OUTPUT;
    if (request->output && (output_fd = open_file(request->output, request->output_folders)) < 0)
        return output_fd;
    if (request->error && (error_fd = open_file(request->error, request->error_folders)) < 0) {
        *ret_ending = ENDING_NO_ERROR_FILE;
        return error_fd;
    }
    if (request->output && (r = install(output_fd, STDOUT_FILENO, request->append)) < 0)
        return r;
    if (!request->error)
        return install(output_fd, STDERR_FILENO, true);
    *ret_ending = ENDING_NO_ERROR_FILE;
    return install(error_fd, STDERR_FILENO, request->append);
}
