#include "format/spec.h"

#include <limits.h>

#include "format/array.h"
#include "format/condition.h"
#include "format/health.h"
#include "format/id_range.h"
#include "format/listen_address.h"
#include "format/notify_on.h"
#include "format/origin.h"
#include "format/output_path.h"
#include "format/resource.h"
#include "format/signal.h"
#include "format/spec_field.h"
#include "format/start_time.h"
#include "format/template.h"
#include "format/units.h"

#define AT(member) offsetof(Spec, member)

static int health_check(const char *text, Error *error) {
    return health_parse(text, &(Health){}, error);
}

static int timeout_signal_check(const char *text, Error *error) {
    return timeout_signal_parse(text, &(TimeoutSignal){}, error);
}

static int retry_delay_check(const char *text, Error *error) {
    return parse_retry_delay(text, &(RetryDelay){}, error);
}

const Field spec_fields[] = {
    {{"argv", NULL, NULL, SPEC_TYPE_ARGV, "argv", .use = SPEC_USE_BOTH}, AT(argv)},
    {{"service", "NAME", NULL, SPEC_TYPE_LABEL, "service", NULL, SPEC_USE_SERVICE, .fixed = true},
     AT(service),
     .check = service_name_check},
    {{"idle", "TIME", "freeze a service that is idle so long (default 1m)", SPEC_TYPE_DURATION, "idle_s",
      "Idle time", SPEC_USE_SERVICE, .while_started = true},
     AT(idle_usec),
     SLEEP_LEAST_USEC},
    {{"health", "CHECK", "a path or client IP that does not keep a service awake", SPEC_TYPE_LABEL, "health",
      "Health check", SPEC_USE_SERVICE, .while_started = true},
     AT(health),
     .check = health_check},
    {{"listen", "ADDRESS", "hold that port for a service; may be repeated", SPEC_TYPE_ADDRESSES, "listen",
      .use = SPEC_USE_SERVICE, .fixed = true},
     AT(listen)},
    {{"stop-after", "TIME", "stop a service that has been frozen so long", SPEC_TYPE_DURATION, "stop_after_s",
      "Stop after", SPEC_USE_SERVICE, .while_started = true},
     AT(stop_after_usec),
     SLEEP_LEAST_USEC},
    {{"for", "SUBJECT", "who needs the result; their context sets its urgency", SPEC_TYPE_LABEL, "for", "For",
      .while_started = true, .use = SPEC_USE_BOTH},
     AT(subject)},
    {{"when", "CONDITION", "when the result is needed; for a start time see --begin", SPEC_TYPE_CONDITIONS,
      "when", .while_started = true, .uses_groups = true},
     AT(when)},
    {{"account", "NAME", "run it under that account, such as a customer's", SPEC_TYPE_LABEL, "account",
      "Account", .use = SPEC_USE_BOTH},
     AT(account)},
    {{"name", "TEXT", "a label for listings", SPEC_TYPE_LABEL, "name", "Name", .while_started = true,
      .use = SPEC_USE_BOTH},
     AT(name)},
    {{"kind", "NAME", "a name for similar jobs (default: from the command)", SPEC_TYPE_LABEL, "kind", "Kind",
      .while_started = true},
     AT(kind)},
    {{"key", "TEXT", "if a job has this key already, print its id instead", SPEC_TYPE_LABEL, "key", "Key",
      .fixed = true},
     AT(key)},
    {{"priority", "N", "higher goes first, -1000 to 1000 (default 0)", SPEC_TYPE_INTEGER, "priority",
      "Priority", .while_started = true},
     AT(priority),
     -SPEC_PRIORITY_MAX,
     SPEC_PRIORITY_MAX},
    {{"cpus", "N", "the number of slots that it takes (default 1)", SPEC_TYPE_INTEGER, "cpus", "CPUs",
      .planned = true},
     AT(cpus),
     1,
     SPEC_CPUS_MAX},
    {{"resource", "NAME=N", "take N of a counted resource; may be repeated", SPEC_TYPE_RESOURCES,
      .use = SPEC_USE_BOTH},
     AT(resources)},
    {{"pool", "NAME", "run it in that pool (default: the policy chooses)", SPEC_TYPE_LABEL, .planned = true,
      .use = SPEC_USE_BOTH},
     AT(pool)},
    {{"host", "NAME", "run it on that host of the fleet", SPEC_TYPE_LABEL, "only_on", "Only on"}, AT(host)},
    {{"local", NULL, "keep it out of the fleet, on this host", SPEC_TYPE_FLAG, .use = SPEC_USE_BOTH,
      .fixed = true},
     AT(local)},
    {{"memory", "SIZE", "kill it if it needs more, such as 512M", SPEC_TYPE_SIZE, "memory_bytes",
      "Memory limit", .use = SPEC_USE_BOTH},
     AT(memory_bytes)},
    {{"bandwidth", "SIZE", "its expected network use, in bytes per second", SPEC_TYPE_SIZE,
      "bandwidth_bytes_per_s", "Bandwidth/s", .while_started = true},
     AT(bandwidth)},
    {{"sla", "N", "its service class in token policies, 0 (default) to 9", SPEC_TYPE_INTEGER, "sla", "SLA",
      .while_started = true},
     AT(sla),
     0,
     SPEC_SLA_MAX},
    {{"estimate", "TIME", "how long it is likely to run, such as 90s", SPEC_TYPE_DURATION, "estimate_s",
      "Estimate", .while_started = true},
     AT(estimate_usec)},
    {{"expect", "TIME", "the longest acceptable run time", SPEC_TYPE_DURATION, "expect_s", "Expects",
      .while_started = true},
     AT(expect_usec)},
    {{"class", "CLASS", "choose its pool by: time, bandwidth or auto", SPEC_TYPE_CLASS, "class", "Class",
      .while_started = true},
     AT(class)},
    {{"timeout", "TIME", "stop it after this run time, not counting time frozen", SPEC_TYPE_DURATION,
      "timeout_s", "Timeout", .while_started = true},
     AT(timeout_usec)},
    {{"timeout-signal", "SIG@TIME", "signal it that long before its timeout", SPEC_TYPE_LABEL,
      "timeout_signal", "Warning"},
     AT(timeout_signal),
     .check = timeout_signal_check},
    {{"retries", "N", "start it again up to N times if it fails", SPEC_TYPE_INTEGER, "retries", "Retries",
      .while_started = true, .planned = true},
     AT(retries),
     0,
     SPEC_RETRIES_MAX},
    {{"retry-delay", "TIME", "the pause before a retry (default 1s..5m, doubling)", SPEC_TYPE_LABEL,
      "retry_delay", "Retry delay", .while_started = true},
     AT(retry_delay),
     .check = retry_delay_check},
    {{"begin", "TIME", "start no earlier than this, such as 18:00 or 6pm", SPEC_TYPE_MOMENT, "begin_at",
      "Begin"},
     AT(begin_at)},
    {{"delay", "TIME", "start no earlier than this long from now, such as 2h", SPEC_TYPE_DURATION},
     AT(delay_usec)},
    {{"hold", NULL, "queue it paused, until `nigh resume`", SPEC_TYPE_FLAG, .fixed = true}, AT(hold)},
    {{"after", "ID", "start once that job has succeeded; may be repeated", SPEC_TYPE_IDS, "after", "After",
      .fixed = true},
     AT(after[DEPENDENCY_SUCCESS])},
    {{"after-any", "ID", "start once that job has ended in any way", SPEC_TYPE_IDS, "after_any", "After any",
      .fixed = true},
     AT(after[DEPENDENCY_END])},
    {{"after-failure", "ID", "start only if that job ends without success", SPEC_TYPE_IDS, "after_failure",
      "After failure", .fixed = true},
     AT(after[DEPENDENCY_FAILURE])},
    {{"after-start", "ID", "start once that job has started", SPEC_TYPE_IDS, "after_start", "After start",
      .fixed = true},
     AT(after[DEPENDENCY_START])},
    {{"array", "INDICES", "a task for each index, such as 1-100; %4 runs 4 at once", SPEC_TYPE_LABEL,
      .while_started = true},
     AT(array),
     .max = ARRAY_TEXT_MAX,
     .check = array_check},
    {{"after-each", "ARRAY", "start task i once task i of that array has succeeded", SPEC_TYPE_IDS,
      "after_each", "After each", .fixed = true},
     AT(after_each)},
    {{"array-id", "ID", NULL, SPEC_TYPE_INTEGER, .fixed = true}, AT(array_id), 0, JOB_ID_MAX},
    {{"array-index", "N", NULL, SPEC_TYPE_INTEGER, .fixed = true}, AT(array_index), 0, ARRAY_INDEX_MAX},
    {{"env", "KEY=VALUE", "set a variable; may be repeated", SPEC_TYPE_ENV, .uses_groups = true,
      .use = SPEC_USE_BOTH},
     AT(env)},
    {{"chdir", "DIR", "run it there (default: the current directory)", SPEC_TYPE_PATH, "chdir", "Directory",
      .uses_groups = true, .use = SPEC_USE_BOTH},
     AT(chdir)},
    {{"stdin", "FILE", "read its input from FILE; - passes on this command's", SPEC_TYPE_PATH, "stdin",
      "Input", .fixed = true, .use = SPEC_USE_BOTH},
     AT(input)},
    {{"output", "FILE", "write stdout and stderr to FILE; %j is the job's id", SPEC_TYPE_PATH, "output",
      "Output file", .uses_groups = true, .use = SPEC_USE_BOTH},
     AT(output),
     .check = output_path_check},
    {{"error", "FILE", "write stderr to a FILE of its own", SPEC_TYPE_PATH, "error", "Error file",
      .uses_groups = true, .use = SPEC_USE_BOTH},
     AT(error),
     .check = output_path_check},
    {{"append", NULL, "add to those files, instead of emptying them", SPEC_TYPE_FLAG, "append", "Appends",
      .uses_groups = true, .use = SPEC_USE_BOTH},
     AT(append)},
    {{"result", "FILE", "the file that it makes, which the HTTP gateway can serve", SPEC_TYPE_PATH, "result",
      "Result", .while_started = true, .uses_groups = true},
     AT(result)},
    {{"notify", "COMMAND", "a shell command to run when the result is ready or late", SPEC_TYPE_SCRIPT,
      .while_started = true, .uses_groups = true},
     AT(notify)},
    {{"notify-on", "EVENTS", "when to run it: ready,late (default), failed, end", SPEC_TYPE_LABEL,
      "notify_on", "Notify on", .while_started = true},
     AT(notify_on),
     .check = notify_on_check},
    {{"cleanup", "COMMAND", "a shell command to run after it, however it ends", SPEC_TYPE_SCRIPT, "cleanup",
      "Cleanup", .uses_groups = true},
     AT(cleanup)},
    {{"delegate", NULL, "let it create its own cgroups, as a container does", SPEC_TYPE_FLAG, "delegate",
      "Delegated", .use = SPEC_USE_BOTH},
     AT(delegate)},
    {{"must-finish", NULL, "never cancel it because of its context", SPEC_TYPE_FLAG, "must_finish",
      "Must finish", .while_started = true},
     AT(must_finish)},
    {{"preempt", "HOW", "how it gives way: freeze (default), weight, requeue, never", SPEC_TYPE_PREEMPT,
      "preempt", "Preempt"},
     AT(preempt)},
};

