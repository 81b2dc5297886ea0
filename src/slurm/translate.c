#include "slurm/translate.h"

#include <ctype.h>
#include <inttypes.h>

#include "format/array.h"
#include "format/signal.h"
#include "format/spec.h"
#include "slurm/dependency.h"
#include "slurm/environment.h"
#include "slurm/file_name.h"
#include "slurm/mail.h"
#include "slurm/placement.h"
#include "slurm/relay.h"
#include "slurm/values.h"

#define NICE_DEFAULT 100
#define WARNING_SECONDS_DEFAULT 60

#define add(native, ...) strv_push_owned(native, string_format("--" __VA_ARGS__))

int placement_check(const Given *options, Error *error) {
    const char *nodes = options->values[JOB_NODES];
    if (nodes && !streq(nodes, "1") && strncmp(nodes, "1-", 2) != 0)
        return error_set(error, ENOTSUP, "--nodes=%s is not supported: a job runs on one host",
                         format_excerpt(nodes).text);
    if (strcasecmp(options->values[JOB_MPI] ?: "none", "none") != 0)
        return error_set(error, ENOTSUP, "--mpi is not supported: start the program with mpirun");
    if (strpbrk(options->values[JOB_TMP] ?: "", "123456789"))
        return error_set(error, ENOTSUP, "--tmp is not supported: nigh does not set disk space aside");
    const char *mode = options->values[JOB_OPEN_MODE];
    if (mode && (!*mode || !strchr("aAtT", *mode)))
        return error_set(error, EINVAL, "--open-mode: give append or truncate");
    return 0;
}

/* On a host without pools the name chooses nothing, so a script may keep that of its cluster. In a fleet the
 * default partition has every host, while --pool would keep the job on this one. */
static int add_pool(const Node *node, const Given *options, Strv *native, const json_t **ret, Error *error) {
    CLEANUP(strv_clear) Strv names = list_split(options->values[JOB_PARTITION]);
    const json_t *pool = names.count == 0 || !node_has_pools(node) ? node_pool(node, NULL) : NULL;
    for (size_t i = 0; !pool && i < names.count; i++)
        if ((pool = node_pool(node, names.items[i])) &&
            !(node_is_in_fleet(node) && pool == node_pool(node, NULL)))
            add(native, "pool=%s", names.items[i]);
    if (!pool)
        return error_set(error, ENOENT, "invalid partition specified: %s; sinfo lists them",
                         format_excerpt(options->values[JOB_PARTITION] ?: "").text);
    variable_set("SLURM_JOB_PARTITION", names.count == 1 ? names.items[0] : text_at(pool, "name"));
    *ret = pool;
    return 0;
}

static int add_warning(const char *text, int64_t limit_seconds, Strv *native, Error *error) {
    CLEANUP(freep) char *copy = string_copy(text);
    char *seconds = copy, *name = strsep(&seconds, "@"), *colon = strchr(name, ':');
    Relay relay = {.audience = colon && strcspn(name, "Bb") < (size_t)(colon - name) ? AUDIENCE_SCRIPT
                                                                                     : AUDIENCE_STEPS};
    int64_t before = WARNING_SECONDS_DEFAULT;
    int code;
    if (signal_parse(colon ? colon + 1 : name, &relay.signal, error) < 0 ||
        (seconds && parse_integer(seconds, 0, UINT16_MAX, &before, error) < 0) ||
        (code = relay_encode(relay, error)) < 0)
        return error_prefix(error, -EINVAL, "--signal");
    /* Slurm takes a warning that would come before the start, and sends it once the job has run a while. */
    if (limit_seconds > 0 && before >= limit_seconds)
        before = limit_seconds / 2;
    add(native, "timeout-signal=main:%d@%" PRId64, code, MAX(before, 1));
    return 0;
}

