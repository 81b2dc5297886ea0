/* nigh-backup, which `nigh backup` executes. */
#include <fcntl.h>
#include <getopt.h>
#include <libgen.h>
#include <signal.h>
#include <sys/stat.h>

#include "api/client.h"
#include "base/memory.h"
#include "format/output.h"
#include "store/backup.h"

/* The backup's path until it is complete. */
static char *temporary_path;

static void on_signal(int signal) {
    unlink(temporary_path);
    raise(signal);
}

static int check_caller(const char *state_dir, Error *error) {
    if (faccessat(AT_FDCWD, state_dir, R_OK | X_OK, AT_EACCESS) == 0)
        return 0;
    return errno == EACCES
               ? error_set(error, EPERM, "only root and the agent's own user can back it up")
               : error_errno(error, -errno, "cannot find the agent's state directory %s", state_dir);
}

static int check_target(const char *path, const char *folder, const char *state_dir, Error *error) {
    struct stat status;
    if (lstat(path, &status) == 0 && !S_ISREG(status.st_mode))
        return error_set(error, EINVAL, "%s is not a regular file; give the name of the file to write", path);
    CLEANUP(freep) char *absolute = realpath(folder, NULL);
    if (!absolute)
        return error_errno(error, -errno, "cannot write %s", path);
    size_t length = strlen(state_dir);
    if (strncmp(absolute, state_dir, length) == 0 && (absolute[length] == '/' || !absolute[length]))
        return error_set(error, EINVAL, "%s is in the state directory; keep a backup elsewhere", path);
    return 0;
}

static int fill(int fd, const char *path, const char *state_dir, off_t *ret_bytes, Error *error) {
    CLEANUP(fclosep) FILE *file = must(fdopen(fd, "w"));
    int r = backup_write(state_dir, file, error);
    if (r < 0)
        return r;
    if (fflush(file) != 0 || ferror(file) || fsync(fd) < 0 || rename(temporary_path, path) < 0)
        return error_errno(error, -errno, "cannot write %s", path);
    *ret_bytes = ftello(file);
    return 0;
}

static int write_file(const char *path, const char *folder, const char *state_dir, off_t *ret_bytes,
                      Error *error) {
    temporary_path = string_format("%s/.nigh-backup.XXXXXX", folder);
    signal(SIGXFSZ, SIG_IGN);
    for (const int *number = (const int[]){SIGHUP, SIGINT, SIGTERM, 0}; *number; number++)
        if (signal(*number, SIG_IGN) != SIG_IGN) /* as under nohup */
            sigaction(*number, &(struct sigaction){.sa_handler = on_signal, .sa_flags = SA_RESETHAND}, NULL);
    int fd = mkostemp(temporary_path, O_CLOEXEC);
    if (fd < 0)
        return error_errno(error, -errno, "cannot write %s", path);
    int r = fill(fd, path, state_dir, ret_bytes, error);
    if (r < 0) {
        unlink(temporary_path);
        return r;
    }
    /* A folder that can be written but not read cannot be synced. */
    CLEANUP(closep) int folder_fd = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    return folder_fd >= 0 && fsync(folder_fd) < 0 ? error_errno(error, -errno, "cannot write %s", path) : 0;
}

static int back_up(const char *path, bool json) {
    if (!*path || streq(path, "-"))
        return refuse("backup takes the name of a file");
    CLEANUP(client_clear) Client client = {};
    json_auto_t *status = NULL;
    CLEANUP(freep) char *state_dir = NULL, *copy = string_copy(path);
    const char *folder = dirname(copy);
    off_t bytes = 0;
    Error error = {"the agent does not say where its state is"};
    if (client_call(&client, "Status", NULL, &status, &error) < 0 ||
        json_get_bytes(status, "state_dir", &state_dir, &error) <= 0 || check_caller(state_dir, &error) < 0 ||
        check_target(path, folder, state_dir, &error) < 0 ||
        write_file(path, folder, state_dir, &bytes, &error) < 0)
        return fail(&error);
    json_auto_t *result = must(json_pack("{sI}", "bytes", (json_int_t)bytes));
    if (json)
        output_json(result);
    return EXIT_SUCCESS;
}

int main(int argc, char **argv) {
    bool json = false;
    int key;
    while ((key = getopt_long(argc, argv, ":", (struct option[]){{"json", .val = 'j'}, {}}, NULL)) == 'j')
        json = true;
    if (key != -1 || argc - optind != 1)
        return refuse("usage: nigh-backup [--json] FILE; see `nigh help backup`");
    return output_finish(back_up(argv[optind], json));
}