const Field *const spec_fields_end = spec_fields + COUNT_OF(spec_fields);

const Field *spec_field_find(const char *name) {
    for (const Field *field = spec_fields; field < spec_fields_end; field++)
        if (streq(field->option.name, name))
            return field;
    return NULL;
}

const SpecOption *spec_option(size_t index) {
    return index + 1 < COUNT_OF(spec_fields) ? &spec_fields[index + 1].option : NULL;
}

bool spec_has_option(const char *name) {
    const Field *field = spec_field_find(name);
    return field && field != spec_fields;
}

void spec_field_clear(const Field *field, Value value) {
    if (holds_strv(field))
        strv_clear(value.strv);
    if (holds_text(field))
        free(TAKE(*value.text));
    if (field->option.type == SPEC_TYPE_IDS)
        earlier_clear(value.earlier);
}

void spec_clear(Spec *spec) {
    for (const Field *field = spec_fields; field < spec_fields_end; field++)
        spec_field_clear(field, field_value(field, spec));
    *spec = SPEC_INIT;
}

Spec spec_copy(const Spec *spec) {
    Spec copy = *spec;
    for (const Field *field = spec_fields; field < spec_fields_end; field++) {
        Value from = field_value(field, spec), to = field_value(field, &copy);
        if (holds_text(field)) {
            *to.text = string_copy(*from.text);
        } else if (holds_strv(field)) {
            *to.strv = (Strv){};
            for (size_t i = 0; i < from.strv->count; i++)
                strv_push(to.strv, from.strv->items[i]);
        } else if (field->option.type == SPEC_TYPE_IDS) {
            *to.earlier = earlier_copy(from.earlier);
        }
    }
    return copy;
}

