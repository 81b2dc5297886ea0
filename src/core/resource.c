#include <assert.h>

#include "base/memory.h"
#include "core/internal.h"

Resource *core_find_resource(const Core *core, const char *name) {
    static_assert(offsetof(Resource, name) == 0, "a name serves as a probe");
    return index_find(&core->resources, name);
}

static Resource *resource_obtain(Core *core, const char *name) {
    Resource *resource = core_find_resource(core, name);
    if (!resource) {
        resource = NEW(Resource);
        memcpy(resource->name, name, strlen(name));
        resource->limit.why = WHY_RESOURCE;
        index_add(&core->resources, resource);
    }
    return resource;
}

static void set_count(Resource *resource, uint16_t count) {
    resource->count = count;
    resource->limit.capacity = resource->usable = 0;
    for (size_t i = 0; i < count; i++) {
        resource->usable += !resource->missing[i];
        resource->limit.capacity += !resource->missing[i] || resource->taken[i];
    }
}

static void withdraw(void *resource, void *userdata) {
    set_count(resource, 0);
}

void resources_declare(Core *core, const ResourceWant *declared, size_t count) {
    index_visit(&core->resources, withdraw, NULL);
    for (size_t i = 0; i < count; i++)
        set_count(resource_obtain(core, declared[i].name), declared[i].count);
}

void core_withhold_resource(Core *core, const char *name, bool withheld,
                            const bool missing[RESOURCE_COUNT_MAX], usec_t now) {
    Resource *resource = resource_obtain(core, name);
    if (resource->withheld == withheld && memcmp(resource->missing, missing, sizeof(resource->missing)) == 0)
        return;
    resource->withheld = withheld;
    memcpy(resource->missing, missing, sizeof(resource->missing));
    set_count(resource, resource->count);
    limit_mark_dirty(core, &resource->limit);
    jobs_follow_bounds(core, now);
}

Holdings *holdings_new(Core *core, const ResourceWants *wants) {
    if (!wants || wants->count == 0)
        return NULL;
    Holdings *holdings = must(calloc(1, sizeof(Holdings) + wants->count * sizeof(holdings->items[0])));
    holdings->count = wants->count;
    for (size_t i = 0; i < wants->count; i++)
        holdings->items[i] =
            (struct Portion){resource_obtain(core, wants->items[i].name), wants->items[i].count};
    return holdings;
}

void holdings_free(Holdings *holdings) {
    if (holdings)
        free(holdings->indices);
    free(holdings);
}

const struct Portion *holdings_oversized(const Holdings *holdings) {
    for (size_t i = 0; holdings && i < holdings->count; i++)
        if (holdings->items[i].resource->withheld ||
            holdings->items[i].count > holdings->items[i].resource->usable)
            return &holdings->items[i];
    return NULL;
}

void holdings_mark(const Holdings *holdings, bool taken) {
    const uint16_t *index = holdings ? holdings->indices : NULL;
    for (size_t i = 0; index && i < holdings->count; i++) {
        Resource *resource = holdings->items[i].resource;
        for (size_t unit = 0; unit < holdings->items[i].count; unit++)
            resource->taken[*index++] = taken;
        if (resource->usable < resource->count)
            set_count(resource, resource->count);
    }
}

void holdings_take(Holdings *holdings, const uint16_t *indices) {
    if (!holdings)
        return;
    size_t units = holdings_units(holdings);
    uint16_t *next = holdings->indices = holdings->indices ?: NEW_ARRAY(uint16_t, units);
    for (size_t i = 0; !indices && i < holdings->count; i++) {
        const uint16_t *end = next + holdings->items[i].count;
        for (uint16_t index = 0; next < end && index < RESOURCE_COUNT_MAX; index++)
            if (!holdings->items[i].resource->taken[index] && !holdings->items[i].resource->missing[index])
                *next++ = index;
    }
    if (indices)
        memcpy(holdings->indices, indices, units * sizeof(*indices));
    holdings_mark(holdings, true);
}

static bool are_free(const Holdings *holdings, const uint16_t *index) {
    for (size_t i = 0; i < holdings->count; i++)
        for (size_t unit = 0; unit < holdings->items[i].count; unit++)
            if (holdings->items[i].resource->taken[*index++])
                return false;
    return true;
}

void core_restore_lease(Core *core, JobId id, uint32_t uid, const ResourceWants *wants,
                        const uint16_t *indices) {
    Holdings *holdings = holdings_new(core, wants);
    if (!holdings || !indices || !are_free(holdings, indices)) {
        holdings_free(holdings);
        return;
    }
    holdings_take(holdings, indices);
    for (size_t i = 0; i < holdings->count; i++)
        holdings->items[i].resource->limit.used += holdings->items[i].count;
    Lease *lease = NEW(Lease);
    *lease = (Lease){id, uid, holdings};
    list_append(&core->leases, &lease->of_core);
}

void lease_begin(Core *core, const Job *job) {
    const Holdings *holdings = job->holdings;
    ResourceWants wants = {holdings->count};
    for (size_t i = 0; i < holdings->count; i++) {
        memcpy(wants.items[i].name, holdings->items[i].resource->name, sizeof(wants.items[i].name));
        wants.items[i].count = holdings->items[i].count;
    }
    core_restore_lease(core, job->id, job->user->uid, &wants, holdings->indices);
}

void lease_end(Core *core, Lease *lease) {
    Holdings *holdings = lease->holdings;
    holdings_mark(holdings, false);
    for (size_t i = 0; i < holdings->count; i++) {
        holdings->items[i].resource->limit.used -= holdings->items[i].count;
        limit_mark_dirty(core, &holdings->items[i].resource->limit);
    }
    list_remove(&core->leases, &lease->of_core);
    holdings_free(holdings);
    free(lease);
}

void core_end_lease(Core *core, JobId id) {
    list_foreach (Lease, lease, &core->leases, of_core) {
        if (lease->job == id)
            lease_end(core, lease);
    }
}
