/* nigh workflow submit, show, wait and cancel. */
#include "format/workflow.h"

#include <fcntl.h>
#include <inttypes.h>

#include "base/file.h"
#include "cli/calendar.h"
#include "cli/record.h"
#include "cli/submission.h"
#include "format/batchfile.h"
#include "format/output.h"

static json_t *task_to_json(const WorkflowTask *task) {
    json_t *object = must(json_pack("{ss* ss*}", "name", task->name, "pool", task->pool));
    json_put_strv(object, "argv", &task->argv);
    json_object_set_new(object, "size", json_real(usec_to_seconds(task->size_usec)));
    return object;
}

/* The file is read here, where a message can name it, and the agent gets it in its plainest form. */
static int read_stages(const char *path, json_t *workflow, Error *error) {
    CLEANUP(freep) char *text = NULL;
    CLEANUP(workflow_file_clear) WorkflowFile file = {};
    size_t size;
    int r = file_read(AT_FDCWD, streq(path, "-") ? "/dev/stdin" : path, WORKFLOW_BYTES_MAX, &text, &size);
    if (r < 0)
        return error_errno(error, r, "cannot read it");
    if ((r = workflow_file_parse(text, size, &file, error)) < 0)
        return r;
    json_t *stages = must(json_array());
    json_object_update_new(workflow, must(json_pack("{ss* so}", "name", file.name, "stages", stages)));
    for (size_t i = 0; i < file.stage_count; i++) {
        json_t *tasks = must(json_array());
        json_array_append_new(stages, json_pack("{ss* so}", "name", file.stages[i].name, "tasks", tasks));
        for (size_t j = 0; j < file.stages[i].task_count; j++) {
            if (file.stages[i].tasks[j].size_usec == 0)
                return error_set(
                    error, EINVAL,
                    "stage %zu: task %zu: to run, it needs argv and a size; options are for `nigh "
                    "plan workflow`",
                    i + 1, j + 1);
            json_array_append_new(tasks, task_to_json(&file.stages[i].tasks[j]));
        }
    }
    return 0;
}

static int put_limit(const Invocation *invocation, json_t *request, Error *error) {
    const char *budget = invocation_option(invocation, "budget"),
               *deadline = invocation_option(invocation, "deadline");
    int64_t value;
    if (!budget == !deadline)
        return error_set(error, EINVAL, "give either --budget or --deadline");
    if ((budget ? parse_integer(budget, 0, INT64_MAX, &value, error)
                : parse_duration(deadline, &value, error)) < 0)
        return error_prefix(error, -EINVAL, budget ? "--budget" : "--deadline");
    json_object_set_new(request, budget ? "budget" : "deadline",
                        budget ? json_integer(value) : json_string(deadline));
    return 0;
}

static int put_window(Invocation *invocation, json_t *request, Error *error) {
    const Strv *when = invocation_repeats(invocation, "when");
    CLEANUP(freep) char *line = NULL;
    for (size_t i = 0; i < when->count; i++)
        if (spec_set_option(&invocation->spec, "when", when->items[i], error) < 0)
            return -EINVAL;
    /* Writing it as a job's line makes its times absolute, in this process's time zone. */
    strv_push(&invocation->spec.argv, "true");
    if (batchfile_line(&invocation->spec, &line, error) < 0 || calendars_check(&invocation->spec, error) < 0)
        return -EINVAL;
    json_auto_t *job = json_loads(line, 0, NULL);
    json_object_del(job, "argv");
    json_object_update(request, job);
    json_put_bytes(request, "for", invocation_option(invocation, "for"));
    return 0;
}

static int workflow_submit(Invocation *invocation) {
    json_auto_t *request = must(json_object()), *workflow = must(json_object()), *reply = NULL;
    const char *path = invocation->words.items[0], *name = invocation_option(invocation, "name");
    CLEANUP(freep) char *origin = NULL;
    Error error;
    if (put_limit(invocation, request, &error) < 0 || put_window(invocation, request, &error) < 0)
        return refuse("%s", error.message);
    if (read_stages(path, workflow, &error) < 0) {
        error_prefix(&error, -EINVAL, "%s", path);
        return fail(&error);
    }
    if (name && json_object_set_new(workflow, "name", json_string(name)) < 0)
        return refuse("--name is not UTF-8");
    if (describe_origin(&invocation->spec, &origin, &error) < 0)
        return fail(&error);
    json_object_set(request, "workflow", workflow);
    json_object_set_new(request, "origin", json_loads(origin, 0, NULL));
    if (client_call(&invocation->client, "SubmitWorkflow", request, &reply, &error) < 0)
        return fail(&error);
    if (invocation->json)
        output_json(reply);
    else
        printf("%" PRId64 "\n", record_integer(reply, "id"));
    return EXIT_SUCCESS;
}

