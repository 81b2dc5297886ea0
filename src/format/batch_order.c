#include "format/batch_order.h"

#include <ctype.h>

#include "base/index.h"
#include "base/memory.h"
#include "format/array.h"
#include "format/id_range.h"
#include "format/units.h"

#define EARLIER_OPTIONS (DEPENDENCY_COUNT + 1)

typedef struct Line {
    const char *text;
    size_t size, number;
    JobId id;      /* once it is accepted */
    bool is_begun; /* and waits for the lines that it names */
} Line;

typedef struct Named {
    char *stem, *name;      /* the second as its first line spells it */
    const Line *misspelled; /* one that spells it otherwise, or NULL */
    Line **lines;
    size_t count;
} Named;

typedef struct Batch {
    const BatchReader *reader;
    Line *lines, **stack;
    size_t count, depth, dependencies;
    bool is_one_line;
    bool has_names; /* which are gathered only when a line needs them */
    Index names;
    const Line *at; /* that an error is about */
} Batch;

static int named_compare(const void *a, const void *b) {
    return strcmp(((const Named *)a)->stem, ((const Named *)b)->stem);
}

static void named_free(void *item) {
    Named *named = item;
    free(named->stem);
    free(named->name);
    free(named->lines);
    free(named);
}

static void batch_clear(Batch *batch) {
    free(batch->lines);
    free(batch->stack);
    index_clear(&batch->names, named_free);
}

static int split(Batch *batch, const char *text, Error *error) {
    for (size_t number = 1; *text; number++) {
        const char *end = strchrnul(text, '\n');
        size_t size = (size_t)(end - text);
        batch->is_one_line = number == 1;
        if (strspn(text, " \t\r") < size) {
            GROW(batch->lines, batch->count);
            batch->lines[batch->count] = (Line){text, size, number};
            batch->at = &batch->lines[batch->count];
            if (batch->count++ == batch->reader->count_max)
                return error_set(error, E2BIG, "one call takes at most %zu jobs", batch->reader->count_max);
        }
        text = *end ? end + 1 : end;
    }
    return 0;
}

static int parse(Batch *batch, const Line *line, Spec *spec, Error *error) {
    batch->at = line;
    int r = batch->reader->check_text(line->text, line->size, error);
    return r < 0 ? r : spec_parse(spec, line->text, line->size, error);
}

/* Without what a slip may have added or changed. */
static char *stem_of(const char *name) {
    char *stem = string_copy(name + strspn(name, " \t"));
    for (char *end = stem + strlen(stem); end > stem && strchr(" \t.", end[-1]);)
        *--end = '\0';
    for (char *letter = stem; *letter; letter++)
        *letter = (char)tolower((unsigned char)*letter);
    return stem;
}

static Named *find_named(const Batch *batch, const char *name) {
    CLEANUP(freep) char *stem = stem_of(name);
    return index_find(&batch->names, &(Named){stem});
}

static int gather_names(Batch *batch, Error *error) {
    const Line *asker = batch->at;
    for (Line *line = batch->lines; !batch->has_names && line < batch->lines + batch->count; line++) {
        CLEANUP(spec_clear) Spec spec = SPEC_INIT;
        int r = parse(batch, line, &spec, error);
        if (r < 0)
            return r;
        if (!spec.name)
            continue;
        Named *named = find_named(batch, spec.name);
        if (!named) {
            named = NEW(Named);
            named->stem = stem_of(spec.name);
            named->name = string_copy(spec.name);
            index_add(&batch->names, named);
        }
        if (!streq(named->name, spec.name))
            named->misspelled = line;
        GROW(named->lines, named->count);
        named->lines[named->count++] = line;
    }
    batch->has_names = true;
    batch->at = asker;
    return 0;
}

static void push(Batch *batch, Line *line) {
    GROW(batch->stack, batch->depth);
    batch->stack[batch->depth++] = line;
}

