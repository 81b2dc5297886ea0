#include <inttypes.h>

#include "cli/record.h"
#include "cli/request.h"
#include "format/output.h"

static const TableColumn columns[] = {
    {"RESOURCE"},
    {"USED", .right = true},
    {"VARIABLE", .optional = true},
    {"USERS", .optional = true, .shrinks = true},
    {"JOBS", .optional = true, .shrinks = true},
    {"PROBLEM", .optional = true},
};

static void print_resources(const json_t *resources) {
    if (json_array_size(resources) == 0) {
        puts("No resources. The agent's configuration declares them under [resources], as in gpu = 2.");
        return;
    }
    CLEANUP(table_freep) Table *table = table_new(columns, COUNT_OF(columns));
    for (size_t i = 0; i < json_array_size(resources); i++) {
        const json_t *resource = json_array_get(resources, i);
        CLEANUP(freep) char *jobs = record_numbers(json_object_get(resource, "jobs"));
        table_add(table, COLOUR_NONE, record_text(resource, "name"));
        table_add_format(table, COLOUR_NONE, "%" PRId64 "/%" PRId64, record_integer(resource, "used"),
                         record_integer(resource, "count"));
        table_add(table, COLOUR_NONE, record_text(resource, "variable"));
        CLEANUP(freep) char *users = record_holders(json_object_get(resource, "users"));
        table_add(table, COLOUR_NONE, users);
        table_add(table, COLOUR_NONE, jobs);
        table_add(table, COLOUR_YELLOW, record_text(resource, "problem"));
    }
    output_table(table);
}

static int resource_list(Invocation *invocation) {
    return command_list(invocation, "ListResources", NULL, "resources", print_resources);
}

const Command resource_list_command = {
    .name = "resource list",
    .arguments = "",
    .summary = "List counted resources, such as GPUs, and their use",
    .details = "It shows which of your jobs hold them, and which users do if you may see the\n"
               "queue. A job asks for some with --resource NAME=N.\n",
    .examples = "nigh resource list\n",
    .run = resource_list,
};
