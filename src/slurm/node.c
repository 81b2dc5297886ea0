#include "slurm/node.h"

#include <limits.h>

#include "format/units.h"

#define HOSTS_MAX 65536

static char own_name[NAME_MAX + 1];

const char *node_name(void) {
    if (!*own_name && getenv("NIGH_JOB_ID") && getenv("NIGH_HOST"))
        snprintf(own_name, sizeof(own_name), "%s", getenv("NIGH_HOST"));
    if (!*own_name && gethostname(own_name, sizeof(own_name) - 1) == 0)
        own_name[strcspn(own_name, ".")] = '\0';
    return own_name;
}

bool hostlist_has(const char *hosts, const char *name) {
    CLEANUP(strv_clear) Strv names = {};
    hostlist_expand(hosts, &names, &(Error){});
    for (size_t i = 0; i < names.count; i++)
        if (strcasecmp(streq(names.items[i], "localhost") ? node_name() : names.items[i], name) == 0)
            return true;
    return false;
}

bool node_is_in(const char *hosts) {
    return hostlist_has(hosts, node_name());
}

/* Moves past the ranges in the brackets, and what follows them in the name. */
static bool expand_ranges(const char *name, int prefix, const char **at, Strv *names) {
    const char *close = strchr(*at, ']');
    if (!close)
        return false;
    int suffix = (int)strcspn(close + 1, ",");
    for (char *end; *at < close; *at = end) {
        int width = (int)strspn(++*at, "0123456789");
        unsigned long first = strtoul(*at, &end, 10), last = *end == '-' ? strtoul(end + 1, &end, 10) : first;
        if (width == 0 || last < first || last > INT_MAX || names->count + (last - first) >= HOSTS_MAX ||
            (*end != ',' && end != close))
            return false;
        for (; first <= last; first++)
            strv_push_owned(names,
                            string_format("%.*s%0*lu%.*s", prefix, name, width, first, suffix, close + 1));
    }
    *at = close + 1 + suffix;
    return true;
}

int hostlist_expand(const char *hosts, Strv *names, Error *error) {
    for (const char *at = hosts; *at; at += *at == ',') {
        const char *name = at;
        at += strcspn(at, ",[");
        if (*at != '[' && at > name)
            strv_push_owned(names, must(strndup(name, (size_t)(at - name))));
        else if (*at == '[' && !expand_ranges(name, (int)(at - name), &at, names))
            return error_set(error, EINVAL, "Invalid hostlist: %s", format_excerpt(hosts).text);
    }
    return 0;
}

static int load_list(Client *client, const char *method, const char *key, json_t **ret, Error *error) {
    json_auto_t *reply = NULL;
    int r = client_call(client, method, NULL, &reply, error);
    *ret = json_incref(json_object_get(reply, key));
    return r;
}

int node_load(Client *client, Node *node, Error *error) {
    int r;
    if ((r = client_call(client, "Status", NULL, &node->status, error)) < 0 ||
        (r = load_list(client, "ListPools", "pools", &node->pools, error)) < 0)
        return r;
    const char *name = text_at(json_object_get(node->status, "fleet"), "host");
    if (name)
        snprintf(own_name, sizeof(own_name), "%s", name);
    return load_list(client, "ListResources", "resources", &node->resources, error);
}

void node_clear(Node *node) {
    json_decref(node->status);
    json_decref(node->pools);
    json_decref(node->resources);
}

const json_t *node_pool(const Node *node, const char *name) {
    for (size_t i = 0; i < json_array_size(node->pools); i++) {
        const json_t *pool = json_array_get(node->pools, i);
        if (name ? streq(text_at(pool, "name"), name) : !flag_at(pool, "reserve"))
            return pool;
    }
    return NULL;
}

bool node_has_pools(const Node *node) {
    return json_array_size(node->pools) > 1 || !node_pool(node, "default");
}

bool node_is_in_fleet(const Node *node) {
    return json_is_object(json_object_get(node->status, "fleet"));
}

int64_t node_free_mib(void) {
    return (int64_t)sysconf(_SC_AVPHYS_PAGES) * sysconf(_SC_PAGESIZE) >> 20;
}
