#include <inttypes.h>

#include "cli/record.h"
#include "cli/request.h"
#include "format/output.h"

static int put_calendar(json_t *request, const char *calendar, Error *error) {
    CLEANUP(freep) char *directory = *calendar == '/' ? string_copy("") : getcwd(NULL, 0);
    if (!directory || strchr(directory, ':'))
        return error_set(error, EINVAL,
                         "--calendar: give the file's absolute path, which must have no colon");
    CLEANUP(freep) char *absolute = string_format("%s%s%s", directory, *directory ? "/" : "", calendar);
    json_put_bytes(request, "calendar", absolute);
    return 0;
}

static int trigger_add(Invocation *invocation) {
    json_auto_t *request = named_request(invocation), *values = must(json_object());
    const Strv *pairs = invocation_repeats(invocation, "set");
    const char *calendar = invocation_option(invocation, "calendar");
    Error error;
    if (invocation_repeats(invocation, "on")->count > 1 ||
        invocation_repeats(invocation, "calendar")->count > 1)
        return refuse("a trigger has one --on or --calendar; use --when to give its jobs more conditions");
    if (request_put_pairs(values, pairs->items, pairs->count, "NAME=VALUE", &error) < 0 ||
        (calendar && put_calendar(request, calendar, &error) < 0))
        return refuse("%s", error.message);
    for (const char *const *key = (const char *const[]){"template", "for", "on", "before", NULL}; *key; key++)
        json_put_bytes(request, *key, invocation_option(invocation, *key));
    json_put_strv(request, "when", invocation_repeats(invocation, "when"));
    json_object_set(request, "parameters", values);
    return command_call(invocation, "AddTrigger", request);
}

static int trigger_remove(Invocation *invocation) {
    json_auto_t *request = named_request(invocation);
    return command_call(invocation, "RemoveTrigger", request);
}

static void print_triggers(const json_t *triggers) {
    static const TableColumn columns[] = {
        {"TRIGGER"},
        {"TEMPLATE"},
        {"FOR", .optional = true, .shrinks = true},
        {"ON", .shrinks = true},
        {"JOBS", .right = true},
        {"NEXT IN", .optional = true, .right = true},
    };
    CLEANUP(table_freep) Table *table = table_new(columns, COUNT_OF(columns));
    size_t i;
    const json_t *trigger;
    json_array_foreach (triggers, i, trigger) {
        for (const char *const *key = (const char *const[]){"name", "template", "for", "on", NULL}; *key;
             key++)
            table_add(table, COLOUR_NONE, record_text(trigger, *key));
        table_add_format(table, COLOUR_NONE, "%" PRId64, record_integer(trigger, "jobs"));
        usec_t left_usec = record_moment(trigger, "next_at") - clock_usec(CLOCK_REALTIME);
        table_add(table, COLOUR_NONE, left_usec > 0 ? format_duration(left_usec).text : NULL);
    }
    output_table(table);
    /* Beneath the table, where they are never cut. */
    json_array_foreach (triggers, i, trigger)
        if (record_text(trigger, "problem"))
            output_fact_format("problem", "%s: %s", record_text(trigger, "name"),
                               record_text(trigger, "problem"));
}

static int trigger_list(Invocation *invocation) {
    return command_list(invocation, "ListTriggers", NULL, "triggers", print_triggers);
}

const Command trigger_add_command = {
    .name = "trigger add",
    .arguments = "NAME --template NAME OPTION...",
    .summary = "Start a template when context changes, or before an event",
    .details = "With --on, it fires each time the condition becomes true. With --calendar, it\n"
               "fires once before each occurrence of the event, and the job's result counts as\n"
               "needed during that occurrence. A value such as {place} or {event.summary} is\n"
               "looked up when the trigger fires.\n",
    .options = OPTIONS({"template", "NAME", "the template to start"},
                       {"for", "SUBJECT", "the subject to watch, who also needs the result"},
                       {"on", "CONDITION", "fire when this becomes true"},
                       {"calendar", "FILE:TEXT", "fire before each event with TEXT in its summary"},
                       {"before", "TIME", "how long before the event to fire (default 1h)"},
                       {"when", "CONDITION", "when its jobs' results are needed; may be repeated"},
                       {"set", "NAME=VALUE", "a parameter's value; may be repeated"}),
    .examples = "nigh trigger add arrive --template sync --for alice --on place=office\n"
                "nigh trigger add board --template report --calendar work.ics:Board --before 2h\n",
    .min_words = 1,
    .max_words = 1,
    .run = trigger_add,
};

const Command trigger_list_command = {
    .name = "trigger list",
    .arguments = "",
    .summary = "List your triggers, and any errors in starting their jobs",
    .examples = "nigh trigger list --json\n",
    .run = trigger_list,
};

const Command trigger_remove_command = {
    .name = "trigger remove",
    .arguments = "NAME",
    .summary = "Remove a trigger, but not the jobs that it started",
    .examples = "nigh trigger remove board\n",
    .min_words = 1,
    .max_words = 1,
    .run = trigger_remove,
};