static int add_times(JobSort sort, const Given *options, Strv *native, Error *error) {
    char *const *given = options->values;
    int64_t limit = 0, nice = NICE_DEFAULT;
    time_t now = time(NULL), begin = now;
    if (given[JOB_TIME] && time_limit_parse(given[JOB_TIME], &limit, error) < 0)
        return error_prefix(error, -EINVAL, "Invalid --time specification");
    if (given[JOB_BEGIN] && date_parse(given[JOB_BEGIN], now, TENSE_FUTURE, &begin, error) < 0)
        return error_prefix(error, -EINVAL, "Invalid --begin specification");
    if (given[JOB_NICE] && *given[JOB_NICE] &&
        parse_integer(given[JOB_NICE], INT32_MIN, INT32_MAX, &nice, error) < 0)
        return error_prefix(error, -EINVAL, "--nice");
    if (limit > 0)
        add(native, "timeout=%" PRId64, limit);
    if (begin > now)
        add(native, "begin=@%lld", (long long)begin);
    if (given[JOB_HOLD])
        add(native, "hold");
    if (given[JOB_NICE])
        add(native, "priority=%" PRId64, CLAMP(-nice, -SPEC_PRIORITY_MAX, SPEC_PRIORITY_MAX));
    /* Without a limit of its own, a job of sbatch may yet get the agent's default. */
    return given[JOB_SIGNAL] && (limit > 0 || sort == SORT_BATCH)
               ? add_warning(given[JOB_SIGNAL], limit, native, error)
               : 0;
}

static void add_files(const Given *options, Strv *native) {
    char *const *given = options->values;
    const char *usual = given[JOB_ARRAY] ? "slurm-%A_%a.out" : "slurm-%j.out";
    CLEANUP(freep) char *output = file_name_translate(given[JOB_OUTPUT] ?: usual, given[JOB_ARRAY]);
    CLEANUP(freep)
    char *errors = given[JOB_ERROR] ? file_name_translate(given[JOB_ERROR], given[JOB_ARRAY]) : NULL;
    add(native, "output=%s", output);
    if (errors && !streq(errors, output))
        add(native, "error=%s", errors);
    if (given[JOB_OPEN_MODE] && tolower((unsigned char)*given[JOB_OPEN_MODE]) == 'a')
        add(native, "append");
}

static int add_array(const char *text, Strv *native, Error *error) {
    if (array_check(text, error) < 0)
        return error_prefix(error, -ERANGE, "Invalid job array specification");
    add(native, "array=%s", text);
    return 0;
}

static void add_labels(const Given *options, const Shape *shape, Strv *native) {
    char *const *given = options->values;
    add(native, "preempt=never");
    add(native, "name=%s", given[JOB_NAME]);
    /* Otherwise all would be of one kind, after the launcher. */
    add(native, "kind=%.200s", options->words.count > 0 ? basename(options->words.items[0]) : "sbatch");
    add(native, "cpus=%" PRId64, shape->cpus);
    if (shape->memory_mib > 0)
        add(native, "memory=%" PRId64 "M", shape->memory_mib);
    for (size_t i = 0; i < shape->resources.count; i++)
        add(native, "resource=%s", shape->resources.items[i]);
    if (given[JOB_ACCOUNT] && *given[JOB_ACCOUNT])
        add(native, "account=%s", given[JOB_ACCOUNT]);
    if (given[JOB_CHDIR])
        add(native, "chdir=%s", given[JOB_CHDIR]);
}

int job_translate(Client *client, JobSort sort, const Given *options, Strv *native, Error *error) {
    char *const *given = options->values;
    CLEANUP(node_clear) Node node = {};
    CLEANUP(shape_clear) Shape shape = {};
    const json_t *pool = NULL;
    int64_t exclusive_slots = 0;
    int r;
    if (given[JOB_KILL_ON_INVALID_DEP] && strcasecmp(given[JOB_KILL_ON_INVALID_DEP], "yes") != 0)
        return error_set(error, ENOTSUP,
                         "--kill-on-invalid-dep takes only yes: a job that can never start is cancelled");
    if ((r = placement_check(options, error)) < 0 || (r = add_times(sort, options, native, error)) < 0 ||
        (given[JOB_ARRAY] && (r = add_array(given[JOB_ARRAY], native, error)) < 0) ||
        (r = node_load(client, &node, error)) < 0 ||
        (r = add_pool(&node, options, native, &pool, error)) < 0 ||
        (r = placement_choose(client, &node, pool, sort, options, native, &exclusive_slots, error)) < 0 ||
        (r = shape_read(options, exclusive_slots, &shape, error)) < 0 ||
        (r = dependency_translate(client, options, native, error)) < 0 ||
        (r = environment_submit(options, &shape, error)) < 0 ||
        (r = mail_translate(options, native, error)) < 0)
        return r;
    add_labels(options, &shape, native);
    if (sort == SORT_BATCH)
        add_files(options, native);
    return 0;
}
