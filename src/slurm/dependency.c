#include "slurm/dependency.h"

#include <ctype.h>
#include <inttypes.h>

#include "format/units.h"
#include "slurm/lookup.h"

static int add_singleton(Client *client, const char *name, Strv *native, Error *error) {
    json_auto_t *request = must(json_object());
    json_put_bytes(request, "name", name);
    CLEANUP(job_ids_clear) JobIds ids = {};
    int r = jobs_select(client, request, true, &ids, error);
    for (size_t i = 0; i < ids.count; i++)
        strv_push_owned(native, string_format("--after-any=%" PRIu64, ids.items[i]));
    return r;
}

static int add_term(char *term, Strv *native, Error *error) {
    static const char *const types[] = {"after", "afterok", "afternotok", "afterany", "aftercorr", NULL};
    static const char *const options[] = {"after-start", "after", "after-failure", "after-any", "after-each"};
    int type = 0;
    const char *name = isdigit((unsigned char)*term) ? "afterany" : strsep(&term, ":");
    if (parse_choice(name, types, &type, error) < 0)
        return -EINVAL;
    if (!term)
        return error_set(error, EINVAL, "%s needs a job id, as in %s:7", types[type], types[type]);
    for (char *id; (id = strsep(&term, ":"));) {
        if (strchr(id, '+'))
            return error_set(error, EINVAL, "a delay after a job (+MINUTES) is not supported; give --begin");
        if (strlen(id) > 2 && streq(id + strlen(id) - 2, "_*"))
            id[strlen(id) - 2] = '\0';
        if (!isdigit((unsigned char)*id) || id[strspn(id, "0123456789_")])
            return error_set(error, EINVAL, "\"%s\" is not a job id", format_excerpt(id).text);
        strv_push_owned(native, string_format("--%s=%s", options[type], id));
    }
    return 0;
}

int dependency_translate(Client *client, const Given *options, Strv *native, Error *error) {
    const char *text = options->values[JOB_DEPENDENCY];
    if (text && strchr(text, '?'))
        return error_set(error, ENOTSUP, "--dependency with ? (any one of several) is not supported");
    CLEANUP(strv_clear) Strv terms = list_split(text);
    for (size_t i = 0; i < terms.count; i++) {
        int r = strcasecmp(terms.items[i], "singleton") == 0
                    ? add_singleton(client, options->values[JOB_NAME], native, error)
                    : add_term(terms.items[i], native, error);
        if (r < 0)
            return error_prefix(error, -ENOENT, "Job dependency problem");
    }
    return 0;
}
