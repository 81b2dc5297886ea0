/* Jansson, with nigh's rule for bytes: what is not UTF-8 shows as U+FFFD under its key, and the sibling
 * KEY_base64 then has the exact value. Readers prefer the sibling. */
#pragma once

#include <jansson.h>

#include "base/error.h"
#include "base/memory.h"
#include "base/strv.h"

#define BASE64_SUFFIX "_base64"

/* Says what Jansson found, and in which column. Returns -EINVAL. */
int json_explain_syntax(const json_error_t *syntax, Error *error);

/* Parses one object. Duplicate keys are refused. */
int json_parse_object(const char *text, size_t size, json_t **ret, Error *error);
/* One line of ASCII, since D-Bus refuses some valid UTF-8. The caller frees it. */
char *json_print(const json_t *value);

/* NULL becomes null. */
void json_put_bytes(json_t *object, const char *key, const char *bytes);
/* The same for data that may hold NUL bytes, and is followed by one. */
void json_put_data(json_t *object, const char *key, const char *data, size_t size);
void json_put_strv(json_t *object, const char *key, const Strv *strv);

/* Each returns 1 if the key is there and not null, and otherwise 0, leaving the output alone. */
int json_get_bytes(const json_t *object, const char *key, char **ret, Error *error);
int json_get_strv(const json_t *object, const char *key, Strv *ret, Error *error);
int json_get_integer(const json_t *object, const char *key, int64_t min, int64_t max, int64_t *ret,
                     Error *error);
int json_get_boolean(const json_t *object, const char *key, bool *ret, Error *error);

/* Refuses a key that is neither in the NULL-ended list nor the _base64 sibling of one that is. */
int json_check_keys(const json_t *object, const char *const known[], Error *error);

/* The caller frees the results. Decoded data is followed by a NUL that the size does not count. */
char *base64_encode(const void *data, size_t size);
int base64_decode(const char *text, char **ret_data, size_t *ret_size);
