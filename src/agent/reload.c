#include "agent/reload.h"

#include "agent/bounds.h"
#include "agent/controls/devices.h"
#include "agent/exec/pools.h"
#include "agent/exec/pressure.h"
#include "agent/policy.h"
#include "agent/rpc/methods.h"
#include "agent/state/module.h"
#include "agent/state/offload.h"
#include "agent/state/shortage.h"
#include "base/log.h"

typedef struct Reloads {
    bool is_running, again;
    List calls;
} Reloads;

typedef struct Reload {
    Agent *agent;
    ConfigSource source;
    Settings settings;
    int result;
    Error error;
} Reload;

static void load(void *task) {
    Reload *reload = task;
    reload->result = settings_load(&reload->settings, &reload->source, &reload->error);
    if (reload->result >= 0 && reload->settings.config.unknown_user.message[0]) {
        reload->result = -EINVAL;
        reload->error = reload->settings.config.unknown_user;
    }
}

static void keep_text(const char *key, const char *old, char **new, json_t *kept) {
    CLEANUP(freep) char *resolved = *new &&streq(key, "state-dir") ? realpath(*new, NULL) : NULL;
    if (!streq(old ?: "", resolved ?: *new ?: ""))
        json_array_append_new(kept, json_string(key));
    free(*new);
    *new = string_copy(old);
}

/* Returns the keys that have changed but need a restart. */
static json_t *put_in_force(Agent *agent, Settings *settings) {
    Config *old = &agent->config, *new = &settings->config;
    json_t *kept = json_array();
    keep_text("state-dir", old->state_dir, &new->state_dir, kept);
    keep_text("socket", old->socket, &new->socket, kept);
    keep_text("group", old->group, &new->group, kept);
    keep_text("gateway-user", old->gateway_user, &new->gateway_user, kept);
    keep_text("fleet-user", old->fleet_user, &new->fleet_user, kept);
    if (old->probes != new->probes)
        json_array_append_new(kept, json_string("probes"));
    new->probes = old->probes;
    if (old->system_bus != new->system_bus)
        json_array_append_new(kept, json_string("system-bus"));
    new->system_bus = old->system_bus;

    config_clear(old);
    *old = *new;
    *new = (Config){};
    bounds_apply(agent);
    devices_configure(agent, false);
    pressure_configure(agent);
    policy_reload(agent, settings);
    return kept;
}

static void finish(void *task) {
    CLEANUP(freep) Reload *reload = task;
    Agent *agent = reload->agent;
    agent->reloads->is_running = false;
    /* What was read may be older than the latest request. */
    if (agent->reloads->again && reload_begin(agent) >= 0) {
        settings_clear(&reload->settings);
        return;
    }
    if (reload->result >= 0)
        reload->result = pools_reload(agent, &reload->settings.config, &reload->error);
    json_auto_t *kept = reload->result < 0 ? NULL : put_in_force(agent, &reload->settings);
    if (reload->result == 0)
        json_array_append_new(kept, json_string("pools"));
    settings_clear(&reload->settings);
    Error error;
    error_format(&error, "%s; the old configuration stays in force", reload->error.message);
    if (kept)
        log_info("reloaded the configuration%s",
                 json_array_size(kept) > 0 ? "; some of it needs a restart" : "");
    else
        log_error("%s", error.message);
    list_foreach (Call, call, &agent->reloads->calls, of_queue) {
        if (kept)
            call_reply(call, json_pack("{s:O}", "need_restart", kept));
        else
            call_fail(call, -EINVAL, &error);
    }
}

int reload_begin(Agent *agent) {
    agent->reloads->again = agent->reloads->is_running;
    if (agent->reloads->is_running)
        return 0;
    Reload *reload = NEW(Reload);
    *reload = (Reload){agent, agent->source};
    int r = offload(agent->event, load, finish, reload);
    agent->reloads->is_running = r >= 0;
    if (r < 0)
        free(reload);
    return r;
}

static int method_reload(Call *call, const json_t *request, Error *error) {
    int r = reload_begin(call->agent);
    return r < 0 ? error_set(error, -r, "cannot reload: %s", start_failure_text(-r))
                 : call_defer(call, &call->agent->reloads->calls);
}

static const Method methods[] = {
    {"Reload", method_reload, STRINGS(NULL), .administers = "reload its configuration", .makes_room = true},
    {},
};

const Module reload_module = {
    .state = {offsetof(Agent, reloads), sizeof(Reloads)},
    .methods = methods,
};
