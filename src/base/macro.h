/* Small expressions that C lacks. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>
#include <sys/param.h> /* MIN and MAX */

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#define CLAMP(value, low, high) MIN(MAX(value, low), high)
#define CONTAINER_OF(pointer, type, member) ((type *)((char *)(pointer)-offsetof(type, member)))
#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))
#define STRINGS(...) ((const char *const[]){__VA_ARGS__, NULL})
#define PRINTF_LIKE(format_index, first_index) __attribute__((format(printf, format_index, first_index)))

static inline bool streq(const char *a, const char *b) {
    return strcmp(a, b) == 0;
}
