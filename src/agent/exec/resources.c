#include "agent/exec/resources.h"

#include <ctype.h>
#include <inttypes.h>

#include "agent/controls/devices.h"
#include "agent/rpc/methods.h"
#include "agent/state/module.h"
#include "agent/state/spec_cache.h"
#include "core/order.h"
#include "format/resource.h"

int resources_admit(const Agent *agent, const Spec *spec, Error *error) {
    ResourceWants wants = resource_wants_read(&spec->resources);
    for (const ResourceWant *want = wants.items; want < wants.items + wants.count; want++) {
        const Resource *resource = core_find_resource(agent->core, want->name);
        if (!resource || resource->count == 0)
            return error_set(error, EINVAL,
                             "resource: unknown resource \"%s\"; `nigh resource list` shows those that the "
                             "configuration declares",
                             want->name);
        if (want->count > resource->count)
            return error_set(error, EINVAL, "resource: the job wants %s=%u, and the agent has only %u",
                             want->name, want->count, resource->count);
        if (resource->withheld && devices_impossible(agent))
            return error_set(error, EINVAL, "resource: %s cannot be given: %s", want->name,
                             devices_impossible(agent));
    }
    return 0;
}

/* Those of one resource or, with NULL, of all. */
static char *print_indices(const Holdings *holdings, const Resource *only) {
    char *text = NULL;
    FILE *out = must(open_memstream(&text, &(size_t){0}));
    const uint16_t *index = holdings ? holdings->indices : NULL;
    for (size_t i = 0; index && i < holdings->count; index += holdings->items[i++].count)
        for (size_t unit = 0; unit < holdings->items[i].count; unit++)
            if (!only || only == holdings->items[i].resource)
                fprintf(out, "%s%u", unit > 0 ? "," : only || i == 0 ? "" : ";", index[unit]);
    fclose(out);
    return text;
}

char *resources_print_indices(const Job *job) {
    return job->holdings && job->holdings->indices ? print_indices(job->holdings, NULL) : NULL;
}

uint16_t *resources_parse_indices(const char *text, const ResourceWants *wants) {
    CLEANUP(freep) uint16_t *indices = NULL;
    size_t count = 0;
    for (size_t i = 0; i < wants->count; i++) {
        for (size_t unit = 0; unit < wants->items[i].count; unit++) {
            if (!text || !isdigit((unsigned char)*text))
                return NULL;
            char *end;
            GROW(indices, count);
            indices[count++] = (uint16_t)(strtoul(text, &end, 10) % RESOURCE_COUNT_MAX);
            text = *end ? end + 1 : end;
        }
    }
    return TAKE(indices);
}

char *resources_print_units(const Holdings *holdings) {
    CLEANUP(strv_clear) Strv units = {};
    const uint16_t *index = holdings ? holdings->indices : NULL;
    for (size_t i = 0; index && i < holdings->count; i++)
        for (size_t unit = 0; unit < holdings->items[i].count; unit++)
            strv_push_owned(&units, string_format("%s.%u", holdings->items[i].resource->name, *index++));
    return strv_join(&units, " ");
}

/* CUDA and its like number from 0 the devices that a process can open, whichever resources they belong to. */
static char *print_visible(const Agent *agent, const Holdings *holdings, const char *variable) {
    CLEANUP(strv_clear) Strv numbers = {};
    for (size_t i = 0; holdings && i < holdings->count; i++) {
        const DeclaredResource *held =
            config_find_resource(&agent->config, holdings->items[i].resource->name);
        bool counts = held && streq(held->variable, variable) && held->devices.count > 0;
        for (size_t unit = 0; counts && unit < holdings->items[i].count; unit++)
            strv_push_owned(&numbers, string_format("%zu", numbers.count));
    }
    return strv_join(&numbers, ",") ?: string_copy("");
}

void resources_add_variables(const Agent *agent, const Holdings *holdings, Strv *variables) {
    for (size_t i = 0; i < agent->config.resource_count; i++) {
        const DeclaredResource *declared = &agent->config.resources[i];
        CLEANUP(freep)
        char *indices = print_indices(holdings, core_find_resource(agent->core, declared->stock.name));
        char *variable = string_format("NIGH_RESOURCE_%s=%s", declared->stock.name, indices);
        for (char *letter = variable; *letter != '='; letter++)
            *letter = (char)(*letter == '-' ? '_' : toupper((unsigned char)*letter));
        strv_push_owned(variables, variable);
        if (!*declared->variable)
            continue;
        CLEANUP(freep)
        char *visible =
            devices_are_enforced(agent, declared) ? print_visible(agent, holdings, declared->variable) : NULL;
        strv_push_owned(variables, string_format("%s=%s", declared->variable, visible ?: indices));
    }
}

const Holdings *resources_of_lease(const Agent *agent, JobId id) {
    list_foreach (Lease, lease, &agent->core->leases, of_core) {
        if (lease->job == id)
            return lease->holdings;
    }
    return NULL;
}