static int length_check(const char *text, size_t max, Error *error) {
    if (*text == '\0')
        return error_set(error, EINVAL, "cannot be empty");
    if (strlen(text) > max)
        return error_set(error, EINVAL, "cannot be longer than %zu bytes", max);
    return 0;
}

int label_check(const char *label, Error *error) {
    return length_check(label, SPEC_LABEL_MAX, error);
}

int service_name_check(const char *name, Error *error) {
    if (id_range_is(name) || (*name && !name[strspn(name, "0123456789")]) ||
        task_name_parse(name, &(JobId){0}, &(const char *){0}))
        return error_set(error, EINVAL, "\"%s\" would be taken for a job's id; put a letter in the name",
                         format_excerpt(name).text);
    return template_name_check(name, error);
}

static int add_condition(Strv *conditions, const char *text, Error *error) {
    CLEANUP(condition_clear) Condition condition = {};
    if (conditions->count == CONDITIONS_MAX)
        return error_set(error, EINVAL, "a job can have at most %d conditions", CONDITIONS_MAX);
    if (condition_parse(text, clock_usec(CLOCK_REALTIME), &condition, error) < 0)
        return -EINVAL;
    strv_push(conditions, text);
    return 0;
}

void spec_pin_times(Spec *spec, usec_t now) {
    for (size_t i = 0; i < spec->when.count; i++) {
        CLEANUP(freep) char *given = spec->when.items[i];
        spec->when.items[i] = condition_pinned(given, now);
    }
}

