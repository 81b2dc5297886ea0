#include "agent/controls/devices.h"

#include "agent/state/module.h"
#include "agent/state/shortage.h"
#include "base/log.h"
#include "base/text.h"
#include "host/protocol.h"

typedef struct AllDevices {
    Strv files;     /* as the keeper is told them */
    int64_t serial; /* of the message that did so */
    usec_t ask_at;  /* again, while it has not answered; otherwise 0 */
    Strv report;
} AllDevices;

static Strv list_files(const Config *config) {
    Strv files = {};
    for (size_t i = 0; i < config->resource_count; i++) {
        const DeclaredResource *resource = &config->resources[i];
        for (size_t file = 0; file < resource->devices.count; file++)
            strv_push_owned(&files, string_format("%s.%u=%s", resource->stock.name,
                                                  resource->devices.items[file].unit,
                                                  resource->devices.items[file].path));
    }
    return files;
}

static bool are_equal(const Strv *a, const Strv *b) {
    bool same = a->count == b->count;
    for (size_t i = 0; same && i < a->count; i++)
        same = streq(a->items[i], b->items[i]);
    return same;
}

static bool keeper_is_too_old(const Agent *agent) {
    return agent->keeper && keeper_link_info(agent->keeper)->version == PROTOCOL_FIXED_SPAWN;
}

const char *devices_impossible(const Agent *agent) {
    const Strv *report = &agent->devices->report;
    return report->count > 0 && *report->items[0] ? report->items[0] : NULL;
}

/* What the report says of all of the resource or, with `of_units`, of the first unit that it names. */
static const char *find_problem(const Strv *report, const DeclaredResource *resource, bool of_units) {
    size_t length = strlen(resource->stock.name);
    for (size_t i = 1; i < report->count; i++)
        if (strncmp(report->items[i], resource->stock.name, length) == 0 &&
            report->items[i][length] == (of_units ? '.' : '=') && strchr(report->items[i], '='))
            return strchr(report->items[i], '=') + 1;
    return NULL;
}

static void find_missing(const Strv *report, const DeclaredResource *resource,
                         bool missing[RESOURCE_COUNT_MAX]) {
    size_t length = strlen(resource->stock.name);
    for (size_t i = 1; i < report->count; i++)
        if (strncmp(report->items[i], resource->stock.name, length) == 0 && report->items[i][length] == '.')
            missing[strtoul(report->items[i] + length + 1, NULL, 10) % RESOURCE_COUNT_MAX] = true;
}

/* Why all of it is withheld, or NULL. */
static const char *problem_of(const Agent *agent, const DeclaredResource *resource) {
    const Strv *report = &agent->devices->report;
    if (resource->devices.count == 0)
        return NULL;
    if (keeper_is_too_old(agent))
        return "the outdated keeper cannot keep jobs out of device files";
    if (report->count == 0)
        return "the keeper has yet to look at its device files";
    return devices_impossible(agent) ?: find_problem(report, resource, false);
}

const char *devices_problem(const Agent *agent, const char *resource) {
    const DeclaredResource *declared = config_find_resource(&agent->config, resource);
    return declared ? problem_of(agent, declared) ?: find_problem(&agent->devices->report, declared, true)
                    : NULL;
}

bool devices_are_enforced(const Agent *agent, const DeclaredResource *resource) {
    return resource->devices.count > 0 && !keeper_is_too_old(agent) && !devices_impossible(agent);
}

static void withhold(Agent *agent) {
    for (size_t i = 0; i < agent->config.resource_count; i++) {
        const DeclaredResource *resource = &agent->config.resources[i];
        const char *problem = problem_of(agent, resource);
        const char *of_unit = find_problem(&agent->devices->report, resource, true);
        bool missing[RESOURCE_COUNT_MAX] = {};
        find_missing(&agent->devices->report, resource, missing);
        core_withhold_resource(agent->core, resource->stock.name, problem, missing, agent_now());
        if (problem && agent->devices->ask_at == 0)
            log_warning("no job is given the resource %s: %s", resource->stock.name, problem);
        else if (of_unit)
            log_warning("no job is given a unit of the resource %s: %s", resource->stock.name, of_unit);
    }
}

/* Either side may be out of descriptors, so it is repeated until the keeper answers. */
static void ask(Agent *agent, usec_t now) {
    AllDevices *self = agent->devices;
    self->ask_at = keeper_is_too_old(agent) ? 0 : now + SHORTAGE_RETRY_USEC;
    if (self->ask_at > 0 && agent->keeper)
        keeper_link_set_devices(agent->keeper, self->serial, &self->files);
}

void devices_configure(Agent *agent, bool is_new_keeper) {
    AllDevices *self = agent->devices;
    CLEANUP(strv_clear) Strv old = self->files;
    self->files = list_files(&agent->config);
    if (is_new_keeper || !are_equal(&old, &self->files)) {
        strv_clear(&self->report);
        /* A keeper may still send what it owed to an earlier agent. */
        self->serial = agent_now();
        ask(agent, self->serial);
    }
    withhold(agent);
}

void devices_reported(Agent *agent, int64_t serial, const Strv *report) {
    AllDevices *self = agent->devices;
    if (serial != self->serial || are_equal(report, &self->report))
        return;
    self->ask_at = 0;
    strv_clear(&self->report);
    for (size_t i = 0; i < report->count; i++)
        strv_push(&self->report, report->items[i]);
    withhold(agent);
}

void devices_describe(const Agent *agent, const DeclaredResource *resource, json_t *object) {
    const DeviceFiles *files = &resource->devices;
    json_t *units = files->count > 0 ? json_array() : json_null();
    for (size_t unit = 0; unit < files->units; unit++)
        json_array_append_new(units, json_array());
    for (size_t i = 0; i < files->count; i++) {
        CLEANUP(freep) char *path = text_lossy(files->items[i].path);
        json_array_append_new(json_array_get(units, files->items[i].unit), json_string(path));
    }
    json_object_set_new(object, "devices", units);
    const Resource *live = core_find_resource(agent->core, resource->stock.name);
    json_object_set_new(object, "usable", json_integer(live->withheld ? 0 : live->usable));
    json_put_bytes(object, "problem", devices_problem(agent, resource->stock.name));
}

static usec_t devices_proceed(Agent *agent, usec_t now) {
    if (agent->devices->ask_at > 0 && agent->devices->ask_at <= now)
        ask(agent, now);
    return agent->devices->ask_at ?: USEC_NEVER;
}

static void devices_free(Agent *agent) {
    strv_clear(&agent->devices->files);
    strv_clear(&agent->devices->report);
}

const Module devices_module = {
    .state = {offsetof(Agent, devices), sizeof(AllDevices)},
    .free = devices_free,
    .proceed = devices_proceed,
};
