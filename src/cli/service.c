#include <inttypes.h>

#include "cli/listen_check.h"
#include "cli/preflight.h"
#include "cli/record.h"
#include "cli/request.h"
#include "cli/show.h"
#include "cli/submission.h"
#include "format/output.h"

#define USER_OPTION                                                                                          \
    { "user", "NAME", "that user's service (root only)" }
#define USER_COLUMN 1

static const char *service_refuses(const SpecOption *option) {
    if (streq(option->name, "name"))
        return "is not needed: a service's name comes after `service add`";
    return option->use == SPEC_USE_JOB ? SPEC_NOT_FOR_SERVICE : NULL;
}

static int service_add(Invocation *invocation) {
    Spec *spec = &invocation->spec;
    CLEANUP(freep) char *origin = NULL;
    Error error;
    if (spec->argv.count == 0)
        return refuse("no command to run; usage: nigh service add %s", invocation->command->arguments);
    spec->service = string_copy(invocation->words.items[0]);
    if (service_name_check(spec->service, &error) < 0 || spec_check(spec, &error) < 0)
        return refuse("%s", error.message);
    if (preflight_check(spec, &error) < 0 || listen_check(spec, &error) < 0 ||
        describe_origin(spec, &origin, &error) < 0)
        return fail(&error);
    spec_pin_user(spec);
    json_auto_t *request = named_request(invocation), *service = NULL;
    json_object_update_new(request, must(json_pack("{so so}", "job", spec_to_json(spec), "origin",
                                                   json_loads(origin, 0, NULL))));
    if (client_call(&invocation->client, "AddService", request, &service, &error) < 0)
        return fail(&error);
    if (invocation->json)
        output_json(service);
    else
        printf("%" PRId64 "\n", record_integer(service, "job"));
    return EXIT_SUCCESS;
}

/* The caller frees it. */
static char *addresses_text(const json_t *service) {
    CLEANUP(strv_clear) Strv addresses = {};
    json_get_strv(service, "addresses", &addresses, &(Error){});
    return strv_join(&addresses, ", ");
}

static Colour state_colour(const char *state) {
    if (streq(state, "running"))
        return COLOUR_GREEN;
    if (streq(state, "frozen") || streq(state, "stopped"))
        return COLOUR_CYAN;
    return streq(state, "restarting") ? COLOUR_RED : COLOUR_YELLOW;
}

static void print_services(const json_t *services) {
    static const TableColumn columns[] = {
        {"SERVICE"},
        [USER_COLUMN] = {"USER", .shrinks = true},
        {"JOB", .right = true},
        {"STATE"},
        {"LISTENS", .shrinks = true, .spare = 2},
        {"MEMORY", .right = true, .optional = true, .spare = 1},
        {"REASON", .shrinks = true},
    };
    CLEANUP(table_freep) Table *table = table_new(columns, COUNT_OF(columns));
    bool has_others = false;
    for (size_t i = 0; i < json_array_size(services); i++) {
        const json_t *service = json_array_get(services, i);
        CLEANUP(freep) char *addresses = addresses_text(service);
        has_others |= !record_is_own(service);
        table_add(table, COLOUR_NONE, record_text(service, "name"));
        table_add(table, COLOUR_NONE, record_text(service, "user"));
        table_add_format(table, COLOUR_NONE, "%" PRId64, record_integer(service, "job"));
        table_add(table, state_colour(record_text(service, "state") ?: ""), record_text(service, "state"));
        table_add(table, COLOUR_NONE, addresses);
        table_add(table, COLOUR_NONE, record_size(service, "memory_bytes").text);
        table_add(table, COLOUR_NONE, record_text(service, "reason"));
    }
    if (!has_others)
        table_hide_column(table, USER_COLUMN);
    output_table(table);
}

static int service_list(Invocation *invocation) {
    return command_list(invocation, "ListServices", NULL, "services", print_services);
}

static int call_on_service(Invocation *invocation, const char *method, json_t **ret, Error *error) {
    json_auto_t *request = named_request(invocation);
    const char *user = invocation_option(invocation, "user");
    int r = user ? request_put_user(request, "--user", user, error) : 0;
    return r < 0 ? r : client_call(&invocation->client, method, request, ret, error);
}

