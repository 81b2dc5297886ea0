#include "format/json.h"

#include <inttypes.h>
#include <resolv.h>

#include "base/text.h"
#include "format/units.h"

/* Enough for any time to the microsecond, and few enough that 0.1 stays 0.1. */
#define REAL_DIGITS 15

typedef struct SiblingKey {
    char text[64];
} SiblingKey;

static SiblingKey sibling_key(const char *key) {
    SiblingKey sibling;
    snprintf(sibling.text, sizeof(sibling.text), "%s" BASE64_SUFFIX, key);
    return sibling;
}

int json_explain_syntax(const json_error_t *syntax, Error *error) {
    enum json_error_code code = json_error_code(syntax);
    if (code == json_error_null_character || code == json_error_null_byte_in_key)
        return error_set(error, EINVAL, "text cannot hold a NUL byte (column %d)", syntax->column);
    if (code == json_error_invalid_utf8)
        return error_set(error, EINVAL,
                         "not UTF-8 at column %d; save it as UTF-8, or give exact bytes under a key such as "
                         "argv" BASE64_SUFFIX,
                         syntax->column + 1);
    /* What a word processor or a web page puts in, and the eye does not catch. */
    static const char *const slips[][2] = {{"near '\u201c'", "a curly quote; use a straight one"},
                                           {"near '\u201d'", "a curly quote; use a straight one"},
                                           {"near '\u201e'", "a curly quote; use a straight one"},
                                           {"near '\u00a0'", "a no-break space; use a plain one"}};
    CLEANUP(freep) char *cause = text_printable(syntax->text);
    for (size_t i = 0; i < COUNT_OF(slips); i++)
        if (strstr(cause, slips[i][0]))
            return error_set(error, EINVAL, "bad JSON at column %d: %s", syntax->column, slips[i][1]);
    return error_set(error, EINVAL, "bad JSON at column %d: %s", syntax->column, cause);
}

int json_parse_object(const char *text, size_t size, json_t **ret, Error *error) {
    json_error_t syntax;
    json_auto_t *value = json_loadb(text, size, JSON_REJECT_DUPLICATES | JSON_DECODE_ANY, &syntax);
    if (!value)
        return json_explain_syntax(&syntax, error);
    if (!json_is_object(value))
        return error_set(error, EINVAL, "expected a JSON object, {...}%s",
                         json_is_array(value) ? ", not a list" : "");
    *ret = TAKE(value);
    return 0;
}

char *json_print(const json_t *value) {
    return must(json_dumps(value, JSON_COMPACT | JSON_ENSURE_ASCII | JSON_ENCODE_ANY |
                                      JSON_REAL_PRECISION(REAL_DIGITS)));
}

static json_t *shown_string(const char *data, size_t size, bool *lossy) {
    json_t *string = json_stringn(data, size);
    if (string)
        return string;
    *lossy = true;
    CLEANUP(freep) char *text = NEW_ARRAY(char, 3 * size + 1);
    char *end = text;
    for (const char *piece = data; piece <= data + size; piece += strlen(piece) + 1) {
        CLEANUP(freep) char *shown = text_lossy(piece);
        end = stpcpy(end, shown) + 1;
    }
    return must(json_stringn(text, (size_t)(end - 1 - text)));
}

static json_t *exact_string(const char *data, size_t size) {
    CLEANUP(freep) char *text = base64_encode(data, size);
    return must(json_string(text));
}

void json_put_data(json_t *object, const char *key, const char *data, size_t size) {
    bool lossy = false;
    json_object_set_new(object, key, shown_string(data, size, &lossy));
    if (lossy)
        json_object_set_new(object, sibling_key(key).text, exact_string(data, size));
}

void json_put_bytes(json_t *object, const char *key, const char *bytes) {
    if (bytes)
        json_put_data(object, key, bytes, strlen(bytes));
    else
        json_object_set_new(object, key, json_null());
}

void json_put_strv(json_t *object, const char *key, const Strv *strv) {
    bool lossy = false;
    json_t *shown = must(json_array());
    for (size_t i = 0; i < strv->count; i++)
        json_array_append_new(shown, shown_string(strv->items[i], strlen(strv->items[i]), &lossy));
    json_object_set_new(object, key, shown);
    if (!lossy)
        return;
    json_t *exact = must(json_array());
    for (size_t i = 0; i < strv->count; i++)
        json_array_append_new(exact, exact_string(strv->items[i], strlen(strv->items[i])));
    json_object_set_new(object, sibling_key(key).text, exact);
}

