#include "format/workflow.h"

#include "base/lines.h"
#include "format/units.h"
#include "plan/charge.h"

#define PLACEHOLDER "{}"
/* Of all commands together: foreach multiplies what the file holds. Each argument counts with its overhead.
 */
#define COMMAND_BYTES_MAX ((size_t)32 << 20)
#define ARGUMENT_OVERHEAD 32

static void task_clear(WorkflowTask *task) {
    free(task->name);
    free(task->pool);
    strv_clear(&task->argv);
    free(task->options.items);
}

void workflow_file_clear(WorkflowFile *file) {
    for (size_t i = 0; i < file->stage_count; i++) {
        for (size_t j = 0; j < file->stages[i].task_count; j++)
            task_clear(&file->stages[i].tasks[j]);
        free(file->stages[i].tasks);
        free(file->stages[i].name);
    }
    free(file->stages);
    free(file->name);
    *file = (WorkflowFile){};
}

static int check_object(const json_t *value, const char *const keys[], Error *error) {
    if (!json_is_object(value))
        return error_set(error, EINVAL, "expected an object, such as {\"%s\": ...}", keys[0]);
    return json_check_keys(value, keys, error);
}

static int get_list(const json_t *object, const char *key, size_t count_max, json_t **ret, Error *error) {
    json_t *list = json_object_get(object, key);
    if (!json_is_array(list))
        return error_set(error, EINVAL, "\"%s\" %s", key, list ? "must be a list, [...]" : "is missing");
    if (json_array_size(list) == 0)
        return error_set(error, EINVAL, "\"%s\" is empty; it needs at least one", key);
    if (json_array_size(list) > count_max)
        return error_set(error, E2BIG, "\"%s\" has more than %zu", key, count_max);
    *ret = list;
    return 0;
}

static int get_time(const json_t *object, const char *key, usec_t *ret, Error *error) {
    const json_t *value = json_object_get(object, key);
    if (!value || json_is_null(value))
        return error_set(error, EINVAL, "\"%s\" is missing; give it in seconds", key);
    if (json_is_string(value)) {
        int r = parse_duration(json_string_value(value), ret, error);
        return r < 0 ? error_prefix(error, r, "%s", key) : 0;
    }
    if (!json_is_number(value))
        return error_set(error, EINVAL, "\"%s\" must be a number of seconds", key);
    double seconds = json_number_value(value);
    if (seconds < 0 || seconds > usec_to_seconds(DURATION_MAX_USEC))
        return error_set(error, EINVAL, "\"%s\" is %s: %g", key, seconds < 0 ? "negative" : "over ten years",
                         seconds);
    /* To the nearest, without libm, which `nigh` does not load. */
    *ret = ((usec_t)(2 * seconds * USEC_PER_SEC) + 1) / 2;
    return 0;
}

static int get_size(const json_t *object, usec_t *ret, Error *error) {
    int r = get_time(object, "size", ret, error);
    return r >= 0 && *ret == 0 ? error_set(error, EINVAL, "\"size\" must be above 0") : r;
}

static int read_option(const json_t *object, TimeCost *option, Error *error) {
    int r = check_object(object, STRINGS("time", "price"), error);
    if (r >= 0)
        r = get_time(object, "time", &option->time, error);
    if (r < 0)
        return r;
    const json_t *value = json_object_get(object, "price");
    double price = json_number_value(value);
    if (!json_is_number(value))
        return error_set(error, EINVAL, "\"price\" %s",
                         value ? "must be a number, without quotes" : "is missing");
    if (price < 0 || price > CREDITS_MAX)
        return error_set(error, EINVAL, "\"price\" is %s: %g", price < 0 ? "negative" : "over 10^12", price);
    if (price != (double)(int64_t)price)
        return error_set(error, EINVAL, "\"price\" must be whole, not %g; use a smaller unit, such as cents",
                         price);
    option->cost = (int64_t)price;
    return 0;
}

