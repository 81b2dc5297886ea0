#include "format/spec.h"

#include <ctype.h>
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
#include "format/start_time.h"
#include "format/template.h"
#include "format/units.h"

typedef struct Field {
    SpecOption option;
    size_t offset;
    int64_t min, max;                             /* of an integer; a duration has only the first */
    int (*check)(const char *text, Error *error); /* of a label; may be NULL */
} Field;

/* A member of a Spec, as its field's type says. */
typedef union Value {
    Strv *strv;
    char **text;
    int64_t *number;
    Earlier *earlier;
    bool *flag;
    Preempt *preempt;
    JobClass *class;
} Value;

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

/* The first is no option. */
static const Field fields[] = {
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

#define FIELDS_END (fields + COUNT_OF(fields))

static Value field_value(const Field *field, const Spec *spec) {
    return (Value){.strv = (void *)((char *)spec + field->offset)};
}

static const Field *field_find(const char *name) {
    for (const Field *field = fields; field < FIELDS_END; field++)
        if (streq(field->option.name, name))
            return field;
    return NULL;
}

const SpecOption *spec_option(size_t index) {
    return index + 1 < COUNT_OF(fields) ? &fields[index + 1].option : NULL;
}

bool spec_has_option(const char *name) {
    const Field *field = field_find(name);
    return field && field != fields;
}

static bool holds_strv(const Field *field) {
    return field->option.type <= SPEC_TYPE_CONDITIONS;
}

static bool holds_text(const Field *field) {
    return field->option.type == SPEC_TYPE_LABEL || field->option.type == SPEC_TYPE_PATH ||
           field->option.type == SPEC_TYPE_SCRIPT;
}

static void field_clear(const Field *field, Value value) {
    if (holds_strv(field))
        strv_clear(value.strv);
    if (holds_text(field))
        free(TAKE(*value.text));
    if (field->option.type == SPEC_TYPE_IDS)
        earlier_clear(value.earlier);
}

void spec_clear(Spec *spec) {
    for (const Field *field = fields; field < FIELDS_END; field++)
        field_clear(field, field_value(field, spec));
    *spec = SPEC_INIT;
}

Spec spec_copy(const Spec *spec) {
    Spec copy = *spec;
    for (const Field *field = fields; field < FIELDS_END; field++) {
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

/* A list gains an item, and any other value is replaced. */
static int field_set(const Field *field, Value value, const char *text, Error *error) {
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
    const Field *field = field_find(option);
    if (!field || field->option.type == SPEC_TYPE_ARGV)
        return error_set(error, EINVAL, "unknown option --%s", format_excerpt(option).text);
    if (!text && field->option.value)
        return error_set(error, EINVAL, "--%s needs a value", option);
    int r = field_set(field, field_value(field, spec), text ?: "yes", error);
    spec->has_cpus |= r >= 0 && field->offset == AT(cpus);
    return r < 0 ? error_prefix(error, r, "--%s", option) : 0;
}

/* As it would be typed after an option; NULL for a list, an object or null. */
static char *scalar_text(const json_t *scalar) {
    if (json_is_string(scalar))
        return string_copy(json_string_value(scalar));
    if (json_is_array(scalar) || json_is_object(scalar) || json_is_null(scalar))
        return NULL;
    if (!json_is_real(scalar))
        return json_print(scalar);
    /* Some writers give every number as 2.0 or 1e-05. */
    char *text = string_format("%.6f", json_real_value(scalar));
    char *end = text + strlen(text);
    while (end[-1] == '0')
        end--;
    end[end[-1] == '.' ? -1 : 0] = '\0';
    return text;
}

static int field_set_scalar(const Field *field, Value value, const json_t *scalar, Error *error) {
    /* A fraction's spelling is lost by now, so it cannot serve as a name. */
    bool is_seconds = field->check == retry_delay_check && json_is_real(scalar);
    if (holds_text(field) && !json_is_string(scalar) && !json_is_integer(scalar) && !is_seconds)
        return error_set(error, EINVAL, "expected text in quotes");
    if (field->option.type == SPEC_TYPE_IDS && json_is_string(scalar))
        return earlier_add(value.earlier, json_string_value(scalar), true, error);
    CLEANUP(freep) char *text = scalar_text(scalar);
    return text ? field_set(field, value, text, error) : error_set(error, EINVAL, "expected a single value");
}

/* {"KEY": VALUE} stands for KEY=VALUE. */
static int read_pairs(const Field *field, Value value, json_t *object, Error *error) {
    const char *name;
    json_t *item;
    json_object_foreach (object, name, item) {
        if (json_is_null(item))
            continue;
        if (*name == '\0' || strchr(name, '='))
            return error_set(error, EINVAL, "\"%s\" cannot be a name", format_excerpt(name).text);
        CLEANUP(freep) char *text = json_is_real(item) ? NULL : scalar_text(item);
        if (!text)
            return error_set(error, EINVAL, "the value of %s must be text in quotes",
                             format_excerpt(name).text);
        CLEANUP(freep) char *pair = string_format("%s=%s", name, text);
        if (field_set(field, value, pair, error) < 0)
            return -EINVAL;
    }
    return 0;
}

static int read_plain(const Field *field, Value value, json_t *given, Error *error) {
    if ((field->option.type == SPEC_TYPE_ENV || field->option.type == SPEC_TYPE_RESOURCES) &&
        json_is_object(given))
        return read_pairs(field, value, given, error);
    if (field->option.type == SPEC_TYPE_ARGV)
        return error_set(
            error, EINVAL,
            "expected a list such as [\"gzip\", \"a\"], or [\"sh\", \"-c\", \"...\"] for a shell");
    if (field->option.type == SPEC_TYPE_IDS)
        field_clear(field, value);
    if (field->option.type != SPEC_TYPE_IDS || !json_is_array(given))
        return field_set_scalar(field, value, given, error);
    int r = 0;
    for (size_t i = 0; r >= 0 && i < json_array_size(given); i++)
        r = field_set_scalar(field, value, json_array_get(given, i), error);
    return r;
}

/* What may have a base64 sibling: text, or a list of it. */
static int read_bytes(const Field *field, Value value, const json_t *object, Error *error) {
    CLEANUP(strv_clear) Strv items = {};
    char *text = NULL;
    int r = holds_strv(field) ? json_get_strv(object, field->option.name, &items, error)
                              : json_get_bytes(object, field->option.name, &text, error);
    if (r <= 0)
        return r;
    if (text)
        strv_push_owned(&items, text);
    if (field->option.type == SPEC_TYPE_ARGV)
        field_clear(field, value);
    for (size_t i = 0; i < items.count; i++)
        if (field_set(field, value, items.items[i], error) < 0)
            return error_prefix(error, -EINVAL, "%s", field->option.name);
    return 1;
}

static int field_read(const Field *field, Value value, const json_t *object, Error *error) {
    json_t *given = json_object_get(object, field->option.name);
    bool absent = !given || json_is_null(given);
    if ((holds_strv(field) && (absent || json_is_array(given))) ||
        (holds_text(field) && (absent || json_is_string(given))))
        return read_bytes(field, value, object, error);
    if (!absent && read_plain(field, value, given, error) < 0)
        return error_prefix(error, -EINVAL, "%s", field->option.name);
    return 0;
}

/* Files a value under its key's one true spelling: After_Any under after-any. */
static int put_canonical(json_t *canonical, const char *key, json_t *value, Error *error) {
    char name[32];
    size_t length = strnlen(key, sizeof(name) - 1), suffix = strlen(BASE64_SUFFIX);
    bool encoded = length > suffix && strcasecmp(key + length - suffix + 1, &BASE64_SUFFIX[1]) == 0 &&
                   strchr("-_", key[length - suffix]);
    length -= encoded ? suffix : 0;
    for (size_t i = 0; i < length; i++)
        name[i] = (char)(key[i] == '_' ? '-' : tolower((unsigned char)key[i]));
    name[length] = '\0';

    const Field *field = field_find(name);
    if (!field || (encoded && !holds_strv(field) && !holds_text(field)))
        return error_set(error, EINVAL,
                         "unknown key \"%s\"; the keys are argv and the long options of submit",
                         format_excerpt(key).text);
    if (encoded)
        memcpy(name + length, BASE64_SUFFIX, sizeof(BASE64_SUFFIX));
    if (json_object_get(canonical, name))
        return error_set(error, EINVAL, "%s is given twice", name);
    json_object_set(canonical, name, value);
    return 0;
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
    SpecUse foreign = spec->service ? SPEC_USE_JOB : SPEC_USE_SERVICE;
    for (const Field *field = fields; field < FIELDS_END; field++)
        if (field->option.use == foreign && field_is_given(field, spec))
            return error_set(error, EINVAL, "--%s %s", field->option.name,
                             spec->service ? SPEC_NOT_FOR_SERVICE : SPEC_ONLY_FOR_SERVICE);
    return 0;
}

int spec_read(Spec *spec, const json_t *object, Error *error) {
    json_auto_t *canonical = must(json_object());
    const char *key;
    json_t *value;
    json_object_foreach ((json_t *)object, key, value)
        if (put_canonical(canonical, key, value, error) < 0)
            return -EINVAL;
    for (const Field *field = fields; field < FIELDS_END; field++)
        if (field_read(field, field_value(field, spec), canonical, error) < 0)
            return -EINVAL;
    const json_t *cpus = json_object_get(canonical, "cpus");
    spec->has_cpus |= cpus && !json_is_null(cpus);
    return spec_check(spec, error);
}

int spec_parse(Spec *spec, const char *text, size_t size, Error *error) {
    if (size > SPEC_LINE_MAX)
        return error_set(error, E2BIG, "a job cannot be larger than %s", format_size(SPEC_LINE_MAX).text);
    json_auto_t *object = NULL;
    int r = json_parse_object(text, size, &object, error);
    return r < 0 ? r : spec_read(spec, object, error);
}

static void field_write(const Field *field, Value value, Value initial, json_t *object) {
    const char *key = field->option.name;
    switch (field->option.type) {
    case SPEC_TYPE_ARGV:
    case SPEC_TYPE_ENV:
    case SPEC_TYPE_RESOURCES:
    case SPEC_TYPE_ADDRESSES:
    case SPEC_TYPE_CONDITIONS:
        if (value.strv->count > 0)
            json_put_strv(object, key, value.strv);
        break;
    case SPEC_TYPE_LABEL:
    case SPEC_TYPE_PATH:
    case SPEC_TYPE_SCRIPT:
        if (*value.text)
            json_put_bytes(object, key, *value.text);
        break;
    case SPEC_TYPE_INTEGER:
    case SPEC_TYPE_SIZE:
        if (*value.number != *initial.number)
            json_object_set_new(object, key, json_integer(*value.number));
        break;
    case SPEC_TYPE_DURATION:
        if (*value.number != *initial.number)
            json_object_set_new(object, key, json_real(usec_to_seconds(*value.number)));
        break;
    case SPEC_TYPE_MOMENT:
        if (*value.number != *initial.number)
            json_object_set_new(object, key, json_string(format_timestamp(*value.number).text));
        break;
    case SPEC_TYPE_IDS:
        if (earlier_count(value.earlier) > 0)
            json_object_set_new(object, key, earlier_to_json(value.earlier));
        break;
    case SPEC_TYPE_FLAG:
        if (*value.flag)
            json_object_set_new(object, key, json_true());
        break;
    case SPEC_TYPE_PREEMPT:
        if (*value.preempt != *initial.preempt)
            json_object_set_new(object, key, json_string(preempt_names[*value.preempt]));
        break;
    case SPEC_TYPE_CLASS:
        if (*value.class != *initial.class)
            json_object_set_new(object, key, json_string(class_names[*value.class]));
        break;
    }
}

json_t *spec_to_json(const Spec *spec) {
    const Spec initial = SPEC_INIT;
    json_t *object = must(json_object());
    for (const Field *field = fields; field < FIELDS_END; field++)
        field_write(field, field_value(field, spec), field_value(field, &initial), object);
    if (spec->has_cpus)
        json_object_set_new(object, "cpus", json_integer(spec->cpus));
    return object;
}

static json_t *number_to_json(SpecType type, int64_t number) {
    if (type != SPEC_TYPE_INTEGER && number == 0)
        return json_null();
    if (type == SPEC_TYPE_MOMENT)
        return json_string(format_timestamp(number).text);
    return type == SPEC_TYPE_DURATION ? json_real(usec_to_seconds(number)) : json_integer(number);
}

static void field_describe(const Field *field, Value value, json_t *record) {
    const char *key = field->option.record_key;
    SpecType type = field->option.type;
    if (holds_strv(field))
        json_put_strv(record, key, value.strv);
    else if (holds_text(field))
        json_put_bytes(record, key, *value.text);
    else if (type == SPEC_TYPE_IDS)
        json_object_set_new_nocheck(record, key, earlier_to_json(value.earlier));
    else if (type == SPEC_TYPE_FLAG)
        json_object_set_new_nocheck(record, key, json_boolean(*value.flag));
    else if (type == SPEC_TYPE_PREEMPT)
        json_put_bytes(record, key, preempt_names[*value.preempt]);
    else if (type == SPEC_TYPE_CLASS)
        json_put_bytes(record, key, *value.class == CLASS_AUTO ? NULL : class_names[*value.class]);
    else
        json_object_set_new_nocheck(record, key, number_to_json(type, *value.number));
}

void spec_describe(const Spec *spec, json_t *record) {
    for (const Field *field = fields; field < FIELDS_END; field++)
        if (field->option.record_key)
            field_describe(field, field_value(field, spec), record);
}
