#include <inttypes.h>

#include "cli/command.h"
#include "cli/record.h"
#include "cli/selector.h"
#include "format/output.h"
#include "format/report_text.h"

#define USER_COLUMN 1

/* The command comes last, where its length pads no other row. */
static const TableColumn columns[] = {
    {"ID", .right = true},
    [USER_COLUMN] = {"USER", .shrinks = true},
    {"STATE"},
    {"HOST", .optional = true},
    {"TASKS", .optional = true},
    {"FOR", .optional = true, .shrinks = true},
    {"PROXIMITY", .optional = true},
    {"NEED", .optional = true},
    {"POOL", .optional = true},
    {"TIME", .right = true},
    {"CPU", .right = true, .spare = 1},
    {"NAME", .optional = true, .shrinks = true},
    {"PROGRESS", .optional = true, .shrinks = true},
    {"REASON", .optional = true, .shrinks = true, .spare = 2},
    {"COMMAND", .shrinks = true},
};

static const char *const shown_keys[] = {
    "id",       "uid",       "user",        "state",       "host",          "local", "host_unreachable",
    "for",      "proximity", "need",        "need_from",   "several_pools", "pool",  "started_at",
    "ended_at", "run_s",     "usage",       "name",        "reason",        "argv",  "argv_base64",
    "tasks",    "array",     "array_index", "task_reason", "progress",      "left_s"};

static const Colour state_colours[JOB_STATE_COUNT] = {
    [JOB_QUEUED] = COLOUR_YELLOW, [JOB_RUNNING] = COLOUR_GREEN, [JOB_FROZEN] = COLOUR_CYAN,
    [JOB_FAILED] = COLOUR_RED,    [JOB_CANCELLED] = COLOUR_DIM, [JOB_LOST] = COLOUR_RED,
};

typedef struct Listing {
    Table *table;
    size_t rows;
    bool has_others; /* jobs that are not the caller's */
} Listing;

/* A running job's reason is already where its need comes from. */
static char *reason_of(const json_t *record) {
    const char *reason = record_text(record, json_object_get(record, "tasks") ? "task_reason" : "reason");
    const char *need_from = record_text(record, "need_from");
    if (!reason || record_state(record) == JOB_DONE)
        return NULL;
    return need_from && !strstr(reason, need_from) ? string_format("%s; %s", reason, need_from)
                                                   : string_copy(reason);
}

/* An array's counts, or a task's name. */
static char *tasks_of(const json_t *record) {
    if (json_object_get(record, "tasks"))
        return string_copy(record_text(record, "reason"));
    int64_t array = record_integer(record, "array");
    return array > 0 ? string_format("%" PRId64 "_%" PRId64, array, record_integer(record, "array_index"))
                     : NULL;
}

static void add_row(json_t *record, void *userdata) {
    Listing *listing = userdata;
    Table *table = listing->table;
    JobState state = record_state(record);
    const char *subject = record_text(record, "for");
    bool started = record_text(record, "started_at"), ended = record_text(record, "ended_at");
    CLEANUP(freep)
    char *command = record_command(record), *reason = reason_of(record), *tasks = tasks_of(record);
    CLEANUP(freep) char *report = state == JOB_DONE ? NULL : report_describe(record);
    CLEANUP(freep) char *host = record_host(record);
    listing->rows++;
    listing->has_others |= !record_is_own(record);

    table_add_format(table, COLOUR_NONE, "%" PRId64, record_integer(record, "id"));
    table_add(table, COLOUR_NONE, record_text(record, "user"));
    table_add(table, state_colours[state], record_text(record, "state"));
    table_add(table, COLOUR_NONE, host);
    table_add(table, COLOUR_NONE, tasks);
    table_add(table, COLOUR_NONE, subject);
    table_add(table, COLOUR_NONE, subject && !ended ? record_text(record, "proximity") : NULL);
    table_add(table, COLOUR_NONE, record_text(record, "need_from") ? record_text(record, "need") : NULL);
    table_add(table, COLOUR_NONE, record_flag(record, "several_pools") ? record_text(record, "pool") : NULL);
    table_add(table, COLOUR_NONE, (started ? record_duration(record, "run_s") : (ShortText){}).text);
    table_add(table, COLOUR_NONE, record_duration(json_object_get(record, "usage"), "cpu_s").text);
    table_add(table, COLOUR_NONE, record_text(record, "name"));
    table_add(table, COLOUR_NONE, report);
    table_add(table, COLOUR_NONE, reason);
    table_add(table, COLOUR_NONE, command);
}

static int print_table(Client *client, json_t *request, Error *error) {
    CLEANUP(table_freep) Table *table = table_new(columns, COUNT_OF(columns));
    Listing listing = {table};
    json_t *keys = must(json_array());
    for (size_t i = 0; i < COUNT_OF(shown_keys); i++)
        json_array_append_new(keys, json_string(shown_keys[i]));
    json_object_set_new(request, "keys", keys);
    /* This host's jobs are shown even if the fleet's cannot be read. */
    int r = records_visit(client, request, add_row, &listing, error);
    if (r < 0 && listing.rows == 0)
        return r;
    if (!listing.has_others)
        table_hide_column(table, USER_COLUMN);
    output_table(table);
    return r;
}

static int list(Invocation *invocation) {
    CLEANUP(selected_clear) Selected selected = {};
    bool selects = invocation_has_selector(invocation), only_ids = invocation_option(invocation, "ids");
    /* Programs get jobs, each with the same keys. */
    bool folds = selected.folds = !invocation->json && !only_ids && !invocation_option(invocation, "tasks") &&
                                  !invocation_option(invocation, "array") &&
                                  !invocation_option(invocation, "state");
    int status = selects || only_ids ? select_matching(invocation, SELECT_ANY, &selected) : EXIT_SUCCESS;
    if (status != EXIT_SUCCESS && json_array_size(selected.ids) == 0)
        return status;
    bool none = selects && json_array_size(selected.ids) == 0;
    if (none)
        complain_of_no_match(invocation, SELECT_ANY);
    if (none || only_ids) {
        (invocation->json ? output_json : output_ids)(selected.ids);
        return status;
    }
    json_auto_t *request = must(json_pack("{sO*}", "ids", selected.ids));
    if (folds)
        json_object_set_new(request, "fold", json_true());
    Error error;
    int r = (invocation->json ? records_print_json : print_table)(&invocation->client, request, &error);
    return r < 0 ? fail(&error) : status;
}

const Command list_command = {
    .name = "list",
    .arguments = "[OPTION...]",
    .summary = "List your jobs, including recently ended ones",
    .details = "Root sees every user's jobs, but with a selector or --ids only its own. The TIME\n"
               "column does not count time spent queued or frozen. NEED is filled in where\n"
               "a person or a nearer job waits for the job. An array is one row, but with\n"
               "--tasks, --array, --state, --ids or --json each of its tasks is listed.\n"
               "In a fleet, HOST says where a job runs or ran.\n",
    .options = OPTIONS({"ids", NULL, "print only the ids"}, {"tasks", NULL, "list each task of an array"},
                       SELECTOR_OPTIONS),
    .examples = "nigh list\n"
                "nigh list --for alice --state queued,running\n"
                "nigh list --state failed --json | jq '.[].reason'\n",
    .run = list,
};
