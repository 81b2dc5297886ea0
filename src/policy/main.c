/* nigh-policy, which `nigh policy` executes. */
#include <getopt.h>

#include "api/client.h"
#include "base/memory.h"
#include "format/output.h"
#include "format/policyfile.h"

#define USAGE "usage: nigh-policy [--json] list|show|check|use [NAME|FILE]; see `nigh help policy`"

typedef struct Request {
    Client *client;
    const char *policy; /* a name or a file; NULL if none was given */
    bool json;
} Request;

static const TableColumn columns[] = {
    {"POLICY"}, {"IN FORCE", .optional = true}, {"DESCRIPTION", .shrinks = true}};

static const char *text_at(const json_t *policy, const char *key) {
    return json_string_value(json_object_get(policy, key));
}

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
        bool in_force = json_is_true(json_object_get(policy, "in_force"));
        table_add(table, in_force ? COLOUR_BOLD : COLOUR_NONE, text_at(policy, "name"));
        table_add(table, COLOUR_GREEN, in_force ? "yes" : NULL);
        table_add(table, COLOUR_NONE, text_at(policy, "description"));
    }
    output_table(table);
}

/* It needs no agent; without one, no policy is in force. */
static int policy_list(const Request *request) {
    CLEANUP(strv_clear) Strv names = policy_installed_names();
    json_auto_t *policies = must(json_array()), *current = NULL;
    Error error;
    int status = EXIT_SUCCESS;
    bool unlisted = client_call(request->client, "GetPolicy", NULL, &current, &error) >= 0;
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
    (request->json ? output_json : print_policies)(policies);
    return status;
}

static int policy_show(const Request *request) {
    json_auto_t *policy = NULL;
    Error error;
    int r = request->policy ? describe(request->policy, &policy, &error)
                            : client_call(request->client, "GetPolicy", NULL, &policy, &error);
    if (r < 0)
        return fail(&error);
    if (request->json)
        output_json(policy);
    else
        fputs(text_at(policy, "text"), stdout);
    return EXIT_SUCCESS;
}

static int report(const Request *request, const json_t *policy, const char *label) {
    if (request->json)
        output_json(policy);
    else
        output_fact(label, text_at(policy, "name"));
    return EXIT_SUCCESS;
}

static int policy_check(const Request *request) {
    json_auto_t *policy = NULL;
    Error error;
    return describe(request->policy, &policy, &error) < 0 ? fail(&error) : report(request, policy, "Valid");
}

static int policy_use(const Request *request) {
    const char *name = request->policy;
    json_auto_t *arguments = must(json_object()), *reply = NULL;
    CLEANUP(freep) char *text = NULL;
    Error error;
    if (policy_name_is_file(name) && policy_load_text(name, &(Policy){}, &text, &error) < 0)
        return fail(&error);
    json_put_bytes(arguments, "name", name);
    json_put_bytes(arguments, "text", text);
    if (client_call(request->client, "UsePolicy", arguments, &reply, &error) < 0)
        return fail(&error);
    return report(request, reply, "In force");
}

static int dispatch(const char *command, const Request *request) {
    if (streq(command, "list") && !request->policy)
        return policy_list(request);
    if (streq(command, "show"))
        return policy_show(request);
    if (streq(command, "check") && request->policy)
        return policy_check(request);
    if (streq(command, "use") && request->policy)
        return policy_use(request);
    return refuse(USAGE);
}

int main(int argc, char **argv) {
    CLEANUP(client_clear) Client client = {};
    Request request = {.client = &client};
    int key;
    while ((key = getopt_long(argc, argv, ":", (struct option[]){{"json", .val = 'j'}, {}}, NULL)) == 'j')
        request.json = true;
    if (key != -1 || argc - optind < 1 || argc - optind > 2)
        return refuse(USAGE);
    request.policy = argv[optind + 1];
    return output_finish(dispatch(argv[optind], &request));
}
