#include "cli/stdin.h"

#include <dirent.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/ioctl.h>

#include "base/file.h"
#include "format/output.h"
#include "format/units.h"

/* For the first bytes of a writer that was started together with this command. */
#define SIBLING_PATIENCE_MSEC 100
#define PARENT_PATIENCE_MSEC 5
#define ARGUMENTS_BYTES_MAX ((size_t)16 << 20)

static bool is_same_file(const char *path, const struct stat *file) {
    struct stat other;
    return stat(path, &other) == 0 && other.st_dev == file->st_dev && other.st_ino == file->st_ino;
}

static int too_large(Error *error) {
    return error_set(error, EFBIG,
                     "standard input is larger than %s, which is the most that is kept with a job; save it, "
                     "and give --stdin FILE",
                     format_size(INPUT_BYTES_MAX).text);
}

/* With an offset of its own, or with -1 from where the descriptor stands. */
static int read_input(int fd, off_t offset, Input *ret, Error *error) {
    /* Only the pages that get filled take memory. The extra byte shows that there is too much. */
    CLEANUP(freep) char *bytes = must(malloc(INPUT_BYTES_MAX + 1));
    size_t size = 0;
    for (ssize_t got = 1; got != 0 && size <= INPUT_BYTES_MAX; size += MAX(got, 0)) {
        size_t room = INPUT_BYTES_MAX + 1 - size;
        got = offset < 0 ? read(fd, bytes + size, room) : pread(fd, bytes + size, room, offset + (off_t)size);
        if (got < 0 && errno == EAGAIN)
            poll(&(struct pollfd){fd, POLLIN}, 1, -1);
        else if (got < 0 && errno != EINTR)
            return error_errno(error, -errno, "cannot read standard input");
    }
    if (size > INPUT_BYTES_MAX)
        return too_large(error);
    *ret = (Input){TAKE(bytes), size};
    return 0;
}

/* One that is too large to keep is read where it lies. */
static int take_file(const struct stat *file, Input *ret, Error *error) {
    if ((size_t)file->st_size <= INPUT_BYTES_MAX)
        return read_input(STDIN_FILENO, 0, ret, error);
    CLEANUP(freep) char *path = realpath("/proc/self/fd/0", NULL);
    if (!path || !is_same_file(path, file) || access(path, R_OK) < 0)
        return too_large(error);
    *ret = (Input){.path = TAKE(path), .stamp = input_stamp(file)};
    return 0;
}

static int read_process_file(pid_t pid, const char *name, char **ret, size_t *ret_size) {
    CLEANUP(freep) char *path = string_format("/proc/%d/%s", pid, name);
    return file_read(AT_FDCWD, path, ARGUMENTS_BYTES_MAX, ret, ret_size);
}

static bool is_shell_for_one_command(const char *arguments, size_t size) {
    const char *option = arguments + strlen(arguments) + 1;
    if (strlen(arguments) < strlen("sh") || option + strlen("-c") + 1 >= arguments + size ||
        !streq(option, "-c") || !streq(option - strlen("sh") - 1, "sh"))
        return false;
    return !strpbrk(option + strlen("-c") + 1, ";&|\n(`");
}

/* As with timeout or sudo, whose arguments end in this command's, or the shell that system() starts. */
static bool is_wrapper(pid_t pid) {
    CLEANUP(freep) char *own = NULL, *other = NULL;
    size_t own_size = 0, other_size = 0;
    if (read_process_file(getpid(), "cmdline", &own, &own_size) < 0 ||
        read_process_file(pid, "cmdline", &other, &other_size) < 0)
        return false;
    size_t size = own_size - MIN(strlen(own), own_size);
    return (other_size > size && memcmp(other + other_size - size, own + own_size - size, size) == 0) ||
           is_shell_for_one_command(other, other_size);
}

/* The shell, or whatever else chose this command's standard input. */
static pid_t find_caller(void) {
    pid_t pid = getppid();
    while (pid > 1 && is_wrapper(pid)) {
        CLEANUP(freep) char *status = NULL;
        const char *line =
            read_process_file(pid, "status", &status, NULL) < 0 ? NULL : strstr(status, "\nPPid:");
        pid = line ? (pid_t)strtol(line + strlen("\nPPid:"), NULL, 10) : 0;
    }
    return pid;
}

static bool writes_to(const char *fd_folder, const struct stat *pipe) {
    CLEANUP(closep) int folder_fd = open(fd_folder, O_PATH | O_DIRECTORY | O_CLOEXEC);
    struct dirent **entries = NULL;
    bool found = false;
    for (int count = scandir(fd_folder, &entries, NULL, NULL); count-- > 0; free(entries[count])) {
        struct stat link, file;
        const char *name = entries[count]->d_name;
        /* The link's mode is that of the opening. Nothing but a pipe is looked at: a file may hang. */
        char target[8] = "";
        found |= readlinkat(folder_fd, name, target, sizeof(target) - 1) > 0 && strstr(target, "pipe:") &&
                 fstatat(folder_fd, name, &link, AT_SYMLINK_NOFOLLOW) == 0 && (link.st_mode & S_IWUSR) &&
                 fstatat(folder_fd, name, &file, 0) == 0 && file.st_ino == pipe->st_ino;
    }
    free(entries);
    return found;
}

