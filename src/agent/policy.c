/* The policy in force: GetPolicy and UsePolicy. */
#include "format/policy.h"

#include "agent/rpc/methods.h"
#include "base/log.h"
#include "format/policyfile.h"

/* Takes the text. */
static void put_in_force(Agent *agent, const Policy *policy, char *text) {
    free(agent->policy_text);
    agent->policy_text = text;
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
    if (name && !stands)
        store_set_text(agent->store, "policy_name", NULL);
    return stands;
}

void agent_restore_policy(Agent *agent, bool overridden) {
    CLEANUP(freep) char *name = store_get_text(agent->store, "policy_name");
    CLEANUP(freep) char *text = store_get_text(agent->store, "policy_text");
    Error error;
    if (choice_stands(agent, overridden) && use(agent, name, text, &error) < 0)
        log_warning("cannot go on with the policy that was chosen: %s", error.message);
}

void agent_reload_policy(Agent *agent, Settings *settings) {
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

int method_get_policy(Call *call, const json_t *request, Error *error) {
    return call_reply(call, answer_policy(call));
}

int method_use_policy(Call *call, const json_t *request, Error *error) {
    Agent *agent = call->agent;
    CLEANUP(freep) char *name = NULL, *text = NULL;
    int r;
    if ((r = call_check_administrator(call, "change its policy", error)) < 0 ||
        (r = json_get_bytes(request, "name", &name, error)) < 0 ||
        (r = json_get_bytes(request, "text", &text, error)) < 0)
        return r;
    r = name ? use(agent, name, text, error) : error_set(error, EINVAL, "the request needs a \"name\"");
    if (r < 0)
        return r;
    store_set_text(agent->store, "policy_name", name);
    store_set_text(agent->store, "policy_text", text);
    store_set_text(agent->store, "policy_replaced", agent->config.policy);
    log_info("the policy is now %s, as user %u asked", agent->core->policy.name, call->client->identity.uid);
    return call_reply_when_applied(call, answer_policy);
}
