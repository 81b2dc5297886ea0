/* Allocation and ownership. Running out of memory ends the program: every input has a size limit, and jobs
 * outlive the agent, so there is nothing better to do. */
#pragma once

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/macro.h"

/* Returns the result of an allocating call, or aborts if it is NULL. */
void *must(void *allocated) __attribute__((returns_nonnull));

#define NEW(type) ((type *)must(calloc(1, sizeof(type))))
#define NEW_ARRAY(type, count) ((type *)must(calloc((count) ?: 1, sizeof(type))))

/* NULL stays NULL. */
char *string_copy(const char *text);
char *string_format(const char *format, ...) PRINTF_LIKE(1, 2) __attribute__((returns_nonnull));

/* Makes room for one more element in an array that only this macro has grown, from NULL. */
#define GROW(array, count) ((array) = array_grow(array, count, sizeof(typeof(*(array))[1])))
void *array_grow(void *array, size_t count, size_t element_size) __attribute__((returns_nonnull));

#define CLEANUP(function) __attribute__((cleanup(function)))

/* Defines functionp(), for CLEANUP. */
#define DEFINE_CLEANUP(type, function)                                                                       \
    static inline void function##p(typeof(type) *pointer) {                                                  \
        if (*pointer)                                                                                        \
            function(*pointer);                                                                              \
    }

static inline void freep(void *pointer) {
    free(*(void **)pointer);
}

static inline void closep(int *fd) {
    if (*fd >= 0)
        close(*fd);
    *fd = -1;
}

DEFINE_CLEANUP(FILE *, fclose)

/* Hand-over: yields the value and leaves the variable empty. */
#define TAKE(pointer)                                                                                        \
    ({                                                                                                       \
        typeof(pointer) taken = (pointer);                                                                   \
        (pointer) = NULL;                                                                                    \
        taken;                                                                                               \
    })

static inline int take_fd(int *fd) {
    int taken = *fd;
    *fd = -1;
    return taken;
}
