#include "format/start_options.h"

#include <inttypes.h>

#include "format/template.h"
#include "format/units.h"

/* Each judges a spec by the text of a bound. With no spec, it judges only that. */
typedef int Check(const char *bound, const Spec *spec, Error *error);

static int check_account(const char *bound, const Spec *spec, Error *error) {
    return parameter_check_type(bound, spec ? spec->account : NULL, error);
}

static int check_priority(const char *bound, const Spec *spec, Error *error) {
    const char *dots = strstr(bound, "..");
    CLEANUP(freep) char *first = dots ? must(strndup(bound, (size_t)(dots - bound))) : NULL;
    int64_t min = 0, max = 0;
    if (!dots || parse_integer(first, -SPEC_PRIORITY_MAX, SPEC_PRIORITY_MAX, &min, error) < 0 ||
        parse_integer(dots + 2, min, SPEC_PRIORITY_MAX, &max, error) < 0)
        return error_set(error, EINVAL, "expected a range within -%d..%d, such as -10..10", SPEC_PRIORITY_MAX,
                         SPEC_PRIORITY_MAX);
    if (spec && (spec->priority < min || spec->priority > max))
        return error_set(error, EINVAL, "the template allows %" PRId64 " to %" PRId64, min, max);
    return 0;
}

static int check_delay(const char *bound, const Spec *spec, Error *error) {
    usec_t longest_usec = 0;
    if (parse_duration(bound, &longest_usec, error) < 0)
        return -EINVAL;
    if (spec && spec->delay_usec > longest_usec)
        return error_set(error, EINVAL, "the template allows up to %s", format_duration(longest_usec).text);
    return 0;
}

static const struct StartOption {
    const char *key, *option, *allowance;
    Check *check; /* NULL for a dependency */
} options[] = {
    {"account", "account", "account", check_account},
    {"priority", "priority", "priority", check_priority},
    {"delay", "delay", "delay", check_delay},
    {"after", "after", "after"},
    {"after_any", "after-any", "after"},
    {"after_failure", "after-failure", "after"},
    {"after_start", "after-start", "after"},
};

static int check_allowance(const char *name, const json_t *bound, Error *error) {
    for (const struct StartOption *option = options; option < options + COUNT_OF(options); option++) {
        if (!streq(option->allowance, name))
            continue;
        if (json_is_true(bound))
            return 0;
        if (!option->check || !json_is_string(bound))
            return error_set(error, EINVAL, option->check ? "expected true, or text" : "it takes no bound");
        return option->check(json_string_value(bound), NULL, error);
    }
    return error_set(error, EINVAL, "expected account, priority, delay or after");
}

int allowances_check(const json_t *allowed, Error *error) {
    if (allowed && !json_is_object(allowed))
        return error_set(error, EINVAL, "\"allow\" must be an object, such as {\"delay\": \"1h\"}");
    const char *name;
    json_t *bound;
    json_object_foreach ((json_t *)allowed, name, bound)
        if (check_allowance(name, bound, error) < 0)
            return error_prefix(error, -EINVAL, "--allow %s", format_excerpt(name).text);
    return 0;
}

static json_t *given_value(const json_t *request, const char *key, const char *suffix) {
    CLEANUP(freep) char *whole = string_format("%s%s", key, suffix);
    json_t *value = json_object_get(request, whole);
    return json_is_null(value) || (json_is_array(value) && json_array_size(value) == 0) ? NULL : value;
}

int start_options_read(Spec *spec, const json_t *request, Error *error) {
    json_auto_t *line = must(json_object());
    for (const struct StartOption *option = options; option < options + COUNT_OF(options); option++)
        for (const char *const *suffix = STRINGS("", BASE64_SUFFIX); *suffix; suffix++) {
            json_t *value = given_value(request, option->key, *suffix);
            CLEANUP(freep) char *key = string_format("%s%s", option->option, *suffix);
            if (value)
                json_object_set(line, key, value);
        }
    return json_object_size(line) > 0 ? spec_read(spec, line, error) : 0;
}

/* A range or a task's name would be looked up among all of the owner's jobs. */
static int confine_dependencies(const Spec *spec, Error *error) {
    for (Dependency kind = 0; kind < DEPENDENCY_COUNT; kind++)
        if (spec->after[kind].names.count > 0 || spec->after[kind].ids.count > START_EARLIER_MAX)
            return error_set(error, EINVAL,
                             "%s: a token names up to %d jobs, as a list of ids such as [4, 7]",
                             dependency_options[kind], START_EARLIER_MAX);
    return 0;
}

int start_options_confine(const Spec *spec, const json_t *request, const json_t *allowed, Error *error) {
    for (const struct StartOption *option = options; option < options + COUNT_OF(options); option++) {
        if (!given_value(request, option->key, "") && !given_value(request, option->key, BASE64_SUFFIX))
            continue;
        const json_t *bound = json_object_get(allowed, option->allowance);
        if (!bound)
            return error_set(error, EPERM,
                             "a token cannot set \"%s\" for this template; its owner allows that with `nigh "
                             "template add --allow %s`",
                             option->key, option->allowance);
        if (option->check && json_is_string(bound) &&
            option->check(json_string_value(bound), spec, error) < 0)
            return error_prefix(error, -EPERM, "%s", option->key);
    }
    return confine_dependencies(spec, error);
}