static int read_options(const json_t *object, Alternatives *options, Error *error) {
    json_t *list;
    int r = get_list(object, "options", WORKFLOW_OPTIONS_MAX, &list, error);
    if (r < 0)
        return r;
    *options = (Alternatives){NEW_ARRAY(TimeCost, json_array_size(list)), json_array_size(list)};
    for (size_t i = 0; i < options->count; i++)
        if ((r = read_option(json_array_get(list, i), &options->items[i], error)) < 0)
            return error_prefix(error, r, "option %zu", i + 1);
    return 0;
}

static int read_command(const json_t *object, WorkflowTask *task, Error *error) {
    int r = json_get_strv(object, "argv", &task->argv, error);
    if (r >= 0 && task->argv.count == 0)
        return error_set(error, EINVAL, "\"argv\" is missing or empty");
    return r;
}

static int read_task(const json_t *object, WorkflowTask *task, Error *error) {
    int r = check_object(object, STRINGS("options", "argv", "size", "name", "pool"), error);
    if (r >= 0)
        r = json_get_bytes(object, "pool", &task->pool, error);
    if (r >= 0)
        r = json_get_bytes(object, "name", &task->name, error);
    if (r < 0)
        return r;
    bool has_options = json_object_get(object, "options");
    if (has_options == !!json_object_get(object, "size"))
        return error_set(error, EINVAL, "give either \"options\", or \"argv\" and a \"size\" in seconds");
    r = json_get_strv(object, "argv", &task->argv, error);
    if (r < 0)
        return r;
    if (has_options)
        return read_options(object, &task->options, error);
    if (task->argv.count == 0)
        return error_set(error, EINVAL, "\"argv\" is missing or empty");
    return get_size(object, &task->size_usec, error);
}

static int read_input(const json_t *stage, const json_t *input, WorkflowTask *task, Error *error) {
    if (json_is_string(input)) {
        task->name = string_copy(json_string_value(input));
    } else {
        int r = json_is_object(input) ? json_check_keys(input, STRINGS("input", "size"), error) : 0;
        if (r >= 0)
            r = json_get_bytes(input, "input", &task->name, error);
        if (r < 0)
            return r;
    }
    if (json_get_bytes(stage, "pool", &task->pool, error) < 0)
        return -EINVAL;
    if (!task->name)
        return error_set(error, EINVAL, "expected text in quotes, or {\"input\": \"a.png\", \"size\": 3}");
    return get_size(json_object_get(input, "size") ? input : stage, &task->size_usec, error);
}

static bool has_placeholder(const Strv *argv) {
    for (size_t i = 0; i < argv->count; i++)
        if (streq(argv->items[i], PLACEHOLDER))
            return true;
    return false;
}

static int fill_in(const Strv *argv, WorkflowTask *task, size_t *command_bytes, Error *error) {
    for (size_t i = 0; i < argv->count; i++) {
        const char *argument = streq(argv->items[i], PLACEHOLDER) ? task->name : argv->items[i];
        *command_bytes += strlen(argument) + ARGUMENT_OVERHEAD;
        if (*command_bytes > COMMAND_BYTES_MAX)
            return error_set(error, E2BIG, "the commands come to more than %zu MiB", COMMAND_BYTES_MAX >> 20);
        strv_push(&task->argv, argument);
    }
    return 0;
}

static int read_foreach(const json_t *object, const json_t *inputs, WorkflowStage *stage,
                        size_t *command_bytes, Error *error) {
    CLEANUP(task_clear) WorkflowTask pattern = {};
    int r = read_command(object, &pattern, error);
    if (r < 0)
        return r;
    if (!has_placeholder(&pattern.argv))
        return error_set(error, EINVAL,
                         "\"argv\" needs \"" PLACEHOLDER "\" as a whole argument, for the input");
    for (size_t i = 0; i < stage->task_count; i++) {
        r = read_input(object, json_array_get(inputs, i), &stage->tasks[i], error);
        if (r >= 0)
            r = fill_in(&pattern.argv, &stage->tasks[i], command_bytes, error);
        if (r < 0)
            return error_prefix(error, r, "input %zu", i + 1);
    }
    return 0;
}

