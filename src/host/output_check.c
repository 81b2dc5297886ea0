#include "host/output_check.h"

#include <fcntl.h>
#include <libgen.h>
#include <sys/stat.h>

#include "base/program.h"
#include "base/text.h"
#include "format/output_path.h"

typedef struct Check {
    const Spec *spec;
    bool may_appear;
    int directory_fd; /* the job's; -1 if that is not there yet */
} Check;

static int refuse_file(const char *option, const char *path, const char *cause, Error *error) {
    CLEANUP(freep) char *shown = text_printable(path);
    return error_set(error, EINVAL, "--%s %.200s: %s", option, shown, cause);
}

static bool is_same_file(const Check *check, const char *path, const struct stat *file) {
    struct stat other;
    return fstatat(check->directory_fd, path, &other, 0) == 0 && other.st_dev == file->st_dev &&
           other.st_ino == file->st_ino;
}

/* These two yield the cause, or NULL. */
static const char *judge_file(const Check *check, const char *path, const struct stat *file) {
    const char *input = check->spec->input, *program = check->spec->argv.items[0];
    if (S_ISDIR(file->st_mode))
        return "it is a folder; add a file's name, such as %j.out";
    if (S_ISSOCK(file->st_mode))
        return "it is a socket, which cannot be opened as a file";
    if (S_ISREG(file->st_mode) && input && !streq(input, SPEC_OWN_INPUT) && is_same_file(check, input, file))
        return "it is also the job's --stdin, which would be lost";
    if (S_ISREG(file->st_mode) && strchr(program, '/') && is_same_file(check, program, file))
        return "it is also the job's program, which would be lost";
    return faccessat(check->directory_fd, path, W_OK, AT_EACCESS) < 0 ? strerror(errno) : NULL;
}

static const char *judge_folder(const Check *check, const char *path, int access) {
    CLEANUP(freep) char *copy = string_copy(path);
    if (faccessat(check->directory_fd, dirname(copy), access, AT_EACCESS) == 0)
        return NULL;
    if (errno != ENOENT)
        return strerror(errno);
    if (path_has_tilde(path))
        return TILDE_ADVICE;
    return check->may_appear ? NULL : "its folder does not exist";
}

static const char *judge(const Check *check, const char *pattern) {
    if (pattern[0] != '/' && check->directory_fd == -1)
        return NULL;
    /* What follows the first pattern that is left is not known yet. */
    const char *unknown = output_path_find(pattern, "jAaxN");
    CLEANUP(freep) char *path = output_path_fill(pattern, (OutputNumbers){});
    if (unknown && strchr(unknown, '/')) {
        CLEANUP(freep) char *known = string_format("%.*s_", (int)(unknown - pattern), pattern);
        CLEANUP(freep) char *start = output_path_fill(known, (OutputNumbers){});
        const char *id = output_path_find(pattern, "jA");
        bool makes_next = id && id < strchr(unknown, '/');
        return judge_folder(check, start, makes_next ? W_OK | X_OK : X_OK);
    }
    struct stat file;
    bool exists = fstatat(check->directory_fd, path, &file, 0) == 0;
    if (!exists && errno != ENOENT)
        return strerror(errno);
    return exists && !unknown ? judge_file(check, path, &file) : judge_folder(check, path, W_OK | X_OK);
}

static int check_option(const Check *check, const char *option, const char *given, Error *error) {
    const Spec *spec = check->spec;
    CLEANUP(freep) char *pattern = string_copy(given);
    output_path_pin_user(&pattern);
    if (spec->name || spec->service)
        output_path_pin(&pattern, 'x', spec->name ?: spec->service);
    const char *cause = pattern ? judge(check, pattern) : NULL;
    return cause ? refuse_file(option, given, cause, error) : 0;
}

int output_check(const Spec *spec, bool may_appear, Error *error) {
    if (!spec->output && !spec->error)
        return 0;
    CLEANUP(closep) int fd = spec->chdir ? open(spec->chdir, O_PATH | O_DIRECTORY | O_CLOEXEC) : AT_FDCWD;
    Check check = {spec, may_appear, fd};
    return check_option(&check, "output", spec->output, error)
               ?: check_option(&check, "error", spec->error, error);
}
