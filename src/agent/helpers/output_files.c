#include "agent/helpers/output_files.h"

#include <limits.h>

#include "base/paths.h"
#include "format/output_path.h"
#include "format/units.h"

void output_files_clear(OutputFiles *files) {
    free(files->output);
    free(files->error);
    *files = (OutputFiles){};
}

/* Without "./" and "//". A ".." stays, since it may follow a link. */
static char *tidy(char *path) {
    char *to = path;
    for (const char *from = path; *from; from++) {
        bool begins_name = to > path && to[-1] == '/';
        if (!begins_name || (*from != '/' && strncmp(from, "./", 2) != 0))
            *to++ = *from;
    }
    *to = '\0';
    return path;
}

static char *file_of(const char *pattern, OutputNumbers numbers, const char *directory) {
    CLEANUP(freep) char *name = output_path_fill(pattern, numbers);
    return name ? tidy(path_resolve(directory, name)) : NULL;
}

OutputFiles output_files_of(JobId id, const Spec *spec, const char *directory) {
    OutputNumbers numbers = {id, spec->array_id, spec->array_index};
    return (OutputFiles){file_of(spec->output, numbers, directory), file_of(spec->error, numbers, directory)};
}

static int admit_path(const Spec *spec, const char *option, char **path, Error *error) {
    if (!*path)
        return 0;
    if (output_path_find(*path, "u"))
        return error_set(error, EINVAL, "%s: the agent knows no user's name; write it in place of %%u",
                         option);
    if (output_path_find(*path, "a") && !spec->array && spec->array_id == 0)
        return error_set(error, EINVAL, "%s: %%a is an index in an array; give --array, or use %%j", option);
    output_path_pin(path, 'x', spec->name ?: basename(spec->argv.items[0]));
    if (strlen(*path) >= PATH_MAX)
        return error_set(error, EINVAL, "%s: cannot be longer than %d bytes", option, PATH_MAX - 1);
    return output_path_check(*path, error) < 0 ? error_prefix(error, -EINVAL, "%s", option) : 0;
}

int output_files_admit(Spec *spec, Error *error) {
    return admit_path(spec, "output", &spec->output, error) ?: admit_path(spec, "error", &spec->error, error);
}

void output_files_pin_host(Spec *spec) {
    if (!spec->output && !spec->error)
        return;
    char host[HOST_NAME_MAX + 1] = "";
    gethostname(host, sizeof(host) - 1);
    *strchrnul(host, '.') = '\0';
    output_path_pin(&spec->output, 'N', host);
    output_path_pin(&spec->error, 'N', host);
}

static int claim(json_t *claims, const char *option, const char *file, bool append, Error *error) {
    const json_t *other_appends = json_object_get(claims, file);
    if (other_appends && !(append && json_is_true(other_appends)) && !streq(file, "/dev/null"))
        return error_set(error, EINVAL,
                         "%s: several jobs would overwrite each other in %s; put %%j in the name, or give "
                         "--append",
                         option, format_excerpt(basename(file)).text);
    json_object_set_new_nocheck(claims, file, json_boolean(append));
    return 0;
}

int output_files_claim(json_t *claims, JobId id, const Spec *spec, const char *directory, Error *error) {
    if (!spec->output && !spec->error)
        return 0;
    CLEANUP(output_files_clear) OutputFiles files = output_files_of(id, spec, directory);
    int r = 0;
    if (files.output && !output_path_find(spec->output, "j"))
        r = claim(claims, "output", files.output, spec->append, error);
    if (r >= 0 && files.error && !output_path_find(spec->error, "j") &&
        !streq(files.error, files.output ?: ""))
        r = claim(claims, "error", files.error, spec->append, error);
    return r;
}
