#include "cli/preflight.h"

#include <fcntl.h>

#include "base/program.h"
#include "cli/slurm_script.h"
#include "cli/stdin.h"
#include "format/units.h"
#include "host/output_check.h"

static int check_tilde(const char *option, const char *path, Error *error) {
    if (!path || !path_has_tilde(path))
        return 0;
    CLEANUP(freep) char *first = must(strndup(path, strcspn(path, "/")));
    if (access(first, F_OK) == 0)
        return 0;
    return error_set(error, EINVAL, "--%s %s: " TILDE_ADVICE, option, format_excerpt(path).text);
}

static const char *search_path(const Spec *spec) {
    for (size_t i = spec->env.count; i-- > 0;)
        if (strncmp(spec->env.items[i], "PATH=", strlen("PATH=")) == 0)
            return spec->env.items[i] + strlen("PATH=");
    return getenv("PATH");
}

static int check_paths(const Spec *spec, Error *error) {
    bool sound = check_tilde("chdir", spec->chdir, error) >= 0 &&
                 check_tilde("stdin", spec->input, error) >= 0 &&
                 check_tilde("result", spec->result, error) >= 0;
    return sound ? 0 : -EINVAL;
}

static int check_program(const Spec *spec, Error *error) {
    CLEANUP(closep)
    int directory_fd = spec->chdir ? open(spec->chdir, O_PATH | O_DIRECTORY | O_CLOEXEC) : AT_FDCWD;
    if (spec->chdir && directory_fd < 0)
        return 0;
    if (slurm_script_refuse(spec, search_path(spec), error) < 0)
        return -EINVAL;
    const char *name = spec->argv.items[0];
    ProgramProblem problem = program_diagnose(directory_fd, name, search_path(spec), 0);
    if (problem.fault == PROGRAM_MISTAKEN ||
        (problem.fault == PROGRAM_BROKEN && !spec_has_dependencies(spec)))
        return error_set(error, ENOEXEC, "cannot run %s: %s", format_excerpt(name).text, problem.cause);
    return 0;
}

int preflight_check(const Spec *spec, Error *error) {
    return check_paths(spec, error) ?: output_check(spec, spec_has_dependencies(spec), error) ?: check_program(spec, error);
}

int preflight_check_cached(const Spec *spec, json_t *checked, Error *error) {
    CLEANUP(freep)
    char *key = string_format("%d\n%s\n%s\n%s\n%s", spec_has_dependencies(spec), spec->argv.items[0],
                              slurm_script_word(spec) ?: "", spec->chdir ?: "",
                              spec->env.count > 0 ? search_path(spec) ?: "" : "");
    if (path_is_own_descriptor(spec->input))
        return error_set(error, EINVAL,
                         "stdin: a job does not inherit this command's descriptors; name a file");
    int r = check_paths(spec, error) ?: output_check(spec, spec_has_dependencies(spec), error);
    if (r < 0 || json_object_get(checked, key))
        return r;
    json_object_set_new_nocheck(checked, key, json_true());
    return check_program(spec, error);
}
