#include "agent/submitted/capacity.h"

#include <inttypes.h>

#include "format/resource.h"
#include "format/units.h"

static const char *name_of(const json_t *host) {
    return json_string_value(json_object_get(host, "name")) ?: "";
}

static bool allows(const Spec *spec, const json_t *host) {
    return !spec->host || strcasecmp(spec->host, name_of(host)) == 0;
}

/* The resource is NULL for another key. A host that has yet to say what it has is taken to have enough. */
static int64_t stock_of(const json_t *host, const char *key, const char *resource) {
    const json_t *value = json_object_get(host, key);
    if (!json_is_integer(json_object_get(host, "slots")))
        return INT64_MAX;
    return json_integer_value(resource ? json_object_get(value, resource) : value);
}

static int64_t most_of(const json_t *hosts, const Spec *spec, const char *key, const char *resource) {
    int64_t most = 0;
    for (size_t i = 0; i < json_array_size(hosts); i++)
        if (allows(spec, json_array_get(hosts, i)))
            most = MAX(most, stock_of(json_array_get(hosts, i), key, resource));
    return most;
}

int64_t capacity_memory_bytes(const json_t *hosts, const Spec *spec) {
    return most_of(hosts, spec, "memory_bytes", NULL);
}

static bool takes(const json_t *host, const Spec *spec, const ResourceWants *wants) {
    for (size_t i = 0; i < wants->count; i++)
        if (wants->items[i].count > stock_of(host, "resources", wants->items[i].name))
            return false;
    return spec->cpus <= stock_of(host, "slots", NULL) &&
           spec->memory_bytes <= stock_of(host, "memory_bytes", NULL);
}

static int explain(const json_t *hosts, const Spec *spec, const ResourceWants *wants, Error *error) {
    const char *who = spec->host ?: "the fleet's largest host";
    int64_t most = most_of(hosts, spec, "slots", NULL);
    if (spec->cpus > most)
        return error_set(error, EINVAL, "cpus: the job wants %" PRId64 " slots, and %s has %" PRId64,
                         spec->cpus, who, most);
    if (spec->memory_bytes > (most = capacity_memory_bytes(hosts, spec)))
        return error_set(error, EINVAL, "memory: the job wants %s, and %s has %s for all jobs",
                         format_size(spec->memory_bytes).text, who, format_size(most).text);
    for (const ResourceWant *want = wants->items; want < wants->items + wants->count; want++) {
        most = most_of(hosts, spec, "resources", want->name);
        if (most == 0)
            return error_set(error, EINVAL,
                             "resource: %s has %s \"%s\"; `nigh host list` shows what each has",
                             spec->host ?: "no host of the fleet",
                             spec->host ? "no resource" : "the resource", want->name);
        if (want->count > most)
            return error_set(error, EINVAL, "resource: the job wants %s=%u, and %s has only %" PRId64,
                             want->name, want->count, spec->host ?: "the host with the most", most);
    }
    return error_set(
        error, EINVAL,
        "no one host has all the slots, memory and resources that the job wants; see `nigh host list`");
}

int capacity_check(const json_t *hosts, Spec *spec, Error *error) {
    ResourceWants wants = resource_wants_read(&spec->resources);
    bool is_known = !spec->host;
    for (size_t i = 0; i < json_array_size(hosts); i++) {
        const json_t *host = json_array_get(hosts, i);
        if (!allows(spec, host))
            continue;
        is_known = true;
        if (spec->host)
            memcpy(spec->host, name_of(host), strlen(spec->host));
        if (takes(host, spec, &wants))
            return 0;
    }
    return is_known ? explain(hosts, spec, &wants, error)
                    : error_set(
                          error, EINVAL,
                          "host: no host \"%s\" has joined the fleet; `nigh host list` shows those that have",
                          format_excerpt(spec->host).text);
}
