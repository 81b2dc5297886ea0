#include "format/last_line.h"

#include <string.h>

static bool ends_line(char byte) {
    return byte == '\n' || byte == '\r';
}

static bool is_blank(char byte) {
    return (unsigned char)byte <= ' ';
}

static void extend(LastLine *line, const char *from, const char *to) {
    size_t length = strlen(line->begun);
    for (; from < to && length < sizeof(line->begun) - 1; from++)
        if (length > 0 || !is_blank(*from))
            line->begun[length++] = (char)(*from ?: ' ');
    line->begun[length] = '\0';
}

bool last_line_end(LastLine *line) {
    if (!*line->begun)
        return false;
    memcpy(line->text, line->begun, sizeof(line->text));
    *line->begun = '\0';
    return true;
}

static const char *line_start(const char *bytes, const char *within) {
    while (within > bytes && !ends_line(within[-1]))
        within--;
    return within;
}

/* From the end, so that the lines which do not count cost nothing. */
bool last_line_feed(LastLine *line, const char *bytes, size_t size) {
    const char *rest = line_start(bytes, bytes + size), *end = rest;
    while (end > bytes && is_blank(end[-1]))
        end--;
    const char *start = line_start(bytes, end);
    while (end < rest && !ends_line(*end))
        end++;
    if (start > bytes)
        *line->begun = '\0';
    extend(line, start, end);
    bool is_new = rest > bytes && last_line_end(line);
    extend(line, rest, bytes + size);
    return is_new;
}