/* Such as "3 fast, 1 slow". */
static char *pools_text(const json_t *tasks) {
    json_auto_t *counts = must(json_object());
    for (size_t i = 0; i < json_array_size(tasks); i++) {
        const char *pool = record_text(json_array_get(tasks, i), "pool");
        json_object_set_new(counts, pool, json_integer(record_integer(counts, pool) + 1));
    }
    CLEANUP(strv_clear) Strv parts = {};
    const char *pool;
    json_t *count;
    json_object_foreach (counts, pool, count)
        strv_push_owned(&parts, string_format("%lld %s", json_integer_value(count), pool));
    return strv_join(&parts, ", ");
}

static void print_stages(const json_t *stages) {
    static const TableColumn columns[] = {{"STAGE", .shrinks = true},
                                          {"DONE", true},
                                          {"POOLS", .shrinks = true},
                                          {"PLANNED", true},
                                          {"TOOK", true},
                                          {"PLANNED COST", true},
                                          {"SPENT", true}};
    CLEANUP(table_freep) Table *table = table_new(columns, COUNT_OF(columns));
    for (size_t i = 0; i < json_array_size(stages); i++) {
        const json_t *stage = json_array_get(stages, i), *tasks = json_object_get(stage, "tasks");
        CLEANUP(freep) char *pools = pools_text(tasks);
        table_add(table, COLOUR_NONE, record_text(stage, "name"));
        table_add_format(table, COLOUR_NONE, "%" PRId64 "/%zu", record_integer(stage, "done"),
                         json_array_size(tasks));
        table_add(table, COLOUR_NONE, pools);
        table_add(table, COLOUR_NONE, record_duration(stage, "planned_s").text);
        table_add(table, COLOUR_NONE, record_duration(stage, "elapsed_s").text);
        table_add_format(table, COLOUR_NONE, "%" PRId64, record_integer(stage, "planned_cost"));
        table_add_format(table, COLOUR_NONE, "%" PRId64, record_integer(stage, "spent"));
    }
    putchar('\n');
    output_table(table);
}

static void print_workflow(const json_t *record) {
    output_fact_format("workflow", "%" PRId64, record_integer(record, "id"));
    output_fact("name", record_text(record, "name"));
    output_fact("state", record_text(record, "state"));
    output_fact("reason", record_text(record, "reason"));
    if (json_is_integer(json_object_get(record, "budget")))
        output_fact_format("budget", "%" PRId64, record_integer(record, "budget"));
    else
        output_fact("deadline", record_duration(record, "deadline_s").text);
    output_fact_format("time", "%s, first planned as %s", record_duration(record, "elapsed_s").text,
                       record_duration(record, "planned_s").text);
    output_fact_format("spent", "%" PRId64 ", first planned as %" PRId64, record_integer(record, "spent"),
                       record_integer(record, "planned_cost"));
    print_stages(json_object_get(record, "stages"));
}

static void print_list(const json_t *records) {
    static const TableColumn columns[] = {{"ID", true},
                                          {"STATE"},
                                          {"TIME", true},
                                          {"DEADLINE", true, .optional = true},
                                          {"SPENT", true},
                                          {"BUDGET", true, .optional = true},
                                          {"NAME", .optional = true, .shrinks = true}};
    CLEANUP(table_freep) Table *table = table_new(columns, COUNT_OF(columns));
    for (size_t i = 0; i < json_array_size(records); i++) {
        const json_t *record = json_array_get(records, i), *budget = json_object_get(record, "budget");
        CLEANUP(freep)
        char *budget_text =
            json_is_integer(budget) ? string_format("%lld", json_integer_value(budget)) : NULL;
        table_add_format(table, COLOUR_NONE, "%" PRId64, record_integer(record, "id"));
        table_add(table, COLOUR_NONE, record_text(record, "state"));
        table_add(table, COLOUR_NONE, record_duration(record, "elapsed_s").text);
        table_add(table, COLOUR_NONE, record_duration(record, "deadline_s").text);
        table_add_format(table, COLOUR_NONE, "%" PRId64, record_integer(record, "spent"));
        table_add(table, COLOUR_NONE, budget_text);
        table_add(table, COLOUR_NONE, record_text(record, "name"));
    }
    output_table(table);
}

