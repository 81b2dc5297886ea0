#include "format/devices.h"

#include <limits.h>

#include "base/memory.h"
#include "format/units.h"

#define BLANKS " \t"
#define DIGITS "0123456789"
#define RANGE_DIGITS_MAX 9

/* A path without a range is all head, and has a count of 1. */
typedef struct Pattern {
    int head_length, width;
    long first, count;
    const char *tail;
} Pattern;

void device_files_clear(DeviceFiles *files) {
    for (size_t i = 0; i < files->count; i++)
        free(files->items[i].path);
    free(files->items);
    *files = (DeviceFiles){};
}

/* Returns what follows the digits and the mark after them, or NULL. */
static const char *read_bound(const char *text, char mark, long *ret) {
    size_t digits = strspn(text, DIGITS);
    if (digits == 0 || digits > RANGE_DIGITS_MAX || text[digits] != mark)
        return NULL;
    *ret = strtol(text, NULL, 10);
    return text + digits + 1;
}

static int pattern_parse(const char *path, Pattern *ret, Error *error) {
    if (*path != '/' || strlen(path) >= PATH_MAX)
        return error_set(error, EINVAL, "\"%s\" is not an absolute path, such as /dev/nvidia0",
                         format_excerpt(path).text);
    Pattern pattern = {.head_length = (int)strcspn(path, "[]*?{}"), .count = 1};
    const char *mark = path + pattern.head_length;
    if (*mark) {
        long last = -1;
        const char *rest = *mark == '[' ? read_bound(mark + 1, '-', &pattern.first) : NULL;
        pattern.tail = rest ? read_bound(rest, ']', &last) : NULL;
        if (!pattern.tail || last < pattern.first || strpbrk(pattern.tail, "[]*?{}"))
            return error_set(error, EINVAL, "\"%s\": the only pattern is one range, as in /dev/nvidia[0-3]",
                             format_excerpt(path).text);
        pattern.count = last - pattern.first + 1;
        pattern.width = (int)strspn(mark + 1, DIGITS);
    }
    *ret = pattern;
    return 0;
}

/* Gives the path's files to the units from files->units on. Yields how many those are. */
static int add_path(DeviceFiles *files, const char *path, Error *error) {
    Pattern pattern;
    if (pattern_parse(path, &pattern, error) < 0)
        return -EINVAL;
    if (files->count + (size_t)pattern.count > DEVICE_FILES_MAX)
        return error_set(error, EINVAL, "there can be %d device files at most", DEVICE_FILES_MAX);
    for (long i = 0; i < pattern.count; i++) {
        GROW(files->items, files->count);
        files->items[files->count++] =
            (DeviceFile){(uint16_t)(files->units + (size_t)i),
                         pattern.tail ? string_format("%.*s%0*ld%s", pattern.head_length, path, pattern.width,
                                                      pattern.first + i, pattern.tail)
                                      : string_copy(path)};
    }
    return (int)pattern.count;
}

/* Reads the paths that + joins, and moves past them. */
static int add_units(DeviceFiles *files, const char **text, Error *error) {
    for (int units = 0;;) {
        size_t length = strcspn(*text, BLANKS ",+");
        CLEANUP(freep) char *path = must(strndup(*text, length));
        int r = add_path(files, path, error);
        if (r < 0)
            return r;
        if (units > 0 && r != units)
            return error_set(error, EINVAL, "\"%s\" names %d file%s, and the path before its + names %d",
                             format_excerpt(path).text, r, r == 1 ? "" : "s", units);
        units = r;
        *text += length + strspn(*text + length, BLANKS);
        if (**text != '+') {
            files->units += (size_t)units;
            return 0;
        }
        *text += 1 + strspn(*text + 1, BLANKS);
    }
}

int device_files_parse(const char *text, DeviceFiles *ret, Error *error) {
    CLEANUP(device_files_clear) DeviceFiles files = {};
    while (*(text += strspn(text, BLANKS ",")))
        if (add_units(&files, &text, error) < 0)
            return -EINVAL;
    if (files.count == 0)
        return error_set(error, EINVAL, "expected a file for each unit, such as /dev/nvidia[0-3]");
    *ret = files;
    files = (DeviceFiles){};
    return 0;
}
