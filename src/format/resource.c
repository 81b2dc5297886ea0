#include "format/resource.h"

#include <ctype.h>
#include <inttypes.h>

#include "base/memory.h"
#include "format/units.h"

int resource_name_parse(const char *text, size_t length, char ret[RESOURCE_NAME_MAX + 1], Error *error) {
    bool good = length > 0 && length <= RESOURCE_NAME_MAX && isalpha((unsigned char)*text);
    for (size_t i = 0; good && i < length; i++) {
        ret[i] = (char)(text[i] == '_' ? '-' : tolower((unsigned char)text[i]));
        good = isalnum((unsigned char)ret[i]) || ret[i] == '-';
    }
    if (!good)
        return error_set(error, EINVAL,
                         "a resource's name is a letter and up to %d more letters, digits and -, as in gpu",
                         RESOURCE_NAME_MAX - 1);
    ret[length] = '\0';
    return 0;
}

static ResourceWant resource_want_of(const char *entry) {
    ResourceWant want = {};
    size_t length = strcspn(entry, "=");
    memcpy(want.name, entry, length);
    want.count = (uint16_t)strtol(entry + length + 1, NULL, 10);
    return want;
}

ResourceWants resource_wants_read(const Strv *wants) {
    ResourceWants read = {wants->count};
    for (size_t i = 0; i < wants->count; i++)
        read.items[i] = resource_want_of(wants->items[i]);
    return read;
}

int resource_wants_add(Strv *wants, const char *text, Error *error) {
    char name[RESOURCE_NAME_MAX + 1];
    size_t length = strcspn(text, "=:");
    int64_t count = 1;
    if (resource_name_parse(text, length, name, error) < 0)
        return -EINVAL;
    if (text[length] && parse_integer(text + length + 1, 0, RESOURCE_COUNT_MAX, &count, error) < 0)
        return error_prefix(error, -EINVAL, "%s", name);

    Strv kept = {};
    for (size_t i = 0; i < wants->count; i++)
        if (!streq(resource_want_of(wants->items[i]).name, name))
            strv_push(&kept, wants->items[i]);
    if (count > 0)
        strv_push_owned(&kept, string_format("%s=%" PRId64, name, count));
    if (kept.count > RESOURCES_PER_JOB_MAX) {
        strv_clear(&kept);
        return error_set(error, EINVAL, "a job can take %d different resources at most",
                         RESOURCES_PER_JOB_MAX);
    }
    strv_clear(wants);
    *wants = kept;
    return 0;
}
