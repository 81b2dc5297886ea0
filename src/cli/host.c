/* The commands about a fleet's hosts. */
#include <inttypes.h>

#include "cli/record.h"
#include "cli/request.h"
#include "format/output.h"

static const TableColumn columns[] = {
    {"HOST"},
    {"STATE"},
    {"JOBS", .right = true},
    {"SLOTS", .right = true},
    {"MEMORY", .right = true, .optional = true},
    {"RESOURCES", .optional = true, .shrinks = true},
    {"SPEED", .right = true, .optional = true, .spare = 2},
    {"PRICE", .right = true, .optional = true, .spare = 1},
    {"VERSION", .spare = 3},
};

static void add_state(Table *table, const json_t *host) {
    const char *state = record_text(host, "state") ?: "";
    bool is_unreachable = streq(state, "unreachable"), has_time = record_integer(host, "silent_usec") > 0;
    usec_t silent_usec = record_integer(host, "silent_usec") / USEC_PER_SEC * USEC_PER_SEC;
    table_add_format(table,
                     is_unreachable       ? COLOUR_RED
                     : streq(state, "up") ? COLOUR_GREEN
                                          : COLOUR_DIM,
                     "%s%s%s%s%s", state, is_unreachable && has_time ? " for " : "",
                     is_unreachable && has_time ? format_duration(silent_usec).text : "",
                     record_flag(host, "draining") ? ", draining" : "",
                     record_flag(host, "is_dispatcher") ? ", dispatcher" : "");
}

static void add_resources(Table *table, json_t *resources) {
    CLEANUP(strv_clear) Strv parts = {};
    const char *name;
    json_t *count;
    json_object_foreach (resources, name, count)
        strv_push_owned(&parts, string_format("%s=%lld", name, json_integer_value(count)));
    CLEANUP(freep) char *text = strv_join(&parts, ",");
    table_add(table, COLOUR_NONE, text);
}

static void add_positive(Table *table, const json_t *host, const char *key) {
    double number = json_number_value(json_object_get(host, key));
    CLEANUP(freep) char *text = number > 0 ? string_format("%.10g", number) : NULL;
    table_add(table, COLOUR_NONE, text);
}

static void print_hosts(const json_t *hosts) {
    CLEANUP(table_freep) Table *table = table_new(columns, COUNT_OF(columns));
    for (size_t i = 0; i < json_array_size(hosts); i++) {
        const json_t *host = json_array_get(hosts, i);
        table_add(table, COLOUR_NONE, record_text(host, "name"));
        add_state(table, host);
        table_add_format(table, COLOUR_NONE, "%" PRId64, record_integer(host, "jobs"));
        add_positive(table, host, "slots");
        table_add(table, COLOUR_NONE, record_size(host, "memory_bytes").text);
        add_resources(table, json_object_get(host, "resources"));
        add_positive(table, host, "speed");
        add_positive(table, host, "price");
        table_add(table, COLOUR_NONE, record_text(host, "version"));
    }
    output_table(table);
}

static int host_list(Invocation *invocation) {
    json_auto_t *request = must(json_pack("{sb}", "all", invocation_option(invocation, "all") != NULL));
    return command_list(invocation, "ListHosts", request, "hosts", print_hosts);
}

/* The agent has checked the name by then, so it is fit to print. */
static int change_host(Invocation *invocation, const char *method, json_t *request,
                       void (*print)(const char *host, int64_t jobs, const json_t *reply)) {
    json_auto_t *reply = NULL;
    json_put_bytes(request, "host", invocation->words.items[0]);
    Error error;
    if (client_call(&invocation->client, method, request, &reply, &error) < 0)
        return fail(&error);
    if (invocation->json)
        output_json(reply);
    else
        print(invocation->words.items[0], record_integer(reply, "jobs"), reply);
    return EXIT_SUCCESS;
}

static void print_drained(const char *host, int64_t jobs, const json_t *reply) {
    if (record_flag(reply, "draining"))
        printf("%s is draining, with %" PRId64
               " of the fleet's jobs. It gets no more until `nigh host drain %s "
               "--off`.\n",
               host, jobs, host);
    else if (record_flag(reply, "drains_itself"))
        printf("%s takes no jobs yet, since its own agent is draining. Run `nigh drain --off` there.\n",
               host);
    else
        printf("%s takes the fleet's jobs again.\n", host);
}

static int host_drain(Invocation *invocation) {
    json_auto_t *request = must(json_pack("{sb}", "off", invocation_option(invocation, "off") != NULL));
    return change_host(invocation, "DrainHost", request, print_drained);
}

static void print_removed(const char *host, int64_t jobs, const json_t *reply) {
    printf("%s has been removed.\n", host);
    if (jobs > 0)
        printf("It had %" PRId64
               " of the fleet's jobs. Those with retries left run elsewhere once its lease has "
               "ended, and the others are lost.\n",
               jobs);
}

static int host_remove(Invocation *invocation) {
    json_auto_t *request = must(json_object());
    return change_host(invocation, "RemoveHost", request, print_removed);
}

const Command host_list_command = {
    .name = "host list",
    .arguments = "[--all]",
    .summary = "List the fleet's hosts",
    .details = "JOBS counts the fleet's jobs that a host has now, and not its local ones.\n",
    .options = OPTIONS({"all", NULL, "also those that have been removed", 'a'}),
    .examples = "nigh host list\n"
                "nigh host list --json | jq -r '.[] | select(.state != \"up\").name'\n",
    .run = host_list,
};

const Command host_drain_command = {
    .name = "host drain",
    .arguments = "HOST [--off]",
    .summary = "Give a host no more of the fleet's jobs",
    .details = "The jobs that it has go on, and so do its local ones. Only root may do this, on\n"
               "any of the fleet's hosts.\n",
    .options = OPTIONS({"off", NULL, "give it jobs again"}),
    .examples = "nigh host drain birch\n"
                "nigh host drain birch --off\n",
    .min_words = 1,
    .max_words = 1,
    .run = host_drain,
};

const Command host_remove_command = {
    .name = "host remove",
    .arguments = "HOST",
    .summary = "Shut a host out of the fleet, or withdraw its invitation",
    .details = "Its jobs that have retries left run elsewhere, and the others are lost. Drain it\n"
               "first if it still works. Only root may do this, on any other host of the fleet.\n",
    .examples = "nigh host remove birch\n",
    .min_words = 1,
    .max_words = 1,
    .run = host_remove,
};
