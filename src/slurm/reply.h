/* Reading the agent's objects. What is absent or null is NULL, 0 or false. */
#pragma once

#include <time.h>

#include "format/json.h"

static inline const char *text_at(const json_t *object, const char *key) {
    return json_string_value(json_object_get(object, key));
}

static inline int64_t number_at(const json_t *object, const char *key) {
    const json_t *value = json_object_get(object, key);
    return json_is_integer(value) ? json_integer_value(value) : (int64_t)json_number_value(value);
}

static inline bool flag_at(const json_t *object, const char *key) {
    return json_is_true(json_object_get(object, key));
}

static inline time_t moment_at(const json_t *object, const char *key) {
    struct tm parts = {};
    return strptime(text_at(object, key) ?: "", "%Y-%m-%dT%T", &parts) ? timegm(&parts) : 0;
}