static int workflow_list(Invocation *invocation) {
    json_auto_t *records = must(json_array());
    for (size_t before = SIZE_MAX; before != json_array_size(records);) {
        before = json_array_size(records);
        json_int_t last = record_integer(json_array_get(records, before - 1), "id");
        json_auto_t *request = must(json_pack("{sI}", "after", last)), *reply = NULL;
        Error error;
        if (client_call(&invocation->client, "ListWorkflows", request, &reply, &error) < 0)
            return fail(&error);
        json_array_extend(records, json_object_get(reply, "workflows"));
    }
    (invocation->json ? output_json : print_list)(records);
    return EXIT_SUCCESS;
}

/* Returns the exit status. With --json, it prints the record. */
static int ask(Invocation *invocation, const char *method, bool wait, json_t **ret) {
    const char *word = invocation->words.items[0];
    int64_t id;
    Error error;
    if (parse_integer(word, 1, (int64_t)JOB_ID_MAX, &id, &error) < 0)
        return refuse("\"%s\" is not a workflow's id", format_excerpt(word).text);
    json_auto_t *request =
        must(json_pack("{sI so*}", "id", (json_int_t)id, "wait", wait ? json_true() : NULL));
    if ((wait ? client_call_patiently : client_call)(&invocation->client, method, request, ret, &error) < 0)
        return fail(&error);
    if (invocation->json)
        output_json(*ret);
    return EXIT_SUCCESS;
}

static int workflow_show(Invocation *invocation) {
    if (invocation->words.count == 0)
        return workflow_list(invocation);
    json_auto_t *record = NULL;
    int status = ask(invocation, "ShowWorkflow", false, &record);
    if (status == EXIT_SUCCESS && !invocation->json)
        print_workflow(record);
    return status;
}

static int workflow_wait(Invocation *invocation) {
    json_auto_t *record = NULL;
    int status = ask(invocation, "ShowWorkflow", true, &record);
    if (status != EXIT_SUCCESS || record_state(record) == JOB_DONE)
        return status;
    complain("workflow %" PRId64 " %s: %s", record_integer(record, "id"),
             record_text(record, "state") ?: "ended",
             record_text(record, "reason") ?: "its record cannot be read");
    return EXIT_FAILURE;
}

static int workflow_cancel(Invocation *invocation) {
    json_auto_t *record = NULL;
    return ask(invocation, "CancelWorkflow", false, &record);
}

const Command workflow_submit_command = {
    .name = "workflow submit",
    .arguments = "FILE --budget B|--deadline TIME",
    .summary = "Run stages of tasks within a budget or a deadline",
    .details = "It prints the workflow's id. FILE is JSON, or - for standard input. A task's\n"
               "size is its run time in seconds in a pool of speed 1.\n"
               "  {\"stages\": [{\"argv\": [\"xz\", \"{}\"], \"size\": 30, \"foreach\": [\"a\", \"b\"]}]}\n",
    .options = OPTIONS({"budget", "B", "finish as early as possible for at most B credits"},
                       {"deadline", "TIME", "finish within this time, as cheaply as possible"},
                       {"for", "SUBJECT", "who needs the result; their context sets its urgency"},
                       {"when", "CONDITION", "when the result is needed; may be repeated"},
                       {"name", "TEXT", "a label for listings (default: the file's \"name\")"}),
    .examples = "nigh workflow submit nightly.json --budget 5000\n"
                "nigh workflow submit report.json --deadline 20m --for alice\n",
    .min_words = 1,
    .max_words = 1,
    .run = workflow_submit,
};

const Command workflow_show_command = {
    .name = "workflow show",
    .arguments = "[ID]",
    .summary = "List workflows, or show the plan and progress of one",
    .examples = "nigh workflow show 3\n",
    .max_words = 1,
    .run = workflow_show,
};

const Command workflow_wait_command = {
    .name = "workflow wait",
    .arguments = "ID",
    .summary = "Wait for a workflow to end, and fail unless it succeeded",
    .examples = "nigh workflow wait 3\n",
    .min_words = 1,
    .max_words = 1,
    .run = workflow_wait,
};

const Command workflow_cancel_command = {
    .name = "workflow cancel",
    .arguments = "ID",
    .summary = "Stop a workflow's jobs, and start no more",
    .examples = "nigh workflow cancel 3\n",
    .min_words = 1,
    .max_words = 1,
    .run = workflow_cancel,
};
