#include "agent/member/host_terms.h"

#include "agent/state/transaction.h"
#include "core/order.h"

bool host_is_draining(const Agent *agent) {
    return agent->core->draining || transaction_failure(agent);
}

static json_t *caps_to_json(const UserLimits *limits) {
    return json_pack("{s:I, s:I, s:I}", "history", (json_int_t)limits->history, "slots",
                     (json_int_t)limits->slots_max, "memory_bytes", (json_int_t)limits->memory_max_bytes);
}

json_t *host_terms(const Agent *agent) {
    const Config *config = &agent->config;
    const Core *core = agent->core;
    json_t *resources = must(json_object()), *users = must(json_object());
    for (const DeclaredResource *declared = config->resources;
         declared < config->resources + config->resource_count; declared++) {
        const Resource *resource = core_find_resource(core, declared->stock.name);
        json_object_set_new(resources, declared->stock.name,
                            json_integer(resource && !resource->withheld ? resource->usable : 0));
    }
    for (size_t i = 0; i < config->named_user_count; i++)
        json_object_set_new(users, config->named_users[i].name, caps_to_json(&config->named_users[i].limits));
    json_t *terms = must(json_pack("{s:I, s:I, s:o, s:f, s:I, s:b, s:{s:o, s:o}}", "slots",
                                   (json_int_t)core->slots, "memory_bytes", (json_int_t)core->memory.capacity,
                                   "resources", resources, "speed", config->host_speed, "price",
                                   (json_int_t)config->host_price, "draining", host_is_draining(agent),
                                   "limits", "default", caps_to_json(&config->users), "users", users));
    json_put_bytes(terms, "policy", agent->policy_text);
    json_put_bytes(terms, "policy_name", core->policy.name);
    return terms;
}

json_t *host_local_use(const Agent *agent) {
    json_int_t slots = 0, distant_slots = 0, memory_bytes = 0;
    json_t *resources = must(json_object());
    list_foreach (Job, job, &agent->core->started, started) {
        if (job->terms.hosted)
            continue;
        json_int_t held = job->progress.seated ? job_slots(agent->core, job) : 0;
        slots += held;
        distant_slots += job->need >= PROXIMITY_DISTANT ? held : 0;
        memory_bytes += job->terms.memory_bytes;
        for (size_t i = 0; job->holdings && i < job->holdings->count; i++) {
            const char *name = job->holdings->items[i].resource->name;
            json_object_set_new(resources, name,
                                json_integer(json_integer_value(json_object_get(resources, name)) +
                                             job->holdings->items[i].count));
        }
    }
    return must(json_pack("{s:I, s:I, s:I, s:o}", "slots", slots, "distant_slots", distant_slots,
                          "memory_bytes", memory_bytes, "resources", resources));
}
