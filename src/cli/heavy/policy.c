#include "cli/policy.h"

#include "cli/output.h"
#include "cli/record.h"
#include "format/policyfile.h"

static const TableColumn columns[] = {
    {"POLICY"}, {"IN FORCE", .optional = true}, {"DESCRIPTION", .shrinks = true}};

static int describe(const char *name, json_t **ret, Error *error) {
    Policy policy;
    CLEANUP(freep) char *text = NULL;
    int r = policy_load_text(name, &policy, &text, error);
    if (r < 0)
        return r;
    *ret = must(json_object());
    json_put_bytes(*ret, "name", policy.name);
    json_put_bytes(*ret, "description", policy.description);
    json_put_bytes(*ret, "text", text);
    return 0;
}

static void add_policy(json_t *policies, json_t *policy, bool in_force) {
    json_object_del(policy, "text");
    json_object_del(policy, "text" BASE64_SUFFIX);
    json_object_set_new(policy, "in_force", json_boolean(in_force));
    json_array_append(policies, policy);
}

static void print_policies(const json_t *policies) {
    CLEANUP(table_freep) Table *table = table_new(columns, COUNT_OF(columns));
    for (size_t i = 0; i < json_array_size(policies); i++) {
        const json_t *policy = json_array_get(policies, i);
        bool in_force = record_flag(policy, "in_force");
        table_add(table, in_force ? COLOUR_BOLD : COLOUR_NONE, record_text(policy, "name"));
        table_add(table, COLOUR_GREEN, in_force ? "yes" : NULL);
        table_add(table, COLOUR_NONE, record_text(policy, "description"));
    }
    output_table(table);
}

/* It needs no agent; without one, no policy is in force. */
int policy_list(Invocation *invocation) {
    CLEANUP(strv_clear) Strv names = policy_installed_names();
    json_auto_t *policies = must(json_array()), *current = NULL;
    Error error;
    int status = EXIT_SUCCESS;
    bool unlisted = client_call(&invocation->client, "GetPolicy", NULL, &current, &error) >= 0;
    for (size_t i = 0; i < names.count; i++) {
        json_auto_t *policy = NULL;
        if (describe(names.items[i], &policy, &error) < 0) {
            status = fail(&error);
            continue;
        }
        bool in_force = json_equal(policy, current);
        unlisted &= !in_force;
        add_policy(policies, policy, in_force);
    }
    if (unlisted)
        add_policy(policies, current, true);
    (invocation->json ? output_json : print_policies)(policies);
    return status;
}

int policy_show(Invocation *invocation) {
    json_auto_t *policy = NULL;
    Error error;
    int r = invocation->words.count > 0
                ? describe(invocation->words.items[0], &policy, &error)
                : client_call(&invocation->client, "GetPolicy", NULL, &policy, &error);
    if (r < 0)
        return fail(&error);
    if (invocation->json)
        output_json(policy);
    else
        fputs(record_text(policy, "text"), stdout);
    return EXIT_SUCCESS;
}

static int report(const Invocation *invocation, const json_t *policy, const char *label) {
    if (invocation->json)
        output_json(policy);
    else
        output_fact(label, record_text(policy, "name"));
    return EXIT_SUCCESS;
}

int policy_check(Invocation *invocation) {
    json_auto_t *policy = NULL;
    Error error;
    return describe(invocation->words.items[0], &policy, &error) < 0 ? fail(&error)
                                                                     : report(invocation, policy, "Valid");
}

int policy_use(Invocation *invocation) {
    const char *name = invocation->words.items[0];
    json_auto_t *request = must(json_object()), *reply = NULL;
    CLEANUP(freep) char *text = NULL;
    Error error;
    if (policy_name_is_file(name) && policy_load_text(name, &(Policy){}, &text, &error) < 0)
        return fail(&error);
    json_put_bytes(request, "name", name);
    json_put_bytes(request, "text", text);
    if (client_call(&invocation->client, "UsePolicy", request, &reply, &error) < 0)
        return fail(&error);
    return report(invocation, reply, "In force");
}
