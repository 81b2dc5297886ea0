#include "agent/policy.h"

#include "agent/rpc/methods.h"
#include "agent/state/module.h"
#include "base/log.h"
#include "format/json.h"
#include "format/policy.h"
#include "format/policyfile.h"

void policy_set_text(Agent *agent, char *text) {
    free(agent->policy_text);
    agent->policy_text = text;
}

static void policy_free(Agent *agent) {
    policy_set_text(agent, NULL);
}

/* Takes the text. */
static void put_in_force(Agent *agent, const Policy *policy, char *text) {
    policy_set_text(agent, text);
    core_set_policy(agent->core, policy, agent_now());
}

/* The agent opens no file that a client names: a client's own file comes as text. */
static int use(Agent *agent, const char *name, const char *text, Error *error) {
    if (!text && policy_name_is_file(name))
        return error_set(error, EINVAL, "a policy that is not installed must come with its \"text\"");
    Policy policy;
    char *installed = NULL;
    int r = text ? policy_parse(name, text, strlen(text), &policy, error)
                 : policy_load_text(name, &policy, &installed, error);
    if (r >= 0)
        put_in_force(agent, &policy, installed ?: string_copy(text));
    return r;
}

/* Forgets a choice that no longer stands. */
static bool choice_stands(Agent *agent, bool overridden) {
    CLEANUP(freep) char *name = store_get_text(agent->store, "policy_name");
    CLEANUP(freep) char *replaced = store_get_text(agent->store, "policy_replaced");
    bool stands = name && !overridden && streq(replaced ?: "", agent->config.policy);
    store_redo_begin(agent->store);
    if (name && !stands)
        store_set_text(agent->store, "policy_name", NULL);
    store_redo_end(agent->store);
    return stands;
}

static int policy_restore(Agent *agent, Error *error) {
    bool overridden = config_source_overrides(&agent->source, "policy");
    CLEANUP(freep) char *name = store_get_text(agent->store, "policy_name");
    CLEANUP(freep) char *text = store_get_text(agent->store, "policy_text");
    if (choice_stands(agent, overridden) && use(agent, name, text, error) < 0)
        log_warning("cannot go on with the policy that was chosen: %s", error->message);
    return 0;
}

void policy_reload(Agent *agent, Settings *settings) {
    if (!choice_stands(agent, false))
        put_in_force(agent, &settings->policy, TAKE(settings->policy_text));
}

static json_t *answer_policy(Call *call) {
    json_t *reply = json_object();
    json_put_bytes(reply, "name", call->agent->core->policy.name);
    json_put_bytes(reply, "description", call->agent->core->policy.description);
    json_put_bytes(reply, "text", call->agent->policy_text);
    return reply;
}

static int method_get_policy(Call *call, const json_t *request, Error *error) {
    return call_reply(call, answer_policy(call));
}

static int method_use_policy(Call *call, const json_t *request, Error *error) {
    Agent *agent = call->agent;
    CLEANUP(freep) char *name = NULL, *text = NULL;
    int r;
    if ((r = json_get_bytes(request, "name", &name, error)) < 0 ||
        (r = json_get_bytes(request, "text", &text, error)) < 0)
        return r;
    r = name ? use(agent, name, text, error) : error_set(error, EINVAL, "the request needs a \"name\"");
    if (r < 0)
        return r;
    store_redo_begin(agent->store);
    store_set_text(agent->store, "policy_name", name);
    store_set_text(agent->store, "policy_text", text);
    store_set_text(agent->store, "policy_replaced", agent->config.policy);
    store_redo_end(agent->store);
    log_info("the policy is now %s, as user %u asked", agent->core->policy.name, call->client->identity.uid);
    return call_reply_when_applied(call, answer_policy);
}

static const Method methods[] = {
    {"GetPolicy", method_get_policy, STRINGS(NULL)},
    {"UsePolicy", method_use_policy, STRINGS("name", "text"), .writes = true,
     .administers = "change its policy"},
    {},
};

const Module policy_module = {
    .methods = methods,
    .restore = policy_restore,
    .free = policy_free,
};
