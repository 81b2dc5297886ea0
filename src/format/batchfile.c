#include "format/batchfile.h"

#include "base/lines.h"
#include "format/units.h"

int batchfile_line(Spec *spec, char **ret, Error *error) {
    spec_pin_times(spec, clock_usec(CLOCK_REALTIME));
    spec_pin_user(spec);
    json_auto_t *object = spec_to_json(spec);
    CLEANUP(freep) char *line = json_print(object);
    if (strlen(line) > SPEC_LINE_MAX)
        return error_set(error, E2BIG, "a job cannot be larger than %s", format_size(SPEC_LINE_MAX).text);
    *ret = TAKE(line);
    return 0;
}

/* The items of -0 are held like lines, but every byte of them counts. */
static bool next_nul_ended(Lines *items) {
    if (items->rest == items->end)
        return false;
    items->text = items->rest;
    items->size = strnlen(items->text, (size_t)(items->end - items->text));
    items->rest += items->size + (items->text + items->size < items->end);
    items->number++;
    return true;
}

static size_t size_without_blanks(const Lines *line) {
    size_t size = line->size;
    while (size > 0 && (line->text[size - 1] == ' ' || line->text[size - 1] == '\t'))
        size--;
    return size;
}

/* A line of nothing but blanks is empty. */
static bool next_line(Lines *lines) {
    if (!lines_next(lines))
        return false;
    if (size_without_blanks(lines) == 0)
        lines->size = 0;
    return true;
}

static bool next_trimmed_line(Lines *lines) {
    if (!lines_next(lines))
        return false;
    lines->size = size_without_blanks(lines);
    return true;
}

/* Blanks at the end of every line come from an editor or a report, and not from the names. */
static bool is_padded(Lines lines) {
    size_t padded = 0;
    while (next_line(&lines)) {
        if (lines.size > 0 && size_without_blanks(&lines) == lines.size)
            return false;
        padded += lines.size > 0;
    }
    return padded > 1;
}

typedef struct Converter Converter;
struct Converter {
    const char *unit; /* what a message calls one of the input's parts */
    bool (*next)(Lines *lines);
    int (*convert)(const Converter *converter, const Lines *line, FILE *out, Error *error);
    const Spec *defaults;
    const JobCheck *check;
};

static int convert_line(const Converter *converter, const Lines *line, FILE *out, Error *error) {
    size_t size = line->size;
    if (line->text[strspn(line->text, " \t")] != '{' || line->text[size - 1] != '}') {
        CLEANUP(freep) char *text = must(strndup(line->text, size));
        return error_set(error, EINVAL,
                         "each line must be one whole JSON object, such as {\"argv\": [\"gzip\", \"a\"]}, "
                         "and this one is: %s",
                         format_excerpt(text).text);
    }
    CLEANUP(spec_clear) Spec spec = spec_copy(converter->defaults);
    CLEANUP(freep) char *converted = NULL;
    if (spec_parse(&spec, line->text, size, error) < 0 || batchfile_line(&spec, &converted, error) < 0)
        return -EINVAL;
    if (converter->check && converter->check->run(&spec, converter->check->userdata, error) < 0)
        return -EINVAL;
    fputs(converted, out);
    return 0;
}

static int convert_item(const Converter *converter, const Lines *line, FILE *out, Error *error) {
    const Spec *model = converter->defaults;
    CLEANUP(freep) char *item = must(strndup(line->text, line->size)), *converted = NULL;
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

static int convert_listed_line(const Converter *converter, const Lines *line, FILE *out, Error *error) {
    /* Nobody sees it, so it could be a slip or part of a name. */
    if (size_without_blanks(line) < line->size)
        return error_set(error, EINVAL,
                         "ends in a space or tab; remove it, or if it belongs to the item, end the items in "
                         "NUL and give -0");
    return convert_item(converter, line, out, error);
}

static int refuse_size(Error *error) {
    return error_set(error, E2BIG, "a batch cannot have more than %d jobs or %s, options included; split it",
                     BATCH_JOBS_MAX, format_size(BATCH_BYTES_MAX).text);
}

static int convert_lines(const Converter *converter, Lines lines, FILE *out, Error *error) {
    int jobs = 0;
    while (converter->next(&lines)) {
        if (lines.size > 0) {
            if (converter->convert(converter, &lines, out, error) < 0)
                return error_prefix(error, -EINVAL, "%s %zu", converter->unit, lines.number);
            jobs++;
        }
        fputc('\n', out);
        if (jobs > BATCH_JOBS_MAX || (size_t)ftell(out) > BATCH_BYTES_MAX)
            return refuse_size(error);
    }
    return jobs;
}

static int convert(const Converter *converter, Lines lines, char **ret, Error *error) {
    if ((size_t)(lines.end - lines.rest) > BATCH_BYTES_MAX)
        return refuse_size(error);
    CLEANUP(freep) char *converted = NULL;
    size_t converted_size;
    FILE *out = must(open_memstream(&converted, &converted_size));
    int r = convert_lines(converter, lines, out, error);
    fclose(out);
    if (r >= 0)
        *ret = must(TAKE(converted));
    return r;
}

int batchfile_convert(const char *text, size_t size, const Spec *defaults, const JobCheck *check, char **ret,
                      Error *error) {
    Lines lines;
    int r = lines_open(&lines, text, size, error);
    return r < 0 ? r
                 : convert(&(Converter){"line", next_trimmed_line, convert_line, defaults, check}, lines, ret,
                           error);
}

static int convert_nul_ended(const char *text, size_t size, const Spec *model, char **ret, Error *error) {
    /* Each of its letters would become a job. */
    if (size >= 2 && (memcmp(text, "\xff\xfe", 2) == 0 || memcmp(text, "\xfe\xff", 2) == 0))
        return error_set(error, EINVAL, "it is UTF-16; save the list as UTF-8");
    if (!memchr(text, '\0', size) && memchr(text, '\n', size))
        return error_set(error, EINVAL, "it has lines and no NUL byte; leave out -0");
    return convert(&(Converter){"item", next_nul_ended, convert_item, model},
                   (Lines){.rest = text, .end = text + size}, ret, error);
}

int batchfile_each(const ItemList *list, const Spec *model, char **ret, Error *error) {
    if (list->nul_ended)
        return convert_nul_ended(list->text, list->size, model, ret, error);
    Lines lines;
    int r = lines_open(&lines, list->text, list->size, error);
    if (r < 0) {
        Error cause = *error;
        return error_set(error, EINVAL, "%s, or give -0 if they end the items", cause.message);
    }
    return convert(
        &(Converter){"line", is_padded(lines) ? next_trimmed_line : next_line, convert_listed_line, model},
        lines, ret, error);
}