void spec_pin_user(Spec *spec) {
    output_path_pin_user(&spec->output);
    output_path_pin_user(&spec->error);
}

static size_t length_max(const Field *field) {
    return (size_t)field->max ?: field->option.type == SPEC_TYPE_LABEL ? SPEC_LABEL_MAX : PATH_MAX - 1;
}

int spec_field_set(const Field *field, Value value, const char *text, Error *error) {
    int choice;
    switch (field->option.type) {
    case SPEC_TYPE_ARGV:
    case SPEC_TYPE_ENV:
        if (field->option.type == SPEC_TYPE_ENV && variable_check(text, error) < 0)
            return -EINVAL;
        strv_push(value.strv, text);
        return 0;
    case SPEC_TYPE_RESOURCES:
        return resource_wants_add(value.strv, text, error);
    case SPEC_TYPE_ADDRESSES:
        return listen_address_add(value.strv, text, error);
    case SPEC_TYPE_CONDITIONS:
        return add_condition(value.strv, text, error);
    case SPEC_TYPE_LABEL:
    case SPEC_TYPE_PATH:
    case SPEC_TYPE_SCRIPT:
        if (length_check(text, length_max(field), error) < 0 ||
            (field->check && field->check(text, error) < 0))
            return -EINVAL;
        free(*value.text);
        *value.text = string_copy(text);
        return 0;
    case SPEC_TYPE_INTEGER:
        return parse_integer(text, field->min, field->max, value.number, error);
    case SPEC_TYPE_SIZE:
        return parse_size(text, value.number, error);
    case SPEC_TYPE_DURATION:
        if (parse_duration(text, value.number, error) < 0)
            return -EINVAL;
        return *value.number < field->min
                   ? error_set(error, EINVAL, "must be at least %s", format_duration(field->min).text)
                   : 0;
    case SPEC_TYPE_MOMENT:
        return parse_start_time(text, clock_usec(CLOCK_REALTIME), value.number, error);
    case SPEC_TYPE_IDS:
        return earlier_add(value.earlier, text, false, error);
    case SPEC_TYPE_FLAG:
        return parse_boolean(text, value.flag, error);
    case SPEC_TYPE_PREEMPT:
        if (parse_choice(text, preempt_names, &choice, error) < 0)
            return -EINVAL;
        *value.preempt = (Preempt)choice;
        return 0;
    case SPEC_TYPE_CLASS:
        if (parse_choice(text, class_names, &choice, error) < 0)
            return -EINVAL;
        *value.class = (JobClass)choice;
        return 0;
    }
    return -EINVAL;
}

