#include <inttypes.h>

#include "cli/record.h"
#include "cli/request.h"
#include "cli/submission.h"
#include "format/cron.h"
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

static int put_cron(json_t *request, const Invocation *invocation, Error *error) {
    /* Here too, since a line without its quotes has left the rest of its fields as a command. */
    if (cron_parse(invocation_option(invocation, "cron"), &(Cron){}, error) < 0)
        return error_prefix(error, -EINVAL, "--cron");
    CLEANUP(freep) char *own = getenv("TZ") ? string_format(ZONE_VARIABLE_PREFIX "%s", getenv("TZ")) : NULL;
    if (!invocation_option(invocation, "zone"))
        json_put_bytes(request, "zone", own);
    return 0;
}

/* --for and --when are the trigger's. The other options of a job go with a command. */
static int put_job(json_t *request, Invocation *invocation, Error *error) {
    Spec *spec = &invocation->spec;
    json_put_bytes(request, "for", spec->subject);
    json_put_strv(request, "when", &spec->when);
    strv_clear(&spec->when);
    for (size_t i = 0; spec->argv.count == 0 && i < invocation->job_options.count; i++) {
        const char *name = invocation->job_options.items[i];
        if (!streq(name, "for") && !streq(name, "when"))
            return error_set(error, EINVAL, "--%s goes with a command after --, or with `nigh template add`",
                             name);
    }
    if (spec->argv.count == 0)
        return 0;
    if (invocation_option(invocation, "template"))
        return error_set(error, EINVAL, "give either --template or a command, which \"%s\" would be",
                         format_excerpt(spec->argv.items[0]).text);
    CLEANUP(freep) char *origin = NULL;
    if (describe_origin(spec, &origin, error) < 0)
        return -EINVAL;
    json_object_set_new(request, "job", spec_to_json(spec));
    json_object_set_new(request, "origin", json_loads(origin, 0, NULL));
    return 0;
}

static int describe_trigger(json_t *request, Invocation *invocation, Error *error) {
    for (const char *const *key = (const char *const[]){"on", "cron", "calendar", NULL}; *key; key++)
        if (invocation_repeats(invocation, *key)->count > 1)
            return error_set(
                error, EINVAL,
                "a trigger has one --on, --cron or --calendar; use --when to give its jobs more conditions");
    for (const char *const *key =
             (const char *const[]){"template", "on", "before", "cron", "zone", "missed", "overlap", NULL};
         *key; key++)
        if (invocation_option(invocation, *key))
            json_put_bytes(request, *key, invocation_option(invocation, *key));
    json_t *values = must(json_object());
    json_object_set_new(request, "parameters", values);
    const Strv *pairs = invocation_repeats(invocation, "set");
    const char *calendar = invocation_option(invocation, "calendar");
    if (request_put_pairs(values, pairs->items, pairs->count, "NAME=VALUE", error) < 0 ||
        (calendar && put_calendar(request, calendar, error) < 0) ||
        (invocation_option(invocation, "cron") && put_cron(request, invocation, error) < 0))
        return -EINVAL;
    return put_job(request, invocation, error);
}

static int trigger_add(Invocation *invocation) {
    json_auto_t *request = named_request(invocation), *added = named_request(invocation), *reply = NULL;
    Error error;
    if (describe_trigger(request, invocation, &error) < 0)
        return refuse("%s", error.message);
    if (client_call(&invocation->client, "AddTrigger", request, &reply, &error) < 0)
        return fail(&error);
    json_object_update(added, reply);
    usec_t left_usec = record_moment(reply, "next_at") - clock_usec(CLOCK_REALTIME);
    if (invocation->json)
        output_json(added);
    else if (record_text(reply, "next_local"))
        printf("The first run is on %s, in %s.\n", record_text(reply, "next_local"),
               format_duration(MAX(left_usec, 0)).text);
    return EXIT_SUCCESS;
}

static const char *trigger_refuses(const SpecOption *option) {
    return template_add_command.refuses(option);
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
        {"NEXT", .optional = true},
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
        table_add(table, COLOUR_NONE, record_text(trigger, "next_local"));
        usec_t left_usec = record_moment(trigger, "next_at") - clock_usec(CLOCK_REALTIME);
        table_add(table, COLOUR_NONE, left_usec > 0 ? format_duration(left_usec).text : NULL);
    }
    output_table(table);
    /* Beneath the table, where they are never cut. */
    json_array_foreach (triggers, i, trigger)
        if (record_text(trigger, "problem"))
            output_fact_format("problem", "%s: %s", record_text(trigger, "name"),
                               record_text(trigger, "problem"));
    json_array_foreach (triggers, i, trigger)
        if (record_text(trigger, "due_at") && !record_text(trigger, "problem"))
            output_fact_format("waiting", "%s: a run is due, and starts when job %" PRId64 " has ended",
                               record_text(trigger, "name"), record_integer(trigger, "last_job"));
}

static int trigger_list(Invocation *invocation) {
    return command_list(invocation, "ListTriggers", NULL, "triggers", print_triggers);
}

const Command trigger_add_command = {
    .name = "trigger add",
    .arguments = "NAME OPTION... [-- COMMAND [ARG...]]",
    .summary = "Start a job on a schedule, on context, or before an event",
    .details = "It starts a --template, or else the command, which takes the options of a job.\n"
               "With --cron, it fires once at each time that the line names, even when the\n"
               "clocks change. With --on, it fires each time the condition becomes true for the\n"
               "subject of --for. With --calendar, it fires once before each occurrence of the\n"
               "event, and the job's result counts as needed during that occurrence. A value\n"
               "such as {place} or {event.summary} is looked up when the trigger fires.\n",
    .options = OPTIONS({"template", "NAME", "the template to start"},
                       {"set", "NAME=VALUE", "a parameter's value; may be repeated"},
                       {"cron", "LINE", "minute, hour, day, month and weekday; or @daily"},
                       {"zone", "ZONE", "the line's time zone (default: this command's)"},
                       {"missed", "HOW", "a missed run: run (default), skip, or a TIME limit"},
                       {"overlap", "HOW", "if the last job goes on: wait (default), skip, allow"},
                       {"on", "CONDITION", "fire when this becomes true"},
                       {"calendar", "FILE:TEXT", "fire before each event with TEXT in its summary"},
                       {"before", "TIME", "how long before the event to fire (default 1h)"}),
    .examples = "nigh trigger add nightly --cron '30 2 * * *' --timeout 2h -- ./backup\n"
                "nigh trigger add arrive --template sync --for alice --on place=office\n"
                "nigh trigger add board --template report --calendar work.ics:Board --before 2h\n",
    .takes_job = true,
    .refuses = trigger_refuses,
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
