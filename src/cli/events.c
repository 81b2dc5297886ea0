#include "cli/command.h"
#include "cli/record.h"
#include "format/output.h"

static bool is_wanted(const Invocation *invocation, const json_t *event) {
    for (size_t i = 0; i < invocation->words.count; i++)
        if (strcasecmp(invocation->words.items[i], record_text(event, "type") ?: "") == 0)
            return true;
    return invocation->words.count == 0;
}

static void print_page(const Invocation *invocation, const json_t *page) {
    if (record_flag(page, "missed")) {
        json_auto_t *gap = must(
            json_pack("{ss ss}", "type", "missed", "at", format_timestamp(clock_usec(CLOCK_REALTIME)).text));
        output_json(gap);
    }
    const json_t *events = json_object_get(page, "events");
    for (size_t i = 0; i < json_array_size(events); i++)
        if (is_wanted(invocation, json_array_get(events, i)))
            output_json(json_array_get(events, i));
}

static int check_types(const Strv *words, Error *error) {
    static const char *const types[] = {"submitted", "state", "proximity", "context",
                                        "ready",     "late",  "progress",  NULL};
    for (size_t i = 0; i < words->count; i++) {
        int choice;
        if (parse_choice(words->items[i], types, &choice, error) < 0)
            return -EINVAL;
        free(words->items[i]);
        words->items[i] = string_copy(types[choice]);
    }
    return 0;
}

static int print_events(Invocation *invocation) {
    json_auto_t *request = must(json_object());
    const char *after = invocation_option(invocation, "after");
    bool follows = !invocation_option(invocation, "no-follow"), has_problem = false;
    int64_t cursor = 0;
    Error error;
    if (check_types(&invocation->words, &error) < 0)
        return refuse("%s", error.message);
    if (after && parse_integer(after, 0, INT64_MAX, &cursor, &error) < 0)
        return refuse("--after: %s", error.message);
    if (after || !follows)
        json_object_set_new(request, "after", json_integer(cursor));
    /* The first call does not wait, so that there is a cursor to show a gap by if the agent restarts. */
    for (;;) {
        json_auto_t *page = NULL;
        if (client_call_patiently(&invocation->client, "Events", request, &page, &error) < 0)
            return fail(&error);
        print_page(invocation, page);
        if (output_flush(&error) < 0)
            return fail(&error);
        const char *problem = record_text(page, "problem");
        if (problem && !has_problem)
            complain("cannot read the fleet's events: %s", problem);
        has_problem = problem;
        if (!follows && json_array_size(json_object_get(page, "events")) == 0)
            return problem ? EXIT_FAILURE : EXIT_SUCCESS;
        json_object_set(request, "after", json_object_get(page, "next"));
        json_object_set_new(request, "wait", json_boolean(follows));
    }
}

const Command events_command = {
    .name = "events",
    .arguments = "[TYPE...]",
    .summary = "Print job and context events, as JSON Lines",
    .details = "The types are submitted, state, proximity, context, ready, late and progress.\n"
               "The command keeps going when the agent restarts. A line of type `missed` marks\n"
               "where events may have been lost.\n",
    .options = OPTIONS({"after", "SEQUENCE", "start after that event; 0 for all stored events"},
                       {"no-follow", NULL, "print the stored events, and exit"}),
    .examples = "nigh events\n"
                "nigh events ready late | jq -r '\"job \\(.id) is \\(.type)\"'\n",
    .max_words = WORDS_ANY,
    .run = print_events,
};
