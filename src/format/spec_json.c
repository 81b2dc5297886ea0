/* A Spec as a batch line, and in a job's record. */
#include <ctype.h>

#include "format/spec_field.h"
#include "format/units.h"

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
    bool is_seconds = field->offset == offsetof(Spec, retry_delay) && json_is_real(scalar);
    if (holds_text(field) && !json_is_string(scalar) && !json_is_integer(scalar) && !is_seconds)
        return error_set(error, EINVAL, "expected text in quotes");
    if (field->option.type == SPEC_TYPE_IDS && json_is_string(scalar))
        return earlier_add(value.earlier, json_string_value(scalar), true, error);
    CLEANUP(freep) char *text = scalar_text(scalar);
    return text ? spec_field_set(field, value, text, error)
                : error_set(error, EINVAL, "expected a single value");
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
        if (spec_field_set(field, value, pair, error) < 0)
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
        spec_field_clear(field, value);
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
        spec_field_clear(field, value);
    for (size_t i = 0; i < items.count; i++)
        if (spec_field_set(field, value, items.items[i], error) < 0)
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

    const Field *field = spec_field_find(name);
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

int spec_read(Spec *spec, const json_t *object, Error *error) {
    json_auto_t *canonical = must(json_object());
    const char *key;
    json_t *value;
    json_object_foreach ((json_t *)object, key, value)
        if (put_canonical(canonical, key, value, error) < 0)
            return -EINVAL;
    for (const Field *field = spec_fields; field < spec_fields_end; field++)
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
    for (const Field *field = spec_fields; field < spec_fields_end; field++)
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
    for (const Field *field = spec_fields; field < spec_fields_end; field++)
        if (field->option.record_key)
            field_describe(field, field_value(field, spec), record);
}
