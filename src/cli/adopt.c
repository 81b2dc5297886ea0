/* adopt, release and units. */
#include <inttypes.h>

#include "cli/record.h"
#include "cli/request.h"
#include "format/health.h"
#include "format/output.h"

#define USER_COLUMN 2
#define IDLE_COLUMN 6
#define USER_OPTION                                                                                          \
    { "user", NULL, "a unit of `systemctl --user`; needs your own agent" }

static const TableColumn columns[] = {
    {"UNIT"},
    {"FOR", .shrinks = true},
    [USER_COLUMN] = {"USER", .shrinks = true},
    {"PROXIMITY"},
    {"STATE"},
    {"WEIGHT", .right = true},
    [IDLE_COLUMN] = {"IDLE", .right = true},
    {"NOTE", .shrinks = true},
};

static const char *note_of(const json_t *unit) {
    return json_string_value(json_object_get(unit, "problem"))
               ?: json_string_value(json_object_get(unit, "reason"))
               ?: (record_flag(unit, "stop") ? "may be stopped" : "-");
}

static void print_outlook(const Invocation *invocation, const json_t *unit) {
    const char *name = record_text(unit, "unit");
    const json_t *addresses = json_object_get(unit, "addresses");
    printf("%s%s will be frozen after %s without work, and woken by its next request.\n"
           "Its own timers wait while it sleeps. systemctl works on it as before.\n",
           json_array_size(addresses) > 0 ? "" : "Once it is seen to listen, ", name,
           record_duration(unit, "idle_s").text);
    for (size_t i = 0; i < json_array_size(addresses); i++)
        output_fact(i == 0 ? "listens" : "", json_string_value(json_array_get(addresses, i)));
    output_fact("now", note_of(unit));
    output_fact_format("undo", "nigh release %s%s", invocation_option(invocation, "user") ? "--user " : "",
                       name);
}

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
    } else if (json_object_get(request, "idle")) {
        print_outlook(invocation, unit);
    }
    return EXIT_SUCCESS;
}

static int adopt(Invocation *invocation) {
    const char *subject = invocation_option(invocation, "for"),
               *owner = invocation_option(invocation, "owner"), *idle = invocation_option(invocation, "idle"),
               *health = invocation_option(invocation, "health");
    json_auto_t *request = must(json_pack("{s:b}", "stop", invocation_option(invocation, "stop") != NULL));
    Error error;
    if (!subject && !idle)
        return refuse("--idle or --for is missing; try: nigh adopt UNIT --idle 1m");
    if (health && !idle)
        return refuse("--health needs --idle");
    if (idle && invocation_option(invocation, "stop"))
        return refuse("--stop does not go with --idle, since nothing would start the unit again");
    if (idle && parse_duration(idle, &(usec_t){0}, &error) < 0)
        return refuse("--idle: %s", error.message);
    if (health && health_parse(health, &(Health){}, &error) < 0)
        return refuse("--health: %s", error.message);
    if (subject && label_check(subject, &error) < 0)
        return refuse("--for: %s", error.message);
    if (owner && request_put_user(request, "--owner", owner, &error) < 0)
        return refuse("%s", error.message);
    json_put_bytes(request, "subject", subject);
    if (idle) {
        json_put_bytes(request, "idle", idle);
        json_put_bytes(request, "health", health);
    }
    return call_on_unit(invocation, "Adopt", request);
}

static int release(Invocation *invocation) {
    json_auto_t *request = must(json_object());
    return call_on_unit(invocation, "Release", request);
}

static void print_units(const json_t *units) {
    static const char *const keys[] = {"unit", "for", "user", "proximity", "state"};
    CLEANUP(table_freep) Table *table = table_new(columns, COUNT_OF(columns));
    bool has_others = false, has_sleepers = false;
    for (size_t i = 0; i < json_array_size(units); i++) {
        const json_t *unit = json_array_get(units, i);
        has_others |= !record_is_own(unit);
        for (size_t key = 0; key < COUNT_OF(keys); key++)
            table_add(table, COLOUR_NONE, record_text(unit, keys[key]));
        if (json_is_integer(json_object_get(unit, "weight")))
            table_add_format(table, COLOUR_NONE, "%" PRId64, record_integer(unit, "weight"));
        else
            table_add(table, COLOUR_NONE, "-");
        bool sleeps = json_is_number(json_object_get(unit, "idle_s"));
        has_sleepers |= sleeps;
        table_add(table, COLOUR_NONE, sleeps ? record_duration(unit, "idle_s").text : "-");
        table_add(table, COLOUR_NONE, note_of(unit));
    }
    if (!has_others)
        table_hide_column(table, USER_COLUMN);
    if (!has_sleepers)
        table_hide_column(table, IDLE_COLUMN);
    output_table(table);
}

static int list_units(Invocation *invocation) {
    return command_list(invocation, "ListUnits", NULL, "units", print_units);
}

const Command adopt_command = {
    .name = "adopt",
    .arguments = "UNIT --idle TIME | --for SUBJECT",
    .summary = "Have a systemd unit sleep when idle, or follow a subject",
    .details = "With --idle, the unit is frozen when it has had no work for that long, and its\n"
               "next request wakes it. --for then only names the subject that gets env.traffic.\n"
               "\n"
               "With --for alone, the unit gets the CPU weight that a job for the subject would\n"
               "get, and is frozen when such a job would be frozen or cancelled.\n"
               "\n"
               "It takes no slot. Only root can adopt a system unit.\n",
    .options = OPTIONS({"idle", "TIME", "sleep after this long without work"},
                       {"health", "CHECK", "a path or client address that doesn't keep it awake"},
                       {"for", "SUBJECT", "the subject whose context it follows"},
                       {"stop", NULL, "stop the unit when a job would be cancelled"},
                       {"owner", "USER", "the user who owns the subject (root only)"}, USER_OPTION),
    .examples = "nigh adopt nginx --idle 1m\n"
                "nigh adopt preview.service --for pr-42\n"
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
    .summary = "List the adopted units, and what keeps each awake",
    .examples = "nigh units\n"
                "nigh units --json\n",
    .run = list_units,
};