int spec_set_option(Spec *spec, const char *option, const char *text, Error *error) {
    const Field *field = spec_field_find(option);
    if (!field || field->option.type == SPEC_TYPE_ARGV)
        return error_set(error, EINVAL, "unknown option --%s", format_excerpt(option).text);
    if (!text && field->option.value)
        return error_set(error, EINVAL, "--%s needs a value", option);
    int r = spec_field_set(field, field_value(field, spec), text ?: "yes", error);
    spec->has_cpus |= r >= 0 && field->offset == AT(cpus);
    return r < 0 ? error_prefix(error, r, "--%s", option) : 0;
}

static bool field_is_given(const Field *field, const Spec *spec) {
    Value value = field_value(field, spec), initial = field_value(field, &SPEC_INIT);
    if (holds_strv(field))
        return value.strv->count > 0;
    if (holds_text(field))
        return *value.text;
    if (field->option.type == SPEC_TYPE_IDS)
        return earlier_count(value.earlier) > 0;
    if (field->option.type == SPEC_TYPE_FLAG)
        return *value.flag;
    if (field->option.type == SPEC_TYPE_PREEMPT)
        return *value.preempt != *initial.preempt;
    if (field->option.type == SPEC_TYPE_CLASS)
        return *value.class != *initial.class;
    return *value.number != *initial.number;
}

bool spec_has_dependencies(const Spec *spec) {
    for (Dependency kind = 0; kind < DEPENDENCY_COUNT; kind++)
        if (earlier_count(&spec->after[kind]) > 0)
            return true;
    return earlier_count(&spec->after_each) > 0;
}

int spec_check(const Spec *spec, Error *error) {
    if (spec->argv.count == 0)
        return error_set(error, EINVAL, "a job needs argv, such as {\"argv\": [\"gzip\", \"a\"]}");
    if (spec->argv.items[0][0] == '\0')
        return error_set(error, EINVAL, "the program's name is empty");
    if (spec->begin_at > 0 && spec->delay_usec > 0)
        return error_set(error, EINVAL, "give --begin or --delay, not both");
    if (spec->host && spec->local)
        return error_set(error, EINVAL, "give --host or --local, not both");
    SpecUse foreign = spec->service ? SPEC_USE_JOB : SPEC_USE_SERVICE;
    for (const Field *field = spec_fields; field < spec_fields_end; field++)
        if (field->option.use == foreign && field_is_given(field, spec))
            return error_set(error, EINVAL, "--%s %s", field->option.name,
                             spec->service ? SPEC_NOT_FOR_SERVICE : SPEC_ONLY_FOR_SERVICE);
    return 0;
}
