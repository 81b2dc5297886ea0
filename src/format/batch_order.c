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

struct BatchSteps {
    BatchReader reader;
    Line *lines, **stack;
    size_t count, depth, dependencies;
    bool is_one_line;
    size_t measured, named, listed; /* the lines that have had that step */
    bool needs_names;               /* which are gathered only when a line needs them */
    Index names;
    const Line *at; /* that an error is about */
};
typedef BatchSteps Batch;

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

void batch_steps_free(BatchSteps *batch) {
    if (!batch)
        return;
    free(batch->lines);
    free(batch->stack);
    index_clear(&batch->names, named_free);
    free(batch);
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
            if (batch->count++ == batch->reader.count_max)
                return error_set(error, E2BIG, "one call takes at most %zu jobs", batch->reader.count_max);
        }
        text = *end ? end + 1 : end;
    }
    return 0;
}

static int parse(Batch *batch, const Line *line, Spec *spec, Error *error) {
    batch->at = line;
    int r = batch->reader.check_text(line->text, line->size, error);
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

static int gather_name(Batch *batch, Line *line, Error *error) {
    CLEANUP(spec_clear) Spec spec = SPEC_INIT;
    int r = parse(batch, line, &spec, error);
    if (r < 0 || !spec.name)
        return r;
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
    if ((batch->dependencies += named->count) > batch->reader.dependencies_max)
        return error_set(error, E2BIG, "a batch's lines together may wait for %zu others",
                         batch->reader.dependencies_max);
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
    for (size_t i = names->count; i-- > 0;) {
        const Named *named = find_named(batch, names->items[i]);
        int r = named ? await_named(batch, line, named, error) : 0;
        if (r < 0)
            return error_prefix(error, r, "%s", option);
    }
    return 0;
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

/* Accepts the line, unless others must go first, or the names have yet to be gathered. */
static int visit(Batch *batch, Line *line, Error *error) {
    CLEANUP(spec_clear) Spec spec = SPEC_INIT;
    size_t depth = batch->depth;
    int r = parse(batch, line, &spec, error);
    for (size_t i = 0; r >= 0 && !batch->needs_names && i < EARLIER_OPTIONS; i++)
        if (earlier_at(&spec, i)->names.count > 0) {
            batch->needs_names = true;
            return 0;
        }
    for (size_t i = 0; r >= 0 && !line->is_begun && i < EARLIER_OPTIONS; i++)
        r = await_names(batch, line, &earlier_at(&spec, i)->names,
                        i < DEPENDENCY_COUNT ? dependency_options[i] : "after-each", error);
    line->is_begun = true;
    if (r < 0 || batch->depth > depth)
        return r;
    for (size_t i = 0; i < EARLIER_OPTIONS; i++)
        replace_names(batch, earlier_at(&spec, i));
    batch->depth--;
    return batch->reader.accept(&spec, batch->reader.userdata, &line->id, error);
}

int batch_blame(const BatchSteps *batch, int r, Error *error) {
    return r < 0 && !batch->is_one_line ? error_prefix(error, r, "line %zu", batch->at->number) : r;
}

int batch_steps_new(const BatchReader *reader, const char *text, BatchSteps **ret, Error *error) {
    CLEANUP(batch_steps_freep) Batch *batch = NEW(Batch);
    *batch = (Batch){*reader, .names.compare = named_compare};
    int r = batch_blame(batch, split(batch, text, error), error);
    if (r >= 0)
        *ret = TAKE(batch);
    return r;
}

/* This spares most lines a parsing. A key may be spelled with escapes. */
static bool may_have_array(const Line *line) {
    for (const char *at = line->text; at < line->text + line->size; at++)
        if (*at == '\\' ? at[1] == 'u'
                        : (*at == 'a' || *at == 'A') && strncasecmp(at, "array", strlen("array")) == 0)
            return true;
    return false;
}

/* A line that is wrong has none, and is refused in its turn. */
static size_t count_tasks(Batch *batch, const Line *line) {
    if (!may_have_array(line))
        return 0;
    CLEANUP(spec_clear) Spec spec = SPEC_INIT;
    CLEANUP(index_set_clear) IndexSet indices = {};
    Error error;
    bool has = parse(batch, line, &spec, &error) >= 0 && spec.array &&
               array_parse(spec.array, &indices, &(int64_t){0}, &error) >= 0;
    return has ? indices.count : 0;
}

bool batch_measure(BatchSteps *batch, BatchSize *size) {
    if (batch->measured == batch->count)
        return false;
    const Line *line = &batch->lines[batch->measured++];
    size_t tasks = count_tasks(batch, line);
    size->ids += 1 + tasks;
    size->bytes += line->size * MAX(tasks, 1);
    return true;
}

static int take_step(Batch *batch, JobIds *ids, Error *error) {
    if (batch->needs_names && batch->named < batch->count)
        return gather_name(batch, &batch->lines[batch->named++], error);
    while (batch->depth > 0 && batch->stack[batch->depth - 1]->id > 0)
        batch->depth--;
    Line *next = &batch->lines[batch->listed];
    if (batch->depth == 0 && next->id > 0) {
        job_ids_push(ids, next->id);
        batch->listed++;
        return 0;
    }
    if (batch->depth == 0)
        push(batch, next);
    return visit(batch, batch->stack[batch->depth - 1], error);
}

int batch_step(BatchSteps *batch, JobIds *ids, Error *error) {
    if (batch->listed == batch->count)
        return 0;
    int r = take_step(batch, ids, error);
    return r < 0 ? batch_blame(batch, r, error) : 1;
}

int batch_read(const BatchReader *reader, const char *text, JobIds *ids, Error *error) {
    CLEANUP(batch_steps_freep) Batch *batch = NULL;
    int r = batch_steps_new(reader, text, &batch, error);
    if (r < 0)
        return r;
    while ((r = batch_step(batch, ids, error)) > 0)
        continue;
    return r;
}
