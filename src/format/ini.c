#include "format/ini.h"

#include <ctype.h>
#include <ini.h>

#include "base/index.h"
#include "base/memory.h"
#include "base/text.h"

#define NO_BREAK_SPACE "\u00a0"

typedef struct Reader {
    const char *next, *end;
    int line;
    Index seen;
    IniVisitor visit;
    void *userdata;
    int result;
    Error *error;
} Reader;

/* Without its ending. No-break spaces, which come with text from a web page, become plain ones. */
static char *plain_line(const char *start, const char *stop) {
    char *line = must(strndup(start, (size_t)(stop - start))), *out = line;
    for (const char *in = line; *in;) {
        bool no_break = strncmp(in, NO_BREAK_SPACE, strlen(NO_BREAK_SPACE)) == 0;
        *out++ = (char)(no_break ? ' ' : *in);
        in += no_break ? strlen(NO_BREAK_SPACE) : 1;
    }
    *out = '\0';
    return line;
}

/* Drops indentation, which inih would take for the continuation of a value, and comments after a value. */
static char *next_line(char *buffer, int capacity, void *userdata) {
    Reader *reader = userdata;
    if (reader->next == reader->end || reader->result < 0)
        return NULL;
    const char *start = reader->next;
    const char *stop = start;
    while (stop < reader->end && *stop != '\n' && *stop != '\r')
        stop++;
    bool crlf = reader->end - stop >= 2 && stop[0] == '\r' && stop[1] == '\n';
    reader->next = MIN(stop + 1 + crlf, reader->end);
    reader->line++;
    CLEANUP(freep) char *whole = plain_line(start, stop);
    char *line = whole + strspn(whole, " \t"), *end = line;
    while (*end && !((*end == '#' || *end == ';') && (end == line || isblank((unsigned char)end[-1]))))
        end++;
    *end = '\0';
    CLEANUP(freep) char *lossy = text_lossy(line);
    if (memchr(start, '\0', (size_t)(stop - start)) || !streq(line, lossy))
        reader->result = error_set(reader->error, EINVAL, "this is not UTF-8 text; save the file as UTF-8");
    else if (end - line >= capacity - 2)
        reader->result = error_set(reader->error, EINVAL, "the line is longer than %d bytes", capacity - 3);
    else
        snprintf(buffer, (size_t)capacity, "%s\n", line);
    return reader->result < 0 ? NULL : buffer;
}

static char *normal_name(const char *name) {
    char *normal = string_copy(name + strspn(name, " \t"));
    for (size_t length = strlen(normal); length > 0 && isblank((unsigned char)normal[length - 1]);)
        normal[--length] = '\0';
    for (char *c = normal; *c && *c != ' '; c++)
        *c = (char)(*c == '_' ? '-' : tolower((unsigned char)*c));
    return normal;
}

static char *unquoted(const char *value) {
    static const char *const quotes[][2] = {
        {"\"", "\""}, {"'", "'"}, {"\u201c", "\u201d"}, {"\u2018", "\u2019"}, {"\u201e", "\u201c"}};
    size_t length = strlen(value);
    for (size_t i = 0; i < COUNT_OF(quotes); i++) {
        size_t mark = strlen(quotes[i][0]);
        if (length >= 2 * mark && strncmp(value, quotes[i][0], mark) == 0 &&
            streq(value + length - mark, quotes[i][1]))
            return must(strndup(value + mark, length - 2 * mark));
    }
    return string_copy(value);
}

static int on_entry(void *userdata, const char *raw_section, const char *raw_key, const char *raw_value) {
    Reader *reader = userdata;
    CLEANUP(freep) char *section = normal_name(raw_section);
    CLEANUP(freep) char *key = normal_name(raw_key);
    CLEANUP(freep) char *value = unquoted(raw_value);
    CLEANUP(freep) char *place = string_format("%s]%s", section, key);
    if (!*section) {
        reader->result = error_set(reader->error, EINVAL, "\"%s\" comes before any [section]", key);
    } else if (index_find(&reader->seen, place)) {
        reader->result = error_set(reader->error, EINVAL, "\"%s\" is given twice in [%s]", key, section);
    } else {
        index_add(&reader->seen, TAKE(place));
        reader->result = reader->visit(reader->userdata, section, key, value, reader->error);
    }
    return reader->result >= 0;
}

int ini_read(const char *name, const char *text, size_t size, IniVisitor visit, void *userdata,
             Error *error) {
    size_t mark = text_mark_size(text, size);
    Reader reader = {text + mark, text + size, 0, {.compare = index_compare_text}, visit, userdata, 0, error};
    int bad_line = ini_parse_stream(next_line, &reader, on_entry, &reader);
    index_clear(&reader.seen, free);
    if (bad_line > 0 && (reader.result >= 0 || bad_line < reader.line))
        return error_set(error, EINVAL, "%s:%d: expected [section] or key = value", name, bad_line);
    return reader.result < 0 ? error_prefix(error, reader.result, "%s:%d", name, reader.line) : 0;
}

int ini_explain_unread(int r, const char *kind, const char *path, Error *error) {
    if (r == -EFBIG)
        return error_set(error, EFBIG, "the %s %s is larger than %zu MiB", kind, path, INI_BYTES_MAX >> 20);
    return error_errno(error, r, "cannot read the %s %s", kind, path);
}
