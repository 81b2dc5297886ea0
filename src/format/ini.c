#include "format/ini.h"

#include <ctype.h>

#include "base/index.h"
#include "base/lines.h"
#include "base/memory.h"
#include "base/text.h"

typedef struct Reader {
    char *section;
    Index seen;
    IniVisitor visit;
    void *userdata;
} Reader;

static void reader_clear(Reader *reader) {
    free(reader->section);
    index_clear(&reader->seen, free);
}

static bool is_over(const char *text) {
    text += text_blanks(text);
    return !*text || *text == '#' || *text == ';';
}

/* Up to the comment, if there is one, and without the blanks around it. */
static char *bare_text(const char *text, size_t size) {
    const char *start = NULL, *end = text;
    for (const char *at = text; at < text + size; at++) {
        size_t blanks = text_blanks(at);
        if (blanks > 0 && (at + blanks >= text + size || is_over(at + blanks)))
            break;
        at += blanks;
        start = start ?: at;
        end = at + 1;
    }
    return start ? must(strndup(start, (size_t)(end - start))) : string_copy("");
}

/* The first word gets lower case and dashes, and one space after it. */
static char *read_name(const char *text, size_t size) {
    char *name = bare_text(text, size), *at = name;
    for (; *at && text_blanks(at) == 0; at++)
        *at = (char)(*at == '_' ? '-' : tolower((unsigned char)*at));
    if (*at) {
        const char *rest = at + text_blanks(at);
        *at = ' ';
        memmove(at + 1, rest, strlen(rest) + 1);
    }
    return name;
}

static char *read_value(const char *text) {
    static const char *const quotes[][2] = {
        {"\"", "\""}, {"'", "'"}, {"\u201c", "\u201d"}, {"\u2018", "\u2019"}, {"\u201e", "\u201c"}};
    const char *start = text + text_blanks(text);
    for (size_t i = 0; i < COUNT_OF(quotes); i++) {
        size_t mark = strlen(quotes[i][0]);
        if (strncmp(start, quotes[i][0], mark) != 0)
            continue;
        for (const char *end = start + mark; (end = strstr(end, quotes[i][1])); end += mark)
            if (is_over(end + mark))
                return must(strndup(start + mark, (size_t)(end - start) - mark));
    }
    return bare_text(text, strlen(text));
}

static int read_section(Reader *reader, const char *line, Error *error) {
    const char *end = strchr(line, ']');
    if (!end || !is_over(end + 1))
        return error_set(error, EINVAL, "expected [section] on a line of its own");
    free(reader->section);
    reader->section = read_name(line + 1, (size_t)(end - line - 1));
    return text_check(reader->section, error);
}

static int read_entry(Reader *reader, const char *line, Error *error) {
    CLEANUP(freep) char *uncommented = bare_text(line, strlen(line));
    size_t length = strcspn(uncommented, "=:");
    if (!uncommented[length])
        return error_set(error, EINVAL, "expected [section] or key = value");
    CLEANUP(freep) char *key = read_name(line, length);
    CLEANUP(freep) char *value = read_value(line + length + 1);
    if (text_check(key, error) < 0 || text_check(value, error) < 0)
        return -EINVAL;
    if (!reader->section || !*reader->section)
        return error_set(error, EINVAL, "\"%s\" comes before any [section]", key);
    CLEANUP(freep) char *place = string_format("%s]%s", reader->section, key);
    if (index_find(&reader->seen, place))
        return error_set(error, EINVAL, "\"%s\" is given twice in [%s]", key, reader->section);
    index_add(&reader->seen, TAKE(place));
    return reader->visit(reader->userdata, reader->section, key, value, error);
}

int ini_read(const char *name, const char *text, size_t size, IniVisitor visit, void *userdata,
             Error *error) {
    CLEANUP(reader_clear) Reader reader = {NULL, {.compare = index_compare_text}, visit, userdata};
    Lines lines;
    int r = lines_open(&lines, text, size, error);
    if (r < 0)
        return error_prefix(error, r, "%s", name);
    while (lines_next(&lines)) {
        CLEANUP(freep) char *whole = must(strndup(lines.text, lines.size));
        const char *line = whole + text_blanks(whole);
        if (!is_over(line) && (r = (*line == '[' ? read_section : read_entry)(&reader, line, error)) < 0)
            return error_prefix(error, r, "%s:%zu", name, lines.number);
    }
    return 0;
}

int ini_explain_unread(int r, const char *kind, const char *path, Error *error) {
    if (r == -EFBIG)
        return error_set(error, EFBIG, "the %s %s is larger than %zu MiB", kind, path, INI_BYTES_MAX >> 20);
    return error_errno(error, r, "cannot read the %s %s", kind, path);
}