static void print_service(const json_t *service) {
    CLEANUP(freep) char *addresses = addresses_text(service);
    const char *reason = record_text(service, "reason"), *failure = record_text(service, "last_failure");
    output_fact("Service", record_text(service, "name"));
    output_fact("State", record_text(service, "state"));
    output_fact("Reason", reason);
    output_fact("Last failure", failure && !strstr(reason ?: "", failure) ? failure : NULL);
    show_moment("Next start", service, "restart_at");
    output_fact("Listens on", addresses);
    if (json_is_integer(json_object_get(service, "memory_bytes")))
        output_fact("Memory", record_size(service, "memory_bytes").text);
    output_fact_format("Job", "%" PRId64, record_integer(service, "job"));
    show_details(json_object_get(service, "record"));
}

static int service_show(Invocation *invocation) {
    json_auto_t *service = NULL;
    Error error;
    if (call_on_service(invocation, "ShowService", &service, &error) < 0)
        return fail(&error);
    record_add_user(service);
    record_add_user(json_object_get(service, "record"));
    (invocation->json ? output_json : print_service)(service);
    return EXIT_SUCCESS;
}

static int service_restart(Invocation *invocation) {
    json_auto_t *service = NULL;
    Error error;
    if (call_on_service(invocation, "RestartService", &service, &error) < 0)
        return fail(&error);
    if (invocation->json)
        output_json(service);
    return EXIT_SUCCESS;
}

/* It waits, so that the name and the ports are free for the next command. */
static int service_remove(Invocation *invocation) {
    json_auto_t *service = NULL, *named = named_request(invocation);
    Error error;
    if (call_on_service(invocation, "RemoveService", &service, &error) < 0)
        return fail(&error);
    json_auto_t *request = must(json_pack("{s[O]}", "ids", json_object_get(service, "job")));
    if (record_text(service, "state") &&
        client_call_patiently(&invocation->client, "Wait", request, NULL, &error) < 0)
        return fail(&error);
    json_object_set(named, "job", json_object_get(service, "job"));
    if (invocation->json)
        output_json(named);
    return EXIT_SUCCESS;
}

const Command service_add_command = {
    .name = "service add",
    .arguments = "NAME [OPTION...] -- COMMAND [ARG...]",
    .summary = "Run a server that sleeps while idle, and print its job id",
    .details = "It runs as you, with your environment and directory, and must stay in the\n"
               "foreground. It takes no slot, and is started again when it ends, and after a\n"
               "reboot. While it is idle it is frozen, and the next request wakes it. Commands\n"
               "such as logs, why, pause and set take its name in place of a job id.\n"
               "--for does not move a service: it names the subject that gets env.traffic.\n",
    .examples = "nigh service add docs -- python3 -m http.server 8000\n"
                "nigh service add app --idle 5m --health /healthz -- node server.js\n"
                "nigh service add api --listen 8080 --stop-after 1h -- gunicorn api:app\n",
    .min_words = 1,
    .max_words = 1,
    .takes_job = true,
    .takes_service = true,
    .refuses = service_refuses,
    .run = service_add,
};

const Command service_list_command = {
    .name = "service list",
    .arguments = "",
    .summary = "List your services, and what keeps each one awake",
    .details = "Root sees every user's services.\n",
    .examples = "nigh service list\n"
                "nigh service list --json | jq '.[].state'\n",
    .run = service_list,
};

const Command service_show_command = {
    .name = "service show",
    .arguments = "NAME",
    .summary = "Show a service's state, options and usage",
    .options = OPTIONS(USER_OPTION),
    .examples = "nigh service show docs\n",
    .min_words = 1,
    .max_words = 1,
    .run = service_show,
};

const Command service_restart_command = {
    .name = "service restart",
    .arguments = "NAME",
    .summary = "Stop a service, and start it again at once",
    .details = "One that keeps failing is tried now, and not when its delay is over.\n",
    .options = OPTIONS(USER_OPTION),
    .examples = "nigh set app --env DEBUG=1 && nigh service restart app\n",
    .min_words = 1,
    .max_words = 1,
    .run = service_restart,
};

const Command service_remove_command = {
    .name = "service remove",
    .arguments = "NAME",
    .summary = "Stop a service for good",
    .details = "It returns once the last process has gone. The job's record and log are kept\n"
               "like those of a cancelled job.\n",
    .options = OPTIONS(USER_OPTION),
    .examples = "nigh service remove docs\n",
    .min_words = 1,
    .max_words = 1,
    .run = service_remove,
};