static int read_stage(const json_t *object, WorkflowStage *stage, size_t *command_bytes, Error *error) {
    bool foreach = json_object_get(object, "foreach");
    json_t *list = NULL;
    int r = check_object(object,
                         foreach ? STRINGS("foreach", "argv", "size", "name", "pool")
                                 : STRINGS("tasks", "foreach", "name"),
                         error);
    if (r >= 0)
        r = json_get_bytes(object, "name", &stage->name, error);
    if (r >= 0)
        r = get_list(object, foreach ? "foreach" : "tasks", WORKFLOW_TASKS_MAX, &list, error);
    if (r < 0)
        return r;
    stage->task_count = json_array_size(list);
    stage->tasks = NEW_ARRAY(WorkflowTask, stage->task_count);
    if (foreach)
        return read_foreach(object, list, stage, command_bytes, error);
    for (size_t i = 0; i < stage->task_count; i++)
        if ((r = read_task(json_array_get(list, i), &stage->tasks[i], error)) < 0)
            return error_prefix(error, r, "task %zu", i + 1);
    return 0;
}

int workflow_file_from_json(const json_t *object, WorkflowFile *ret, Error *error) {
    CLEANUP(workflow_file_clear) WorkflowFile file = {};
    json_t *list = NULL;
    int r = check_object(object, STRINGS("stages", "name"), error);
    if (r >= 0)
        r = json_get_bytes(object, "name", &file.name, error);
    if (r >= 0)
        r = get_list(object, "stages", WORKFLOW_STAGES_MAX, &list, error);
    if (r < 0)
        return r;
    file.stage_count = json_array_size(list);
    file.stages = NEW_ARRAY(WorkflowStage, file.stage_count);
    size_t command_bytes = 0;
    for (size_t i = 0; i < file.stage_count; i++) {
        r = read_stage(json_array_get(list, i), &file.stages[i], &command_bytes, error);
        if (r < 0)
            return error_prefix(error, r, "stage %zu", i + 1);
        file.task_count += file.stages[i].task_count;
        if (file.task_count > WORKFLOW_TASKS_MAX)
            return error_set(error, E2BIG, "stage %zu: a workflow has at most %d tasks", i + 1,
                             WORKFLOW_TASKS_MAX);
    }
    *ret = file;
    memset(&file, 0, sizeof(file));
    return 0;
}

/* What people bring from other workflow systems, or NULL. The object is NULL if the file is not JSON. */
static const char *other_format(const Lines *file, const json_t *object) {
    static const char *const signs[][2] = {{"<adag", "a Pegasus DAX file"},
                                           {"pegasus:", "a Pegasus workflow in YAML"},
                                           {"cwlVersion:", "a Common Workflow Language file"},
                                           {"<?xml", "XML"}};
    if (object) {
        const json_t *inner = json_object_get(object, "workflow");
        bool is_wfcommons = json_object_get(inner, "specification") || json_object_get(inner, "tasks") ||
                            json_object_get(inner, "jobs") ||
                            (inner && json_object_get(object, "schemaVersion"));
        return is_wfcommons ? "a WfCommons (WfFormat) file" : NULL;
    }
    if (file->rest[strspn(file->rest, " \t\r\n")] == '{')
        return NULL;
    for (size_t i = 0; i < COUNT_OF(signs); i++)
        if (memmem(file->rest, (size_t)(file->end - file->rest), signs[i][0], strlen(signs[i][0])))
            return signs[i][1];
    return NULL;
}

int workflow_file_parse(const char *text, size_t size, WorkflowFile *ret, Error *error) {
    Lines file;
    int r = lines_open(&file, text, size, error);
    if (r < 0)
        return r;
    if (file.rest == file.end)
        return error_set(error, EINVAL, "it is empty");
    json_error_t syntax;
    json_auto_t *object =
        json_loadb(file.rest, (size_t)(file.end - file.rest), JSON_REJECT_DUPLICATES, &syntax);
    const char *format = other_format(&file, object);
    if (format)
        return error_set(error, EINVAL,
                         "it is %s; nigh expects a chain of stages in JSON, such as "
                         "{\"stages\": [{\"tasks\": [{\"argv\": [\"make\"], \"size\": 60}]}]}",
                         format);
    if (object)
        return workflow_file_from_json(object, ret, error);
    return error_prefix(error, json_explain_syntax(&syntax, error), "line %d", syntax.line);
}
