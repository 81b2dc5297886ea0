/* adopt, release and units. */
#include <inttypes.h>

#include "cli/record.h"
#include "cli/request.h"
#include "format/output.h"

#define USER_COLUMN 2
#define USER_OPTION                                                                                          \
    { "user", NULL, "a unit of `systemctl --user`; needs your own agent" }

static const TableColumn columns[] = {
    {"UNIT"},
    {"FOR", .shrinks = true},
    [USER_COLUMN] = {"USER", .shrinks = true},
    {"PROXIMITY"},
    {"STATE"},
    {"WEIGHT", .right = true},
    {"NOTE", .shrinks = true},
};

static int call_on_unit(Invocation *invocation, const char *method, json_t *request) {
    json_auto_t *unit = NULL;
    Error error;
    json_put_bytes(request, "unit", invocation->words.items[0]);
    json_object_set_new(request, "user", json_boolean(invocation_option(invocation, "user")));
    if (client_call(&invocation->client, method, request, &unit, &error) < 0)
        return fail(&error);
    if (invocation->json) {
        record_add_user(unit);
        output_json(unit);
    }
    return EXIT_SUCCESS;
}

static int adopt(Invocation *invocation) {
    const char *subject = invocation_option(invocation, "for"),
               *owner = invocation_option(invocation, "owner");
    json_auto_t *request = must(json_pack("{s:b}", "stop", invocation_option(invocation, "stop") != NULL));
    Error error;
    if (!subject)
        return refuse("--for is missing; usage: nigh adopt UNIT --for SUBJECT");
    if (label_check(subject, &error) < 0)
        return refuse("--for: %s", error.message);
    if (owner && request_put_user(request, "--owner", owner, &error) < 0)
        return refuse("%s", error.message);
    json_put_bytes(request, "subject", subject);
    return call_on_unit(invocation, "Adopt", request);
}

static int release(Invocation *invocation) {
    json_auto_t *request = must(json_object());
    return call_on_unit(invocation, "Release", request);
}

static void print_units(const json_t *units) {
    static const char *const keys[] = {"unit", "for", "user", "proximity", "state"};
    CLEANUP(table_freep) Table *table = table_new(columns, COUNT_OF(columns));
    bool has_others = false;
    for (size_t i = 0; i < json_array_size(units); i++) {
        const json_t *unit = json_array_get(units, i);
        has_others |= !record_is_own(unit);
        for (size_t key = 0; key < COUNT_OF(keys); key++)
            table_add(table, COLOUR_NONE, record_text(unit, keys[key]));
        if (json_is_integer(json_object_get(unit, "weight")))
            table_add_format(table, COLOUR_NONE, "%" PRId64, record_integer(unit, "weight"));
        else
            table_add(table, COLOUR_NONE, "-");
        table_add(table, COLOUR_NONE,
                  json_string_value(json_object_get(unit, "problem"))
                      ?: (json_is_true(json_object_get(unit, "stop")) ? "may be stopped" : "-"));
    }
    if (!has_others)
        table_hide_column(table, USER_COLUMN);
    output_table(table);
}

static int list_units(Invocation *invocation) {
    return command_list(invocation, "ListUnits", NULL, "units", print_units);
}

const Command adopt_command = {
    .name = "adopt",
    .arguments = "UNIT --for SUBJECT",
    .summary = "Schedule a systemd service or scope by a subject's context",
    .details = "The unit gets the CPU weight that a job for the subject would get, and is\n"
               "frozen when such a job would be frozen or cancelled. It takes no slot. Only\n"
               "root can adopt a system unit.\n",
    .options = OPTIONS({"for", "SUBJECT", "the subject whose context it follows"},
                       {"stop", NULL, "stop the unit when a job would be cancelled"},
                       {"owner", "USER", "the user who owns the subject (root only)"}, USER_OPTION),
    .examples = "nigh adopt preview.service --for pr-42\n"
                "nigh adopt --user notebook --for thesis --stop\n",
    .min_words = 1,
    .max_words = 1,
    .run = adopt,
};

const Command release_command = {
    .name = "release",
    .arguments = "UNIT",
    .summary = "Stop managing a unit: thaw it and restore its CPU weight",
    .options = OPTIONS(USER_OPTION),
    .examples = "nigh release preview.service\n",
    .min_words = 1,
    .max_words = 1,
    .run = release,
};

const Command units_command = {
    .name = "units",
    .arguments = "",
    .summary = "List the adopted units",
    .examples = "nigh units\n"
                "nigh units --json\n",
    .run = list_units,
};
