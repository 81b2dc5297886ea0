#include "format/setting.h"

#include "base/memory.h"
#include "format/units.h"

static int check_range(const Setting *setting, int64_t value, ShortText (*format)(int64_t), Error *error) {
    if (value < setting->min)
        return error_set(error, EINVAL, "must be at least %s", format(setting->min).text);
    if (value > setting->max)
        return error_set(error, EINVAL, "must be at most %s", format(setting->max).text);
    return 0;
}

static int parse_value(const Setting *setting, const char *text, void *field, Error *error) {
    int r;
    switch (setting->type) {
    case SETTING_INTEGER:
        return parse_integer(text, setting->min, setting->max, field, error);
    case SETTING_NUMBER:
        return parse_number(text, (double)setting->min, (double)setting->max, field, error);
    case SETTING_SIZE:
        r = parse_size(text, field, error);
        return r < 0 ? r : check_range(setting, *(int64_t *)field, format_size, error);
    case SETTING_DURATION:
        r = parse_duration(text, field, error);
        return r < 0 ? r : check_range(setting, *(usec_t *)field, format_duration, error);
    case SETTING_BOOLEAN:
        return parse_boolean(text, field, error);
    case SETTING_TEXT:
        if (!*text)
            return error_set(error, EINVAL, "needs a value");
        free(*(char **)field);
        *(char **)field = string_copy(text);
        return 0;
    case SETTING_OTHER:
        break;
    }
    return setting->parse(text, field, error);
}

int setting_apply(const Setting table[], void *target, const char *key, const char *value, Error *error) {
    char known[sizeof(error->message)] = "";
    for (const Setting *setting = table; setting->key; setting++) {
        if (streq(setting->key, key)) {
            int r = parse_value(setting, value, (char *)target + setting->offset, error);
            return r < 0 ? error_prefix(error, r, "%s", key) : 0;
        }
        size_t used = strlen(known);
        snprintf(known + used, sizeof(known) - used, "%s%s", used > 0 ? ", " : "", setting->key);
    }
    return error_set(error, EINVAL, "unknown key \"%s\"; this section has %s", key, known);
}
