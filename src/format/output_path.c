#include "format/output_path.h"

#include <ctype.h>
#include <inttypes.h>
#include <pwd.h>

#include "base/memory.h"
#include "format/units.h"

#define NUMBER_LETTERS "jAa"
#define TEXT_LETTERS "xuN"

/* One byte of plain text, or one pattern. */
typedef struct Part {
    size_t length;
    bool is_pattern;
    char letter; /* NUL if the path ends too soon */
    long width;
} Part;

static Part part_at(const char *text) {
    if (*text != '%')
        return (Part){.length = 1};
    size_t digits = strspn(text + 1, "0123456789");
    char letter = text[1 + digits];
    return (Part){1 + digits + (letter != '\0'), true, letter, digits > 0 ? strtol(text + 1, NULL, 10) : 0};
}

static bool part_is(Part part, const char *letters) {
    return part.is_pattern && part.letter && strchr(letters, part.letter);
}

static int check_part(const char *text, Part part, Error *error) {
    if (part_is(part, NUMBER_LETTERS) && part.width > OUTPUT_WIDTH_MAX)
        return error_set(error, EINVAL, "a number can be at most %d digits wide", OUTPUT_WIDTH_MAX);
    if (!part.is_pattern || part_is(part, NUMBER_LETTERS) ||
        (part_is(part, TEXT_LETTERS "%") && part.length == 2))
        return 0;
    CLEANUP(freep) char *given = must(strndup(text, part.length));
    return error_set(
        error, EINVAL,
        "\"%s\" is not a pattern; use %%j (id), %%x (name), %%A (array), %%a (index), %%u (user), "
        "%%N (host), or %%%% for a %%",
        format_excerpt(given).text);
}

static bool names_descriptor(const char *path) {
    return streq(path, "/dev/stdout") || streq(path, "/dev/stderr") || streq(path, "/dev/stdin") ||
           streq(path, "/dev/tty") || strstr(path, "/dev/fd/") == path ||
           strstr(path, "/proc/self/fd/") == path;
}

int output_path_check(const char *path, Error *error) {
    if (streq(path, "-") || names_descriptor(path))
        return error_set(error, EINVAL,
                         "a job cannot open this command's streams; name a file, or use `nigh run` without "
                         "this option");
    if (*path && path[strlen(path) - 1] == '/')
        return error_set(error, EINVAL, "\"%s\" is a folder; add a file's name, such as %%j.out",
                         format_excerpt(path).text);
    for (const char *c = path; *c; c += part_at(c).length)
        if (check_part(c, part_at(c), error) < 0)
            return -EINVAL;
    return 0;
}

const char *output_path_find(const char *path, const char *letters) {
    for (const char *c = path; c && *c; c += part_at(c).length)
        if (part_is(part_at(c), letters))
            return c;
    return NULL;
}

uint32_t output_path_new_folders(const char *path) {
    uint32_t count = 0;
    for (const char *c = output_path_find(path, "jA"); c && (c = strchr(c + 1, '/'));)
        count += c[1] != '/' && strncmp(c, "/./", 3) != 0;
    return count;
}

static void put_quoted(FILE *out, char byte) {
    if (byte == '%')
        fputc('%', out);
    fputc(byte, out);
}

char *output_path_quote(const char *text) {
    char *quoted = NULL;
    size_t size;
    FILE *out = must(open_memstream(&quoted, &size));
    while (*text)
        put_quoted(out, *text++);
    fclose(out);
    return must(quoted);
}

/* A job's name can come from whoever starts a template, and must not choose the folder. */
static void put_name(FILE *out, const char *name) {
    if (!*name || streq(name, "-"))
        name = "_";
    for (const char *c = name; *c; c++)
        put_quoted(out,
                   (char)(*c == '/' || iscntrl((unsigned char)*c) || (c == name && *c == '.') ? '_' : *c));
}

void output_path_pin(char **path, char letter, const char *text) {
    const char letters[] = {letter, '\0'};
    if (!output_path_find(*path, letters))
        return;
    CLEANUP(freep) char *given = TAKE(*path);
    size_t size;
    FILE *out = must(open_memstream(path, &size));
    for (const char *c = given; *c; c += part_at(c).length)
        if (part_is(part_at(c), letters))
            put_name(out, text);
        else
            fwrite(c, 1, part_at(c).length, out);
    fclose(out);
    must(*path);
}

void output_path_pin_user(char **path) {
    if (!output_path_find(*path, "u"))
        return;
    const struct passwd *user = getpwuid(geteuid());
    CLEANUP(freep) char *name = user ? string_copy(user->pw_name) : string_format("%u", geteuid());
    output_path_pin(path, 'u', name);
}

char *output_path_fill(const char *path, OutputNumbers numbers) {
    if (!path)
        return NULL;
    char *filled = NULL;
    size_t size;
    FILE *out = must(open_memstream(&filled, &size));
    for (const char *c = path; *c; c += part_at(c).length) {
        Part part = part_at(c);
        uint64_t number = part.letter == 'a'   ? (uint64_t)numbers.index
                          : part.letter == 'A' ? numbers.array ?: numbers.job
                                               : numbers.job;
        if (part_is(part, NUMBER_LETTERS))
            fprintf(out, "%0*" PRIu64, (int)MIN(part.width, OUTPUT_WIDTH_MAX), number);
        else
            fwrite(c, 1, part_is(part, "%") ? 1 : part.length, out);
    }
    fclose(out);
    return must(filled);
}
