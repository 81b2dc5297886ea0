#include "agent/bounds.h"

#include <sched.h>

#define BACKFILL_PER_SLOT 2

static uint32_t count_slots(const Config *config) {
    cpu_set_t cpus[8];
    int64_t pooled = 0;
    for (size_t i = 0; i < config->pool_count; i++)
        pooled += config->pools[i].reserve ? 0 : config->pools[i].slots;
    if (pooled > 0)
        return (uint32_t)pooled;
    if (config->slots != SLOTS_AUTO)
        return (uint32_t)config->slots;
    return sched_getaffinity(0, sizeof(cpus), cpus) < 0 ? 1 : (uint32_t)CPU_COUNT_S(sizeof(cpus), cpus);
}

static Allowance allowance_of(const void *agent, uint32_t uid) {
    const UserLimits *limits = agent_limits(agent, uid);
    return (Allowance){limits->slots_max ?: NO_LIMIT, limits->memory_max_bytes ?: NO_LIMIT};
}

void bounds_apply(Agent *agent) {
    const Config *config = &agent->config;
    Core *core = agent->core;
    uint32_t slots = count_slots(config);
    int64_t host_bytes = sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
    core->backfill_max =
        config->slots == SLOTS_AUTO && config->pool_count == 0 ? BACKFILL_PER_SLOT * slots : 0;
    core->frozen_max = config->frozen_max ?: frozen_max_for(slots);
    core->frozen_memory_max_bytes = config->frozen_memory_max_bytes ?: host_bytes / 2;
    ResourceWant stocks[RESOURCES_MAX];
    for (size_t i = 0; i < config->resource_count; i++)
        stocks[i] = config->resources[i].stock;
    Bounds bounds = {
        slots, config->memory_bytes ?: host_bytes, allowance_of, agent, stocks, config->resource_count};
    core_set_bounds(core, &bounds, agent_now());
}
