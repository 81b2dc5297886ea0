#include "format/origin.h"

#include "format/units.h"

#define UMASK_DEFAULT 022
#define UMASK_MAX 0777
#define MEMO_BYTES_MAX 65536

void origin_clear(Origin *origin) {
    strv_clear(&origin->environment);
    free(origin->directory);
    *origin = (Origin){};
}

int variable_check(const char *variable, Error *error) {
    const char *equals = strchr(variable, '=');
    if (!equals || equals == variable)
        return error_set(error, EINVAL, "\"%s\" is not KEY=VALUE", format_excerpt(variable).text);
    return 0;
}

static int origin_read(Origin *origin, const json_t *object, Error *error) {
    static const char *const keys[] = {"environment", "directory", "umask", NULL};
    int64_t mask = UMASK_DEFAULT;
    if (json_check_keys(object, keys, error) < 0 ||
        json_get_strv(object, "environment", &origin->environment, error) < 0 ||
        json_get_bytes(object, "directory", &origin->directory, error) < 0 ||
        json_get_integer(object, "umask", 0, UMASK_MAX, &mask, error) < 0)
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
    *ret = (Origin){.directory = string_copy(memo->origin.directory), .umask = memo->origin.umask};
    for (size_t i = 0; i < memo->origin.environment.count; i++)
        strv_push(&ret->environment, memo->origin.environment.items[i]);
    return 0;
}

json_t *origin_to_json(const Origin *origin) {
    json_t *object = must(json_object());
    json_put_strv(object, "environment", &origin->environment);
    json_put_bytes(object, "directory", origin->directory);
    json_object_set_new(object, "umask", json_integer(origin->umask));
    return object;
}