static const json_t *lookup(const json_t *object, const char *key) {
    const json_t *value = json_object_get(object, key);
    return json_is_null(value) ? NULL : value;
}

static int string_bytes(const json_t *string, const char *key, bool encoded, char **ret, Error *error) {
    if (!encoded) {
        *ret = string_copy(json_string_value(string));
        return 1;
    }
    CLEANUP(freep) char *bytes = NULL;
    size_t size;
    if (base64_decode(json_string_value(string), &bytes, &size) < 0)
        return error_set(error, EINVAL, "%s" BASE64_SUFFIX ": \"%s\" is not base64", key,
                         format_excerpt(json_string_value(string)).text);
    if (strlen(bytes) != size)
        return error_set(error, EINVAL, "%s" BASE64_SUFFIX ": text cannot hold a NUL byte", key);
    *ret = TAKE(bytes);
    return 1;
}

int json_get_bytes(const json_t *object, const char *key, char **ret, Error *error) {
    const json_t *exact = lookup(object, sibling_key(key).text), *value = exact ?: lookup(object, key);
    if (!value)
        return 0;
    if (!json_is_string(value))
        return error_set(error, EINVAL, "%s%s: expected text in quotes", key, exact ? BASE64_SUFFIX : "");
    return string_bytes(value, key, exact, ret, error);
}

int json_get_strv(const json_t *object, const char *key, Strv *ret, Error *error) {
    const json_t *exact = lookup(object, sibling_key(key).text), *list = exact ?: lookup(object, key);
    if (!list)
        return 0;
    const char *suffix = exact ? BASE64_SUFFIX : "";
    if (!json_is_array(list))
        return error_set(error, EINVAL, "%s%s: expected a list, [\"...\", \"...\"]", key, suffix);

    CLEANUP(strv_clear) Strv strv = {};
    for (size_t i = 0; i < json_array_size(list); i++) {
        const json_t *item = json_array_get(list, i);
        if (!json_is_string(item))
            return error_set(error, EINVAL, "%s%s: item %zu must be text in quotes", key, suffix, i + 1);
        char *bytes;
        int r = string_bytes(item, key, exact, &bytes, error);
        if (r < 0)
            return r;
        strv_push_owned(&strv, bytes);
    }
    *ret = strv;
    strv = (Strv){};
    return 1;
}

int json_get_integer(const json_t *object, const char *key, int64_t min, int64_t max, int64_t *ret,
                     Error *error) {
    const json_t *value = lookup(object, key);
    if (!value)
        return 0;
    int64_t integer = json_integer_value(value);
    if (!json_is_integer(value) || integer < min || integer > max)
        return error_set(error, EINVAL, "%s: expected a whole number from %" PRId64 " to %" PRId64, key, min,
                         max);
    *ret = integer;
    return 1;
}

int json_get_boolean(const json_t *object, const char *key, bool *ret, Error *error) {
    const json_t *value = lookup(object, key);
    if (!value)
        return 0;
    if (!json_is_boolean(value))
        return error_set(error, EINVAL, "%s: expected true or false", key);
    *ret = json_is_true(value);
    return 1;
}

static bool is_known(const char *key, const char *const known[]) {
    for (; *known; known++) {
        size_t length = strlen(*known);
        if (strncmp(key, *known, length) == 0 && (key[length] == '\0' || streq(key + length, BASE64_SUFFIX)))
            return true;
    }
    return false;
}

int json_check_keys(const json_t *object, const char *const known[], Error *error) {
    const char *key;
    json_t *value;
    json_object_foreach ((json_t *)object, key, value)
        if (!is_known(key, known))
            return error_set(error, EINVAL, "unknown key \"%s\"", format_excerpt(key).text);
    return 0;
}

char *base64_encode(const void *data, size_t size) {
    size_t capacity = (size + 2) / 3 * 4 + 1;
    char *text = NEW_ARRAY(char, capacity);
    b64_ntop(data, size, text, capacity);
    return text;
}

int base64_decode(const char *text, char **ret_data, size_t *ret_size) {
    size_t capacity = strlen(text) / 4 * 3 + 3;
    CLEANUP(freep) char *data = NEW_ARRAY(char, capacity + 1);
    int size = b64_pton(text, (unsigned char *)data, capacity);
    if (size < 0)
        return -EINVAL;
    *ret_data = TAKE(data);
    *ret_size = (size_t)size;
    return 0;
}
