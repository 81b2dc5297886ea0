#include "format/ini.h"

#include <ctype.h>
#include <ini.h>

#include "base/index.h"
#include "base/memory.h"

typedef struct Reader {
    const char *next, *end;
    int line;
    Index seen;
    IniVisitor visit;
    void *userdata;
    int result;
    Error *error;
} Reader;

static int compare_text(const void *a, const void *b) {
    return strcmp(a, b);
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
    while (start < stop && isblank((unsigned char)*start))
        start++;
    for (const char *c = start; c < stop; c++)
        if ((*c == '#' || *c == ';') && (c == start || isblank((unsigned char)c[-1])))
            stop = c;
    if (memchr(start, '\0', (size_t)(stop - start)))
        reader->result = error_set(reader->error, EINVAL, "this is not UTF-8 text; save the file as UTF-8");
    else if (stop - start >= capacity - 2)
        reader->result = error_set(reader->error, EINVAL, "the line is longer than %d bytes", capacity - 3);
    else
        snprintf(buffer, (size_t)capacity, "%.*s\n", (int)(stop - start), start);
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
    size_t length = strlen(value);
    bool quoted = length >= 2 && (*value == '"' || *value == '\'') && value[length - 1] == *value;
    return quoted ? must(strndup(value + 1, length - 2)) : string_copy(value);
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
    Reader reader = {text, text + size, 0, {.compare = compare_text}, visit, userdata, 0, error};
    int bad_line = ini_parse_stream(next_line, &reader, on_entry, &reader);
    index_clear(&reader.seen, free);
    if (bad_line > 0 && (reader.result >= 0 || bad_line < reader.line))
        return error_set(error, EINVAL, "%s:%d: expected [section] or key = value", name, bad_line);
    return reader.result < 0 ? error_prefix(error, reader.result, "%s:%d", name, reader.line) : 0;
}
