#include "base/memory.h"

#include <stdarg.h>

void *must(void *allocated) {
    if (!allocated) {
        fputs("out of memory\n", stderr);
        abort();
    }
    return allocated;
}

char *string_copy(const char *text) {
    return text ? must(strdup(text)) : NULL;
}

char *string_format(const char *format, ...) {
    char *text = NULL;
    va_list arguments;
    va_start(arguments, format);
    int length = vasprintf(&text, format, arguments);
    va_end(arguments);
    return must(length < 0 ? NULL : text);
}

void *array_grow(void *array, size_t count, size_t element_size) {
    /* The capacity is the least power of two that holds the count, so it need not be stored. */
    bool full = (count & (count - 1)) == 0;
    return full ? must(reallocarray(array, count ? 2 * count : 1, element_size)) : array;
}
