#include "agent/exec/pools.h"

#include "agent/rpc/methods.h"
#include "agent/state/module.h"
#include "format/json.h"
#include "host/pool_group.h"

#define FIRST_VERSION_WITH_POOLS 2

int pools_enforce(Agent *agent, const Config *config, Error *error) {
    if (!agent->keeper)
        return error_set(error, ESRCH, "the keeper has gone");
    const KeeperInfo *keeper = keeper_link_info(agent->keeper);
    if (config->pool_count > 0 && keeper->version < FIRST_VERSION_WITH_POOLS)
        return error_set(error, EPROTO, "the running keeper is too old for pools; restart it");
    return pool_groups_apply(keeper->tree, config->pools, config->pool_count, keeper->probes_error, error);
}

/* The core has admitted and queued jobs by these terms. */
static bool same_shape(const Config *old, const Config *new) {
    bool same = old->pool_count == new->pool_count;
    for (size_t i = 0; same && i < old->pool_count; i++) {
        const PoolTerms *a = &old->pools[i], *b = &new->pools[i];
        same = streq(a->name, b->name) && a->slots == b->slots && a->reserve == b->reserve &&
               a->memory_bytes == b->memory_bytes;
    }
    return same;
}

int pools_reload(Agent *agent, Config *config, Error *error) {
    const Config *old = &agent->config;
    if (!same_shape(old, config)) {
        free(config->pools);
        config->pools = old->pool_count > 0 ? NEW_ARRAY(PoolTerms, old->pool_count) : NULL;
        config->pool_count = old->pool_count;
        for (size_t i = 0; i < old->pool_count; i++)
            config->pools[i] = old->pools[i];
        return 0;
    }
    int r = pools_enforce(agent, config, error);
    if (r < 0) {
        pools_enforce(agent, old, &(Error){});
        return r;
    }
    for (size_t i = 0; i < config->pool_count; i++)
        agent->core->pools[i].terms = config->pools[i];
    return 1;
}

static json_t *limit_to_json(int64_t limit) {
    return limit > 0 ? json_integer(limit) : json_null();
}

static json_t *pool_to_json(const Core *core, const Pool *pool) {
    const PoolTerms *terms = &pool->terms;
    json_t *object = must(json_pack(
        "{s:s, s:b, s:I, s:I, s:I, s:f, s:f, s:I, s:I}", "name", terms->name, "reserve", terms->reserve,
        "slots", (json_int_t)pool_slots(core, pool), "slots_used", (json_int_t)pool->slots.used,
        "slots_queued", (json_int_t)pool->queued, "demand", pool_demand(core, pool), "speed", terms->speed,
        "base_price", (json_int_t)terms->price, "price", (json_int_t)pool_price(core, pool)));
    json_put_bytes(object, "cpus", *terms->cpus ? terms->cpus : NULL);
    json_object_set_new(object, "quota", terms->quota > 0 ? json_real(terms->quota) : json_null());
    json_object_set_new(object, "memory_bytes", limit_to_json(terms->memory_bytes));
    json_object_set_new(object, "bandwidth_bytes_per_s", limit_to_json(terms->bandwidth));
    return object;
}

static int method_list_pools(Call *call, const json_t *request, Error *error) {
    const Core *core = call->agent->core;
    json_t *pools = must(json_array());
    for (size_t i = 0; i < core->pool_count; i++)
        json_array_append_new(pools, pool_to_json(core, &core->pools[i]));
    return call_reply(call, json_pack("{s:o}", "pools", pools));
}

static const Method methods[] = {
    {"ListPools", method_list_pools, STRINGS(NULL), .scope = SCOPE_READ},
    {},
};

const Module pools_module = {.methods = methods};
