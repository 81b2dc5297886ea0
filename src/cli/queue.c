#include <inttypes.h>

#include "cli/record.h"
#include "cli/request.h"
#include "format/output.h"

#define LIMIT_DEFAULT 20
#define LIMIT_MAX 10000

static const TableColumn user_columns[] = {
    {"USER"},
    {"SLOTS", .right = true},
    {"RESOURCES", .optional = true},
    {"RUNNING", .right = true},
    {"FROZEN", .right = true},
    {"QUEUED", .right = true},
};

static const TableColumn job_columns[] = {
    {"ID", .right = true},
    {"USER"},
    {"STATE"},
    {"HOST", .optional = true},
    {"CPUS", .right = true},
    {"MEMORY", .right = true, .optional = true, .spare = 1},
    {"RESOURCES", .optional = true, .shrinks = true},
    {"TIME", .right = true},
    {"TIMEOUT", .right = true, .optional = true, .spare = 2},
    {"WAITS FOR", .optional = true},
};

static void add_resources(Table *table, const json_t *row) {
    CLEANUP(strv_clear) Strv parts = {};
    const char *name;
    const json_t *count;
    json_object_foreach (json_object_get(row, "resources"), name, count)
        strv_push_owned(&parts, string_format("%s=%lld", name, json_integer_value(count)));
    CLEANUP(freep) char *text = strv_join(&parts, ",");
    table_add(table, COLOUR_NONE, text);
}

static void add_count(Table *table, const json_t *row, const char *key) {
    table_add_format(table, COLOUR_NONE, "%" PRId64, record_integer(row, key));
}

static void print_totals(const json_t *queue) {
    printf("In use: %" PRId64 " of %" PRId64 " slots", record_integer(queue, "slots_used"),
           record_integer(queue, "slots"));
    const json_t *resources = json_object_get(queue, "resources");
    for (size_t i = 0; i < json_array_size(resources); i++) {
        const json_t *resource = json_array_get(resources, i);
        printf(", %" PRId64 " of %" PRId64 " %s", record_integer(resource, "used"),
               record_integer(resource, "count"), record_text(resource, "name"));
    }
    if (!record_flag(queue, "draining"))
        puts(".");
    else
        printf(". The agent is draining, so no job starts%s.\n",
               json_object_get(queue, "fleet_error") ? " here" : "");
}

static void print_users(const json_t *users) {
    CLEANUP(table_freep) Table *table = table_new(user_columns, COUNT_OF(user_columns));
    for (size_t i = 0; i < json_array_size(users); i++) {
        const json_t *user = json_array_get(users, i);
        table_add(table, COLOUR_NONE, record_text(user, "user"));
        add_count(table, user, "slots");
        add_resources(table, user);
        add_count(table, user, "running");
        add_count(table, user, "frozen");
        add_count(table, user, "queued");
    }
    putchar('\n');
    output_table(table);
}

static void print_jobs(const json_t *jobs) {
    CLEANUP(table_freep) Table *table = table_new(job_columns, COUNT_OF(job_columns));
    for (size_t i = 0; i < json_array_size(jobs); i++) {
        const json_t *job = json_array_get(jobs, i);
        add_count(table, job, "id");
        table_add(table, COLOUR_NONE, record_text(job, "user"));
        table_add_format(table, COLOUR_NONE, "%s%s", record_text(job, "state"),
                         record_flag(job, "service") ? " service" : "");
        table_add(table, COLOUR_NONE, record_text(job, "host"));
        add_count(table, job, "cpus");
        table_add(table, COLOUR_NONE, record_size(job, "memory_bytes").text);
        add_resources(table, job);
        table_add(table, COLOUR_NONE,
                  record_state(job) == JOB_QUEUED ? NULL : record_duration(job, "run_s").text);
        table_add(table, COLOUR_NONE, record_duration(job, "timeout_s").text);
        table_add(table, COLOUR_NONE, record_text(job, "waits_for"));
    }
    putchar('\n');
    output_table(table);
}

static void print_queue(const json_t *queue) {
    const json_t *users = json_object_get(queue, "users"), *jobs = json_object_get(queue, "jobs");
    print_totals(queue);
    if (json_array_size(users) > 0)
        print_users(users);
    if (json_array_size(jobs) > 0)
        print_jobs(jobs);
    if (json_array_size(jobs) > 0 && record_integer(queue, "more") > 0)
        printf("... and %" PRId64 " more; --limit sets how many are listed.\n",
               record_integer(queue, "more"));
    if (!record_flag(queue, "shared"))
        puts("\nOther users' jobs are hidden. An administrator can show them with queue-visible = yes.");
}

static void name_users(const json_t *rows) {
    for (size_t i = 0; i < json_array_size(rows); i++)
        record_add_user(json_array_get(rows, i));
}

static int queue(Invocation *invocation) {
    const char *given = invocation_option(invocation, "limit");
    int64_t limit = LIMIT_DEFAULT;
    Error error;
    if (given && parse_integer(given, 0, LIMIT_MAX, &limit, &error) < 0)
        return refuse("--limit: %s", error.message);
    json_auto_t *request = must(json_pack("{sI}", "limit", (json_int_t)limit)), *reply = NULL;
    if (client_call(&invocation->client, "Queue", request, &reply, &error) < 0)
        return fail(&error);
    complain_of_fleet(reply);
    name_users(json_object_get(reply, "users"));
    name_users(json_object_get(reply, "jobs"));
    if (invocation->json)
        output_json(reply);
    else
        print_queue(reply);
    return EXIT_SUCCESS;
}

const Command queue_command = {
    .name = "queue",
    .arguments = "[OPTION...]",
    .summary = "Show who holds the slots and resources, and who is next",
    .details = "Started jobs come first, then those that are next as things stand. It shows no\n"
               "command, name or subject. Unless you are root, you see other users only if the\n"
               "agent's configuration has queue-visible = yes.\n",
    .examples = "nigh queue\n"
                "nigh queue --limit 100 --json\n",
    .options = OPTIONS({"limit", "N", "list at most N jobs (default 20)"}),
    .run = queue,
};
