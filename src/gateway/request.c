/* From a path, a query and a body to a method's request. The agent checks the keys and their values. */
#include "base/text.h"
#include "format/units.h"
#include "gateway/routes.h"

/* A subject may well be called 7. */
static bool is_text_key(const char *key) {
    static const char *const keys[] = {"subject",        "for",     "name",    "key", "search",
                                       "subject_search", "expires", "account", "host"};
    for (size_t i = 0; i < COUNT_OF(keys); i++)
        if (streq(key, keys[i]))
            return true;
    return false;
}

static void put_value(json_t *request, const char *key, const char *text) {
    CLEANUP(freep) char *source = string_format(streq(key, "ids") ? "[%s]" : "%s", text);
    json_auto_t *value = is_text_key(key) ? NULL : json_loads(source, JSON_DECODE_ANY, NULL);
    if (value)
        json_object_set(request, key, value);
    else
        json_put_bytes(request, key, text);
}

static enum MHD_Result put_parameter(void *request, enum MHD_ValueKind kind, const char *key,
                                     const char *value) {
    CLEANUP(freep) char *raw_key = string_copy(key), *text = string_copy(value ?: "true");
    MHD_http_unescape(raw_key);
    MHD_http_unescape(text);
    CLEANUP(freep) char *name = text_lossy(raw_key);
    if (*name)
        put_value(request, name, text);
    return MHD_YES;
}

static int put_name(Exchange *exchange, Error *error) {
    const char *start = strchr(exchange->route->path, '{') + 1;
    CLEANUP(freep) char *key = must(strndup(start, strcspn(start, "}")));
    CLEANUP(freep) char *sibling = string_format("%s" BASE64_SUFFIX, key);
    json_object_del(exchange->request, sibling);
    if (streq(key, "id") && parse_integer(exchange->name, 1, INT64_MAX, &(int64_t){0}, error) < 0)
        return error_set(error, EINVAL, "\"%s\" is not a job id", format_excerpt(exchange->name).text);
    put_value(exchange->request, key, exchange->name);
    return 0;
}

int request_read(Exchange *exchange, Error *error) {
    if (exchange->body_size == 0)
        exchange->request = json_object();
    else if (json_parse_object(exchange->body, exchange->body_size, &exchange->request, error) < 0)
        return error_prefix(error, -EINVAL, "the body");
    /* The request may wait for hours. */
    free(TAKE(exchange->body));
    MHD_get_connection_values(exchange->connection, MHD_GET_ARGUMENT_KIND, put_parameter, exchange->request);
    return exchange->name ? put_name(exchange, error) : 0;
}