/* Puts those that have yet to be accepted on the stack, the first on top. */
static int await_named(Batch *batch, const Line *line, const Named *named, Error *error) {
    ShortText name = format_excerpt(named->name);
    if (named->misspelled)
        return error_set(error, EINVAL,
                         "lines %zu and %zu spell the name \"%s\" differently; spell it alike, or rename one",
                         named->lines[0]->number, named->misspelled->number, name.text);
    if (!named->stem[strspn(named->stem, "0123456789")] || id_range_is(named->stem) ||
        task_name_parse(named->stem, &(JobId){0}, &(const char *){0}))
        return error_set(error, EINVAL,
                         "\"%s\" could be a job or the name of line %zu; put a letter in that name",
                         name.text, named->lines[0]->number);
    if ((batch->dependencies += named->count) > batch->reader->dependencies_max)
        return error_set(error, E2BIG, "a batch's lines together may wait for %zu others",
                         batch->reader->dependencies_max);
    for (size_t i = named->count; i-- > 0;) {
        Line *earlier = named->lines[i];
        if (earlier == line)
            return error_set(error, EINVAL, "\"%s\" is this line's own name", name.text);
        if (earlier->id == 0 && earlier->is_begun)
            return error_set(error, EINVAL, "\"%s\" is line %zu, which itself comes after this line",
                             name.text, earlier->number);
        if (earlier->id == 0)
            push(batch, earlier);
    }
    return 0;
}

static int await_names(Batch *batch, const Line *line, const Strv *names, const char *option, Error *error) {
    int r = names->count > 0 ? gather_names(batch, error) : 0;
    for (size_t i = names->count; r >= 0 && i-- > 0;) {
        const Named *named = find_named(batch, names->items[i]);
        if (named && (r = await_named(batch, line, named, error)) < 0)
            return error_prefix(error, r, "%s", option);
    }
    return r;
}

static void replace_names(const Batch *batch, Earlier *earlier) {
    CLEANUP(strv_clear) Strv names = earlier->names;
    earlier->names = (Strv){};
    for (size_t i = 0; i < names.count; i++) {
        const Named *named = find_named(batch, names.items[i]);
        for (size_t j = 0; named && j < named->count; j++)
            job_ids_push(&earlier->ids, named->lines[j]->id);
        if (!named)
            strv_push(&earlier->names, names.items[i]);
    }
}

static Earlier *earlier_at(Spec *spec, size_t option) {
    return option < DEPENDENCY_COUNT ? &spec->after[option] : &spec->after_each;
}

/* Accepts the line, unless others must go first. */
static int visit(Batch *batch, Line *line, Error *error) {
    CLEANUP(spec_clear) Spec spec = SPEC_INIT;
    size_t depth = batch->depth;
    int r = parse(batch, line, &spec, error);
    for (size_t i = 0; r >= 0 && !line->is_begun && i < EARLIER_OPTIONS; i++)
        r = await_names(batch, line, &earlier_at(&spec, i)->names,
                        i < DEPENDENCY_COUNT ? dependency_options[i] : "after-each", error);
    line->is_begun = true;
    if (r < 0 || batch->depth > depth)
        return r;
    for (size_t i = 0; i < EARLIER_OPTIONS; i++)
        replace_names(batch, earlier_at(&spec, i));
    batch->depth--;
    return batch->reader->accept(&spec, batch->reader->userdata, &line->id, error);
}

int batch_read(const BatchReader *reader, const char *text, JobIds *ids, Error *error) {
    CLEANUP(batch_clear) Batch batch = {reader, .names.compare = named_compare};
    int r = split(&batch, text, error);
    for (size_t i = 0; r >= 0 && i < batch.count; i++) {
        for (push(&batch, &batch.lines[i]); r >= 0 && batch.depth > 0;) {
            Line *top = batch.stack[batch.depth - 1];
            if (top->id > 0)
                batch.depth--;
            else
                r = visit(&batch, top, error);
        }
        job_ids_push(ids, batch.lines[i].id);
    }
    return r < 0 && !batch.is_one_line ? error_prefix(error, r, "line %zu", batch.at->number) : r;
}
