/* Small expressions that C lacks. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>
#include <sys/param.h> /* first, so that its MIN and MAX can be replaced */

/* These evaluate each argument once, unlike glibc's. The names are numbered so that they can nest. */
#undef MIN
#undef MAX
#define MIN(a, b) PICK(<, a, b, __COUNTER__)
#define MAX(a, b) PICK(>, a, b, __COUNTER__)
#define PICK(beats, a, b, number) PICK_NUMBERED(beats, a, b, number)
#define PICK_NUMBERED(beats, a, b, number)                                                                   \
    ({                                                                                                       \
        typeof((a) + (b)) first_##number = (a), second_##number = (b);                                       \
        first_##number beats second_##number ? first_##number : second_##number;                             \
    })

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#define CLAMP(value, low, high) MIN(MAX(value, low), high)
#define CONTAINER_OF(pointer, type, member) ((type *)((char *)(pointer)-offsetof(type, member)))
#define COMPARE(a, b)                                                                                        \
    ({                                                                                                       \
        __auto_type compared_a = (a);                                                                        \
        __auto_type compared_b = (b);                                                                        \
        (compared_a > compared_b) - (compared_a < compared_b);                                               \
    })
#define STRINGS(...) ((const char *const[]){__VA_ARGS__, NULL})
#define PRINTF_LIKE(format_index, first_index) __attribute__((format(printf, format_index, first_index)))

static inline bool streq(const char *a, const char *b) {
    return strcmp(a, b) == 0;
}
