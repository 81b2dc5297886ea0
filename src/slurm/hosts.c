#include "slurm/hosts.h"

#include <inttypes.h>

static void add_gres(char **list, bool as_tres, const char *name, int64_t count) {
    CLEANUP(freep) char *before = *list;
    *list = string_format(as_tres ? "%s%sgres/%s=%" PRId64 : "%s%s%s:%" PRId64, before ?: "",
                          before ? "," : "", name, count);
}

static void add_resource(Host *host, const char *name, int64_t count, int64_t used) {
    for (int as_tres = 0; as_tres < 2; as_tres++) {
        add_gres(&host->gres[false][as_tres], as_tres, name, count);
        add_gres(&host->gres[true][as_tres], as_tres, name, used);
    }
}

static Host describe_own(const Node *node, bool drains_for_fleet) {
    const json_t *figures = node->status;
    Host host = {node_name(),
                 number_at(figures, "slots"),
                 number_at(figures, "slots_used"),
                 number_at(figures, "memory_bytes") >> 20,
                 number_at(figures, "memory_used_bytes") >> 20,
                 .is_own = true,
                 .is_draining = drains_for_fleet || flag_at(figures, "draining")};
    for (size_t i = 0; i < json_array_size(node->resources); i++) {
        const json_t *resource = json_array_get(node->resources, i);
        add_resource(&host, text_at(resource, "name"), number_at(resource, "count"),
                     number_at(resource, "used"));
    }
    return host;
}

static Host describe_other(const json_t *row) {
    Host host = {text_at(row, "name") ?: "",
                 number_at(row, "slots"),
                 number_at(row, "slots_used"),
                 number_at(row, "memory_bytes") >> 20,

                 .is_down = !streq(text_at(row, "state") ?: "", "up"),
                 .is_draining = flag_at(row, "draining")};
    const json_t *used = json_object_get(row, "resources_used");
    const char *name;
    json_t *count;
    json_object_foreach (json_object_get(row, "resources"), name, count)
        add_resource(&host, name, json_integer_value(count), number_at(used, name));
    return host;
}

static void hosts_push(Hosts *hosts, Host host) {
    GROW(hosts->items, hosts->count);
    hosts->items[hosts->count++] = host;
}

int hosts_load(Client *client, const Node *node, Hosts *hosts, Error *error) {
    if (!node_is_in_fleet(node)) {
        hosts_push(hosts, describe_own(node, false));
        return 0;
    }
    int r = client_call(client, "ListHosts", NULL, &hosts->reply, error);
    size_t i;
    json_t *row;
    json_array_foreach (json_object_get(hosts->reply, "hosts"), i, row) {
        const char *state = text_at(row, "state") ?: "";
        if (streq(text_at(row, "name") ?: "", node_name()))
            hosts_push(hosts, describe_own(node, flag_at(row, "draining")));
        else if (!streq(state, "removed") && !streq(state, "invited"))
            hosts_push(hosts, describe_other(row));
    }
    return r;
}

void hosts_clear(Hosts *hosts) {
    for (Host *host = hosts->items; host < hosts->items + hosts->count; host++)
        for (size_t i = 0; i < 4; i++)
            free(host->gres[i / 2][i % 2]);
    free(hosts->items);
    json_decref(hosts->reply);
}

bool host_in_pool(const Host *host, const Node *node, const json_t *pool, Host *ret) {
    *ret = *host;
    if (host->is_own) {
        ret->slots = number_at(pool, "slots");
        ret->slots_used = number_at(pool, "slots_used");
        ret->memory_mib = number_at(pool, "memory_bytes") >> 20 ?: host->memory_mib;
    }
    ret->slots_used = MIN(ret->slots_used, ret->slots);
    return host->is_own || pool == node_pool(node, NULL);
}

const char *host_state(const Host *host, bool is_short) {
    static const char *const names[][2] = {{"down*", "down*"}, {"draining", "drng"}, {"drained", "drain"},
                                           {"idle", "idle"},   {"mixed", "mix"},     {"allocated", "alloc"}};
    bool is_busy = host->slots_used > 0;
    return names[host->is_down                    ? 0
                 : host->is_draining              ? is_busy ? 1 : 2
                 : !is_busy                       ? 3
                 : host->slots_used < host->slots ? 4
                                                  : 5][is_short];
}
