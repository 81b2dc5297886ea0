#include "base/lines.h"

#include <string.h>

#define BYTE_ORDER_MARK "\ufeff"

static bool skip(Lines *lines, const char *bytes) {
    size_t size = strlen(bytes);
    bool there = (size_t)(lines->end - lines->rest) >= size && memcmp(lines->rest, bytes, size) == 0;
    lines->rest += there ? size : 0;
    return there;
}

int lines_open(Lines *ret, const char *bytes, size_t size, Error *error) {
    const char *nul = memchr(bytes, '\0', size);
    if (nul) {
        Lines before = {.rest = bytes, .end = nul + 1};
        while (before.rest < before.end)
            lines_next(&before);
        return error_set(
            error, EINVAL,
            "line %zu: it has NUL bytes, as UTF-16 and archives do; unpack it, or save it as UTF-8",
            before.number);
    }
    *ret = (Lines){.text = bytes, .rest = bytes, .end = bytes + size};
    skip(ret, BYTE_ORDER_MARK);
    return 0;
}

bool lines_next(Lines *lines) {
    if (lines->rest == lines->end)
        return false;
    skip(lines, BYTE_ORDER_MARK);
    lines->text = lines->rest;
    while (lines->rest < lines->end && *lines->rest != '\n' && *lines->rest != '\r')
        lines->rest++;
    lines->size = (size_t)(lines->rest - lines->text);
    lines->number++;
    skip(lines, "\r");
    skip(lines, "\n");
    return true;
}
