#include "base/lines.h"

#include <string.h>

#define BYTE_ORDER_MARK "\ufeff"

static const char *after_mark(const char *at, const char *end) {
    size_t size = sizeof(BYTE_ORDER_MARK) - 1;
    bool there =
        (size_t)(end - at) >= size && *at == *BYTE_ORDER_MARK && memcmp(at, BYTE_ORDER_MARK, size) == 0;
    return there ? at + size : at;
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
    *ret = (Lines){.text = bytes, .rest = after_mark(bytes, bytes + size), .end = bytes + size};
    return 0;
}

bool lines_next(Lines *lines) {
    if (lines->rest == lines->end)
        return false;
    const char *end = lines->end, *at = lines->text = after_mark(lines->rest, end);
    while (at < end && *at != '\n' && *at != '\r')
        at++;
    lines->size = (size_t)(at - lines->text);
    lines->number++;
    at += at < end && *at == '\r';
    at += at < end && *at == '\n';
    lines->rest = at;
    return true;
}