/* dash redirects its own input for a command as it does for a loop, and keeps the earlier one at 10 or above.
 */
static bool is_dash_with_redirection(pid_t pid) {
    CLEANUP(freep) char *link = string_format("/proc/%d/exe", pid), *program = realpath(link, NULL);
    for (int fd = 10; program && streq(basename(program), "dash") && fd < 20; fd++) {
        CLEANUP(freep) char *path = string_format("/proc/%d/fd/%d", pid, fd);
        struct stat status;
        if (stat(path, &status) == 0 && !S_ISREG(status.st_mode))
            return true;
    }
    return false;
}

static bool input_is_waiting(void) {
    int waiting = 0;
    return ioctl(STDIN_FILENO, FIONREAD, &waiting) == 0 && waiting > 0;
}

static void warn_of_pipe(void) {
    complain(
        "the job gets nothing from the pipe on standard input; give --stdin - to pass it on, or </dev/null");
}

/* A pipe that the caller reads too, as in a `while read` loop, is not meant for the job. */
static int check_pipe(const struct stat *pipe, Error *error) {
    pid_t caller = find_caller();
    CLEANUP(freep) char *fd_folder = string_format("/proc/%d/fd", caller);
    CLEANUP(freep) char *callers_input = string_format("%s/0", fd_folder);
    bool is_hidden = access(fd_folder, R_OK) < 0;
    if (is_hidden || is_same_file(callers_input, pipe)) {
        if (input_is_waiting() && (is_hidden || is_dash_with_redirection(caller)))
            warn_of_pipe();
        return 0;
    }
    /* A program that runs this one often leaves it a pipe or socket that it never writes to. */
    bool from_caller = S_ISSOCK(pipe->st_mode) || writes_to(fd_folder, pipe);
    if (poll(&(struct pollfd){STDIN_FILENO, POLLIN}, 1,
             from_caller ? PARENT_PATIENCE_MSEC : SIBLING_PATIENCE_MSEC) == 0 &&
        !from_caller)
        warn_of_pipe();
    if (!input_is_waiting())
        return 0;
    return error_set(error, EINVAL,
                     "the job would not get the input that is piped in; give --stdin - to pass it on, or "
                     "</dev/null to drop it");
}

bool path_is_own_descriptor(const char *path) {
    return path && (streq(path, "/dev/stdin") || strstr(path, "/dev/fd/") == path ||
                    strstr(path, "/proc/self/fd/") == path);
}

static int take_descriptor(Spec *spec, Input *ret, Error *error) {
    CLEANUP(freep) char *path = spec->input;
    spec->input = string_copy(SPEC_OWN_INPUT);
    CLEANUP(closep) int fd = open(path, O_RDONLY | O_NOCTTY | O_CLOEXEC);
    return fd < 0 ? error_errno(error, -errno, "--stdin %s", path) : read_input(fd, -1, ret, error);
}

int stdin_capture(Spec *spec, const char *list, Input *ret, Error *error) {
    if (spec->input && streq(spec->input, "/dev/stdin")) {
        free(spec->input);
        spec->input = string_copy(SPEC_OWN_INPUT);
    }
    if (path_is_own_descriptor(spec->input))
        return take_descriptor(spec, ret, error);
    bool asked = spec->input && streq(spec->input, SPEC_OWN_INPUT);
    struct stat file;
    if (fstat(STDIN_FILENO, &file) < 0)
        return asked ? error_errno(error, -errno, "cannot read standard input") : 0;
    if (list && (streq(list, "-") || is_same_file(list, &file)))
        return asked ? error_set(error, EINVAL,
                                 "standard input cannot be both the list of jobs and their --stdin")
                     : 0;
    if (spec->input && !asked)
        return 0;

    bool is_whole_file = S_ISREG(file.st_mode) && lseek(STDIN_FILENO, 0, SEEK_CUR) == 0 &&
                         (fcntl(STDIN_FILENO, F_GETFL) & O_ACCMODE) != O_WRONLY;
    if (is_whole_file && (asked || file.st_size > 0)) {
        spec->input = spec->input ?: string_copy(SPEC_OWN_INPUT);
        return take_file(&file, ret, error);
    }
    if (asked)
        return read_input(STDIN_FILENO, -1, ret, error);
    return S_ISFIFO(file.st_mode) || S_ISSOCK(file.st_mode) ? check_pipe(&file, error) : 0;
}
