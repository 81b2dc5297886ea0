#include "format/origin.h"

#include "format/units.h"

#define UMASK_DEFAULT 022
#define UMASK_MAX 0777
#define MEMO_BYTES_MAX 65536

void origin_clear(Origin *origin) {
    strv_clear(&origin->environment);
    free(origin->directory);
    input_clear(&origin->input);
    *origin = (Origin){};
}

int variable_check(const char *variable, Error *error) {
    const char *equals = strchr(variable, '=');
    if (!equals || equals == variable)
        return error_set(error, EINVAL, "\"%s\" is not KEY=VALUE", format_excerpt(variable).text);
    return 0;
}

static int read_limits(const json_t *object, ProcessLimits *limits, Error *error) {
    const json_t *soft = json_object_get(object, "limits");
    int64_t nice = 0, io_priority = 0;
    if (json_get_integer(object, "nice", 0, PRIO_MAX - 1, &nice, error) < 0 ||
        json_get_integer(object, "io_priority", 0, UINT16_MAX, &io_priority, error) < 0)
        return -EINVAL;
    *limits = (ProcessLimits){.nice = (int)nice, .io_priority = (int)io_priority};
    if (!soft || json_is_null(soft))
        return 0;
    if (!json_is_object(soft))
        return error_set(error, EINVAL, "limits: expected an object");
    int r = json_check_keys(soft, process_limit_names, error);
    for (int resource = 0; r >= 0 && process_limit_names[resource]; resource++) {
        int64_t value = 0;
        r = json_get_integer(soft, process_limit_names[resource], 0, INT64_MAX, &value, error);
        if (json_object_get(soft, process_limit_names[resource]))
            process_limits_set(limits, resource, r > 0 ? (uint64_t)value : RLIM_INFINITY);
    }
    return r < 0 ? error_prefix(error, r, "limits") : 0;
}

static int read_input(const json_t *object, Input *input, Error *error) {
    const json_t *encoded = json_object_get(object, "input_base64");
    if (encoded && (!json_is_string(encoded) ||
                    base64_decode(json_string_value(encoded), &input->bytes, &input->size) < 0))
        return error_set(error, EINVAL, "input_base64: expected base64");
    if (input->size > INPUT_BYTES_MAX)
        return error_set(error, E2BIG, "input_base64: cannot be more than %s",
                         format_size(INPUT_BYTES_MAX).text);
    if (json_get_bytes(object, "input_path", &input->path, error) < 0 ||
        json_get_bytes(object, "input_stamp", &input->stamp, error) < 0)
        return -EINVAL;
    return 0;
}

static int origin_read(Origin *origin, const json_t *object, Error *error) {
    static const char *const keys[] = {"environment", "directory",   "umask",        "limits",
                                       "nice",        "io_priority", "input_base64", "input_path",
                                       "input_stamp", "needed",      "terminal",     NULL};
    int64_t mask = UMASK_DEFAULT;
    if (json_check_keys(object, keys, error) < 0 ||
        json_get_strv(object, "environment", &origin->environment, error) < 0 ||
        json_get_bytes(object, "directory", &origin->directory, error) < 0 ||
        json_get_integer(object, "umask", 0, UMASK_MAX, &mask, error) < 0 ||
        json_get_boolean(object, "needed", &origin->needed, error) < 0 ||
        json_get_boolean(object, "terminal", &origin->terminal, error) < 0 ||
        read_limits(object, &origin->limits, error) < 0 || read_input(object, &origin->input, error) < 0)
        return -EINVAL;
    origin->umask = (mode_t)mask;

    for (size_t i = 0; i < origin->environment.count; i++)
        if (variable_check(origin->environment.items[i], error) < 0)
            return error_prefix(error, -EINVAL, "environment");
    if (!origin->directory)
        origin->directory = string_copy("/");
    if (origin->directory[0] != '/')
        return error_set(error, EINVAL, "directory: \"%s\" is not an absolute path",
                         format_excerpt(origin->directory).text);
    return 0;
}

int origin_parse(const char *text, Origin *ret, Error *error) {
    json_auto_t *object = NULL;
    int r = json_parse_object(text, strlen(text), &object, error);
    if (r < 0)
        return r;
    Origin origin = {};
    r = origin_read(&origin, object, error);
    if (r < 0) {
        origin_clear(&origin);
        return r;
    }
    *ret = origin;
    return 0;
}

void origin_memo_clear(OriginMemo *memo) {
    free(TAKE(memo->text));
    origin_clear(&memo->origin);
}

int origin_recall(OriginMemo *memo, const char *text, Origin *ret, Error *error) {
    if (strlen(text) > MEMO_BYTES_MAX)
        return origin_parse(text, ret, error);
    if (!memo->text || !streq(memo->text, text)) {
        origin_memo_clear(memo);
        int r = origin_parse(text, &memo->origin, error);
        if (r < 0)
            return r;
        memo->text = string_copy(text);
    }
    *ret = (Origin){.directory = string_copy(memo->origin.directory),
                    .umask = memo->origin.umask,
                    .limits = memo->origin.limits,
                    .needed = memo->origin.needed,
                    .terminal = memo->origin.terminal,
                    .input = input_copy(&memo->origin.input)};
    for (size_t i = 0; i < memo->origin.environment.count; i++)
        strv_push(&ret->environment, memo->origin.environment.items[i]);
    return 0;
}

static void put_limits(json_t *object, const ProcessLimits *limits) {
    json_auto_t *soft = must(json_object());
    for (int resource = 0; process_limit_names[resource]; resource++) {
        uint64_t value = limits->soft[resource];
        if (limits->given & 1U << resource)
            json_object_set_new(soft, process_limit_names[resource],
                                value > INT64_MAX ? json_null() : json_integer((json_int_t)value));
    }
    if (limits->given)
        json_object_set(object, "limits", soft);
    if (limits->nice)
        json_object_set_new(object, "nice", json_integer(limits->nice));
    if (limits->io_priority)
        json_object_set_new(object, "io_priority", json_integer(limits->io_priority));
}

static void put_input(json_t *object, const Input *input) {
    CLEANUP(freep) char *encoded = input->bytes ? base64_encode(input->bytes, input->size) : NULL;
    if (encoded)
        json_object_set_new(object, "input_base64", json_string_nocheck(encoded));
    if (input->path) {
        json_put_bytes(object, "input_path", input->path);
        json_put_bytes(object, "input_stamp", input->stamp);
    }
}

json_t *origin_to_json(const Origin *origin) {
    json_t *object = must(json_object());
    json_put_strv(object, "environment", &origin->environment);
    json_put_bytes(object, "directory", origin->directory);
    json_object_set_new(object, "umask", json_integer(origin->umask));
    put_limits(object, &origin->limits);
    put_input(object, &origin->input);
    if (origin->needed)
        json_object_set_new(object, "needed", json_true());
    if (origin->terminal)
        json_object_set_new(object, "terminal", json_true());
    return object;
}