void resources_restore_lease(Agent *agent, JobId id) {
    CLEANUP(stored_job_clear) StoredJob stored = {};
    CLEANUP(spec_clear) Spec spec = SPEC_INIT;
    if (store_get_job(agent->store, id, &stored) < 0 || !stored.indices ||
        job_read_spec(agent, &stored, &spec) < 0)
        return;
    ResourceWants wants = resource_wants_read(&spec.resources);
    CLEANUP(freep) uint16_t *indices = resources_parse_indices(stored.indices, &wants);
    core_restore_lease(agent->core, id, stored.uid, &wants, indices);
}

void resources_describe(json_t *record, const Spec *spec, const char *indices) {
    ResourceWants wants = resource_wants_read(&spec->resources);
    CLEANUP(freep) uint16_t *parsed = resources_parse_indices(indices, &wants);
    json_t *counts = json_object(), *given = parsed ? json_object() : json_null();
    const uint16_t *next = parsed;
    for (const ResourceWant *want = wants.items; want < wants.items + wants.count; want++) {
        json_object_set_new(counts, want->name, json_integer(want->count));
        if (!next)
            continue;
        json_t *list = json_array();
        for (size_t unit = 0; unit < want->count; unit++)
            json_array_append_new(list, json_integer(*next++));
        json_object_set_new(given, want->name, list);
    }
    json_object_set_new(record, "resources", counts);
    json_object_set_new(record, "resource_indices", given);
}

static uint16_t units_of(const Holdings *holdings, const Resource *resource) {
    for (size_t i = 0; holdings && i < holdings->count; i++)
        if (holdings->items[i].resource == resource)
            return holdings->items[i].count;
    return 0;
}

const struct Portion *job_portion_at(const Job *job, const Limit *limit) {
    for (size_t i = 0; job->holdings && i < job->holdings->count; i++)
        if (&job->holdings->items[i].resource->limit == limit)
            return &job->holdings->items[i];
    return NULL;
}

json_t *resource_holders(const Call *call, const Resource *resource) {
    json_t *ids = json_array();
    list_foreach (Lease, lease, &call->agent->core->leases, of_core) {
        if (units_of(lease->holdings, resource) > 0 && client_may_see_subject(call->client, lease->uid, NULL))
            json_array_append_new(ids, json_integer((json_int_t)lease->job));
    }
    list_foreach (Job, job, &call->agent->core->started, started) {
        if (units_of(job->holdings, resource) > 0 && client_may_see_live_job(call->client, job))
            json_array_append_new(ids, json_integer((json_int_t)job->id));
    }
    return ids;
}

json_t *user_row_find(const json_t *rows, const json_t *uid) {
    for (size_t i = 0; i < json_array_size(rows); i++)
        if (json_equal(json_object_get(json_array_get(rows, i), "uid"), uid))
            return json_array_get(rows, i);
    return NULL;
}

static void count_for_user(json_t *rows, uint32_t uid, int64_t count) {
    if (count == 0)
        return;
    json_auto_t *number = json_integer(uid);
    json_t *sum = json_object_get(user_row_find(rows, number), "count");
    if (sum)
        json_integer_set(sum, json_integer_value(sum) + count);
    else
        json_array_append_new(rows, json_pack("{s:O, s:I}", "uid", number, "count", (json_int_t)count));
}

json_t *users_holding(const Core *core, const Resource *resource) {
    json_t *rows = json_array();
    list_foreach (Lease, lease, &core->leases, of_core) {
        count_for_user(rows, lease->uid, units_of(lease->holdings, resource));
    }
    list_foreach (Job, job, &core->started, started) {
        uint32_t slots = job->progress.seated ? job_slots(core, job) : 0;
        count_for_user(rows, job->user->uid, resource ? units_of(job->holdings, resource) : slots);
    }
    return rows;
}

static int method_list_resources(Call *call, const json_t *request, Error *error) {
    const Config *config = &call->agent->config;
    json_t *list = must(json_array());
    for (size_t i = 0; i < config->resource_count; i++) {
        const DeclaredResource *declared = &config->resources[i];
        const Resource *resource = core_find_resource(call->agent->core, declared->stock.name);
        json_array_append_new(list,
                              json_pack("{s:s, s:I, s:I, s:s?, s:o}", "name", resource->name, "count",
                                        (json_int_t)resource->count, "used", (json_int_t)resource->limit.used,
                                        "variable", *declared->variable ? declared->variable : NULL, "jobs",
                                        resource_holders(call, resource)));
        devices_describe(call->agent, declared, json_array_get(list, i));
        json_object_set_new(json_array_get(list, i), "users",
                            client_may_see_queue(call->client) ? users_holding(call->agent->core, resource)
                                                               : json_null());
    }
    return call_reply(call, json_pack("{s:o}", "resources", list));
}

static const Method methods[] = {
    {"ListResources", method_list_resources, STRINGS(NULL), .scope = SCOPE_READ},
    {},
};

const Module resources_module = {.methods = methods};
