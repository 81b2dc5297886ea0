#include "slurm/placement.h"

#include "format/units.h"
#include "slurm/hosts.h"

int placement_check_here(const Given *options, const char *why, Error *error) {
    const char *wanted = options->values[JOB_NODELIST], *excluded = options->values[JOB_EXCLUDE];
    if (wanted && *wanted && (!node_is_in(wanted) || strpbrk(wanted, ",[")))
        return error_set(error, ENOTSUP, "--nodelist=%s is not supported: %s is %s",
                         format_excerpt(wanted).text, why, node_name());
    if (excluded && node_is_in(excluded))
        return error_set(error, ENOTSUP, "--exclude names %s, which is %s", node_name(), why);
    return 0;
}

/* NULL if any host will do. */
static int find_only_host(const Hosts *hosts, const Given *options, const Host **ret, Error *error) {
    const char *wanted = options->values[JOB_NODELIST] ?: "", *excluded = options->values[JOB_EXCLUDE] ?: "";
    CLEANUP(strv_clear) Strv names = {};
    int r = hostlist_expand(wanted, &names, error);
    if (r < 0)
        return r;
    if (names.count > 1)
        return error_set(error, ENOTSUP, "--nodelist=%s is not supported: a job runs on one host",
                         format_excerpt(wanted).text);
    size_t named = 0, left = 0;
    for (const Host *host = hosts->items; host < hosts->items + hosts->count; host++) {
        if (names.count > 0 && !hostlist_has(wanted, host->name))
            continue;
        named++;
        if (!hostlist_has(excluded, host->name) && left++ == 0)
            *ret = host;
    }
    if (named == 0)
        return error_set(error, ENOENT, "Invalid node name specified: %s; sinfo lists the hosts",
                         format_excerpt(wanted).text);
    if (left == 0)
        return error_set(error, ENOENT, "--exclude leaves no host");
    if (left > 1 && left < named)
        return error_set(error, ENOTSUP, "--exclude is supported only if it leaves one host; use --nodelist");
    if (names.count == 0 && left == named)
        *ret = NULL;
    return 0;
}

int placement_choose(Client *client, const Node *node, const json_t *pool, JobSort sort, const Given *options,
                     Strv *native, int64_t *ret_slots, Error *error) {
    char *const *given = options->values;
    bool is_exclusive = given[JOB_EXCLUSIVE] && !*given[JOB_EXCLUSIVE];
    *ret_slots = is_exclusive ? number_at(pool, "slots") : 0;
    if (!node_is_in_fleet(node))
        return placement_check_here(options, "the only host", error);
    if (sort == SORT_TASKS)
        return placement_check_here(options, "the only host for an srun from here", error);
    if (!is_exclusive && !given[JOB_NODELIST] && !given[JOB_EXCLUDE])
        return 0;
    CLEANUP(hosts_clear) Hosts hosts = {};
    const Host *only = NULL;
    int r;
    if ((r = hosts_load(client, node, &hosts, error)) < 0 ||
        (r = find_only_host(&hosts, options, &only, error)) < 0)
        return r;
    if (only) {
        strv_push_owned(native, string_format("--host=%s", only->name));
        *ret_slots = is_exclusive && !only->is_own ? only->slots : *ret_slots;
        return 0;
    }
    /* As many slots as this host has would be only a part of a larger one. */
    bool is_smaller = false;
    for (size_t i = 0; i < hosts.count; i++)
        is_smaller |= hosts.items[i].slots > *ret_slots;
    if (is_exclusive && is_smaller)
        strv_push(native, "--local");
    return 0;
}
