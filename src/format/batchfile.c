#include "format/batchfile.h"

#include "base/text.h"
#include "format/units.h"

typedef struct Line {
    const char *start, *end;
} Line;

int batchfile_line(Spec *spec, char **ret, Error *error) {
    spec_pin_times(spec, clock_usec(CLOCK_REALTIME));
    json_auto_t *object = spec_to_json(spec);
    CLEANUP(freep) char *line = json_print(object);
    if (strlen(line) > SPEC_LINE_MAX)
        return error_set(error, E2BIG, "a job cannot be larger than %s", format_size(SPEC_LINE_MAX).text);
    *ret = TAKE(line);
    return 0;
}

/* Takes a line off the front of the text. It may end in LF, CRLF or CR. */
static Line take_line(Line *text) {
    Line line = {text->start, text->start};
    while (line.end < text->end && *line.end != '\n' && *line.end != '\r')
        line.end++;
    bool crlf = text->end - line.end >= 2 && line.end[0] == '\r' && line.end[1] == '\n';
    text->start = line.end + (line.end < text->end) + crlf;

    /* On any line, since files get joined with cat. */
    line.start += text_mark_size(line.start, (size_t)(line.end - line.start));
    return line;
}

static Line take_trimmed_line(Line *text) {
    Line line = take_line(text);
    while (line.end > line.start && (line.end[-1] == ' ' || line.end[-1] == '\t'))
        line.end--;
    return line;
}

/* A line of nothing but spaces is empty. */
static Line take_listed_line(Line *text) {
    Line ahead = *text, trimmed = take_trimmed_line(&ahead), line = take_line(text);
    return trimmed.start < trimmed.end ? line : trimmed;
}

static Line take_nul_ended(Line *text) {
    Line item = {text->start, memchr(text->start, '\0', (size_t)(text->end - text->start)) ?: text->end};
    text->start = item.end + (item.end < text->end);
    return item;
}

static int convert_line(Line line, const Spec *defaults, FILE *out, Error *error) {
    size_t size = (size_t)(line.end - line.start);
    if (memchr(line.start, '\0', size))
        return error_set(error, EINVAL, "has NUL bytes, as UTF-16 does; save the batch as UTF-8");
    if (line.start[strspn(line.start, " \t")] != '{' || line.end[-1] != '}') {
        CLEANUP(freep) char *text = must(strndup(line.start, size));
        return error_set(error, EINVAL,
                         "each line must be one whole JSON object, such as {\"argv\": [\"gzip\", \"a\"]}, "
                         "and this one is: %s",
                         format_excerpt(text).text);
    }
    CLEANUP(spec_clear) Spec spec = spec_copy(defaults);
    CLEANUP(freep) char *converted = NULL;
    if (spec_parse(&spec, line.start, size, error) < 0 || batchfile_line(&spec, &converted, error) < 0)
        return -EINVAL;
    fputs(converted, out);
    return 0;
}

static int convert_item(Line line, const Spec *model, FILE *out, Error *error) {
    size_t size = (size_t)(line.end - line.start);
    CLEANUP(freep) char *item = must(strndup(line.start, size)), *converted = NULL;
    CLEANUP(spec_clear) Spec spec = spec_copy(model);
    strv_clear(&spec.argv);
    bool placed = false;
    for (size_t i = 0; i < model->argv.count; i++) {
        bool is_place = streq(model->argv.items[i], EACH_PLACE);
        strv_push(&spec.argv, is_place ? item : model->argv.items[i]);
        placed |= is_place;
    }
    if (!placed)
        strv_push(&spec.argv, item);
    if (batchfile_line(&spec, &converted, error) < 0)
        return -EINVAL;
    fputs(converted, out);
    return 0;
}

static int convert_listed_line(Line line, const Spec *model, FILE *out, Error *error) {
    size_t size = (size_t)(line.end - line.start);
    if (memchr(line.start, '\0', size))
        return error_set(error, EINVAL,
                         "has NUL bytes; give -0 if they end the items, or save the list as UTF-8");
    /* Nobody sees it, so it could be a slip or part of a name. */
    if (line.end[-1] == ' ' || line.end[-1] == '\t')
        return error_set(error, EINVAL,
                         "ends in a space or tab; remove it, or if it belongs to the item, end the items in "
                         "NUL and give -0");
    return convert_item(line, model, out, error);
}

typedef struct Reader {
    const char *unit;
    Line (*take)(Line *text);
    int (*convert)(Line line, const Spec *defaults, FILE *out, Error *error);
} Reader;

static int refuse_size(Error *error) {
    return error_set(error, E2BIG, "a batch cannot have more than %d jobs or %s, options included; split it",
                     BATCH_JOBS_MAX, format_size(BATCH_BYTES_MAX).text);
}

static int convert_lines(const Reader *reader, Line text, const Spec *defaults, FILE *out, Error *error) {
    int jobs = 0;
    for (size_t number = 1; text.start < text.end; number++) {
        Line line = reader->take(&text);
        if (line.start < line.end) {
            if (reader->convert(line, defaults, out, error) < 0)
                return error_prefix(error, -EINVAL, "%s %zu", reader->unit, number);
            jobs++;
        }
        fputc('\n', out);
        if (jobs > BATCH_JOBS_MAX || (size_t)ftell(out) > BATCH_BYTES_MAX)
            return refuse_size(error);
    }
    return jobs;
}

static int convert(const Reader *reader, const char *text, size_t size, const Spec *defaults, char **ret,
                   Error *error) {
    if (size > BATCH_BYTES_MAX)
        return refuse_size(error);
    CLEANUP(freep) char *converted = NULL;
    size_t converted_size;
    FILE *out = must(open_memstream(&converted, &converted_size));
    int r = convert_lines(reader, (Line){text, text + size}, defaults, out, error);
    fclose(out);
    if (r >= 0)
        *ret = must(TAKE(converted));
    return r;
}

int batchfile_convert(const char *text, size_t size, const Spec *defaults, char **ret, Error *error) {
    return convert(&(Reader){"line", take_trimmed_line, convert_line}, text, size, defaults, ret, error);
}

int batchfile_each(const ItemList *list, const Spec *model, char **ret, Error *error) {
    if (list->size >= 2 && (memcmp(list->text, "\xff\xfe", 2) == 0 || memcmp(list->text, "\xfe\xff", 2) == 0))
        return error_set(error, EINVAL, "it is UTF-16; save the list as UTF-8");
    if (list->nul_ended && !memchr(list->text, '\0', list->size) && memchr(list->text, '\n', list->size))
        return error_set(error, EINVAL, "it has lines and no NUL byte; leave out -0");
    Reader reader = list->nul_ended ? (Reader){"item", take_nul_ended, convert_item}
                                    : (Reader){"line", take_listed_line, convert_listed_line};
    return convert(&reader, list->text, list->size, model, ret, error);
}
