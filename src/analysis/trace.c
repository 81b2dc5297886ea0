#include "analysis/trace.h"

#include <ctype.h>
#include <inttypes.h>
#include <math.h>

#include "analysis/heading.h"
#include "analysis/sheet.h"
#include "analysis/swf.h"
#include "base/memory.h"
#include "base/text.h"
#include "format/csv.h"
#include "format/units.h"

#define TITLE_ROWS_MAX 100
#define LEFT_OUT_MAX 100
#define ABSENT SIZE_MAX

typedef enum Column {
    COLUMN_ID,
    COLUMN_USER,
    COLUMN_KIND,
    COLUMN_SUBMIT,
    COLUMN_NEAR,
    COLUMN_IN,
    COLUMN_CLOSED,
    COLUMN_RUNTIME,
    COLUMN_CPUS,
    COLUMN_CPU_DEMAND,
    COLUMN_MEMORY,
    COLUMN_BANDWIDTH,
    COLUMN_SLA,
    COLUMN_PRIORITY,
    COLUMN_ESTIMATE,
    COLUMN_UID,
    COLUMN_PREEMPT,
    COLUMN_MUST_FINISH,
    COLUMN_AFTER,
    COLUMN_AFTER_ANY,
} Column;
#define COLUMN_COUNT (COLUMN_AFTER_ANY + 1)

static const char *const column_names[] = {
    "id",       "user", "kind",       "submit",      "near",      "in",        "closed",
    "runtime",  "cpus", "cpu_demand", "memory",      "bandwidth", "sla",       "priority",
    "estimate", "uid",  "preempt",    "must_finish", "after",     "after_any", NULL};

typedef struct Reader {
    Sheet sheet;
    size_t places[COLUMN_COUNT];
    size_t width;        /* of the header */
    size_t summary_line; /* the first of the totals and means, which must be the last rows; or 0 */
} Reader;

static const char *keep_name(Trace *trace, const char *name) {
    trace->names.compare = index_compare_text;
    char *kept = index_find(&trace->names, name);
    if (!kept)
        index_add(&trace->names, kept = string_copy(name));
    return kept;
}

int trace_add(Trace *trace, TraceJob job, Error *error) {
    if (trace->count == TRACE_JOBS_MAX)
        return error_set(error, EFBIG, "a trace may have at most %d jobs", TRACE_JOBS_MAX);
    trace->work_seconds += usec_to_seconds(job.run_usec);
    if (trace->work_seconds > TRACE_WORK_SECONDS_MAX)
        return error_set(error, EFBIG, "the run times add up to more than %g seconds",
                         TRACE_WORK_SECONDS_MAX);
    job.id = job.id ? string_copy(job.id) : string_format("%zu", trace->count + 1);
    job.kind = keep_name(trace, job.kind ?: "");
    job.user = string_copy(job.user);
    GROW(trace->jobs, trace->count);
    trace->jobs[trace->count++] = job;
    return 0;
}

static int job_compare(const void *first, const void *second) {
    const TraceJob *a = first, *b = second;
    return COMPARE(a->terms.submitted_at, b->terms.submitted_at) ?: COMPARE(a->line, b->line);
}

int trace_finish(Trace *trace, Error *error) {
    if (trace->count == 0)
        return error_set(error, EINVAL, "there are no jobs in it");
    qsort(trace->jobs, trace->count, sizeof(TraceJob), job_compare);
    trace_number_requests(trace);
    return trace_resolve_dependencies(trace, error);
}

void trace_clear(Trace *trace) {
    for (size_t i = 0; i < trace->count; i++) {
        free((char *)trace->jobs[i].id);
        free((char *)trace->jobs[i].user);
    }
    free(trace->jobs);
    for (size_t i = 0; i < trace->after_count; i++)
        free(trace->afters[i].ids);
    free(trace->afters);
    free(trace->dependencies);
    strv_clear(&trace->left_out);
    index_clear(&trace->names, free);
    *trace = (Trace){};
}

int trace_seconds(double seconds, usec_t *ret, Error *error) {
    if (seconds < 0 || seconds > TRACE_SECONDS_MAX)
        return error_set(error, ERANGE, "%g is not from 0 to %g seconds", seconds, TRACE_SECONDS_MAX);
    *ret = llround(seconds * (double)USEC_PER_SEC);
    return 0;
}

/* What the cell has after the column's name, or NULL. "Run time (s)" is runtime, with "(s)". */
static const char *after_name(const char *cell, const char *name) {
    for (;; cell++, name++) {
        cell += strspn(cell, " _-#");
        cell += text_blanks(cell);
        name += strspn(name, "_");
        if (!*name)
            return cell;
        if (strncasecmp(cell, name, 1) != 0)
            return NULL;
    }
}

/* Seconds or bytes. */
static bool is_own_unit(const char *text) {
    return heading_as_unit(text) == USEC_PER_SEC ||
           name_index(STRINGS("bytes", "(bytes)", "[bytes]", "B", "(B)", "B/s", "(B/s)"), text) >= 0;
}

/* "After (s)" is some other column, since a list of ids has no unit. */
static bool names_column(const char *cell, Column column) {
    const char *rest = after_name(cell, column_names[column]);
    return rest && (!*rest || (column < COLUMN_AFTER && is_own_unit(rest)));
}

/* Returns how many columns the present row names. */
static size_t place_columns(Reader *reader, const char **ret_repeated) {
    size_t found = 0;
    *ret_repeated = NULL;
    for (size_t column = 0; column < COLUMN_COUNT; column++) {
        reader->places[column] = ABSENT;
        for (size_t i = 0; i < reader->sheet.count; i++) {
            if (!names_column(reader->sheet.cells[i], column))
                continue;
            if (reader->places[column] != ABSENT)
                *ret_repeated = column_names[column];
            reader->places[column] = i;
            found++;
        }
    }
    return found;
}

static bool has(const Reader *reader, Column column) {
    return reader->places[column] != ABSENT;
}

/* Without this a misspelt column would quietly make every job plain, or none needed. */
static int check_window_columns(const Reader *reader, Error *error) {
    static const Column all_or_none[] = {COLUMN_USER, COLUMN_NEAR, COLUMN_IN, COLUMN_CLOSED};
    if (!has(reader, COLUMN_NEAR) && !has(reader, COLUMN_IN) && !has(reader, COLUMN_CLOSED))
        return 0;
    for (size_t i = 0; i < COUNT_OF(all_or_none); i++)
        if (!has(reader, all_or_none[i]))
            return error_set(
                error, EINVAL,
                "line %zu: the header has no column \"%s\"; windows need user, near, in and closed",
                reader->sheet.line, column_names[all_or_none[i]]);
    return 0;
}

static bool is_unit(const char *text) {
    text += strspn(text, "([");
    CLEANUP(freep) char *one = string_format("1%.*s", (int)strcspn(text, ")]/"), text);
    return isalpha((unsigned char)*text) &&
           (heading_as_unit(text) > 0 || parse_size(one, &(int64_t){0}, &(Error){}) >= 0);
}

/* Other columns are not read. That would be no help to someone who wrote "memory (MB)". */
static int check_other_columns(const Reader *reader, Trace *trace, Error *error) {
    for (size_t i = 0; i < reader->sheet.count; i++) {
        const char *cell = reader->sheet.cells[i];
        bool is_read = !*cell;
        for (Column column = 0; column < COLUMN_COUNT; column++) {
            const char *rest = after_name(cell, column_names[column]);
            is_read |= reader->places[column] == i;
            if (column > COLUMN_KIND && column < COLUMN_AFTER && !has(reader, column) && rest &&
                !(isalpha((unsigned char)rest[-1]) && isalpha((unsigned char)*rest)) && is_unit(rest))
                return error_set(
                    error, EINVAL,
                    "line %zu: column \"%s\": times are in seconds and sizes in bytes; convert it, "
                    "and call it \"%s\"",
                    reader->sheet.line, format_excerpt(cell).text, column_names[column]);
        }
        if (!is_read && trace->left_out.count < LEFT_OUT_MAX)
            strv_push_owned(&trace->left_out, string_format("column \"%s\"", format_excerpt(cell).text));
    }
    return 0;
}

static int read_header(Reader *reader, Error *error) {
    Sheet *sheet = &reader->sheet;
    size_t most = 1;
    error_format(error, "line 1: there is no header such as id,user,kind,submit,near,in,closed,runtime");
    for (size_t row = 0; row <= TITLE_ROWS_MAX; row++) {
        int r = sheet_next(sheet, error);
        if (r <= 0)
            return r ?: -EINVAL;
        const char *repeated;
        size_t found = place_columns(reader, &repeated);
        reader->width = sheet->count;
        sheet->names[0] = reader->places[COLUMN_ID];
        sheet->names[1] = reader->places[COLUMN_AFTER];
        sheet->names[2] = reader->places[COLUMN_AFTER_ANY];
        if (has(reader, COLUMN_SUBMIT) && has(reader, COLUMN_RUNTIME))
            return repeated ? error_set(error, EINVAL, "line %zu: two columns are called \"%s\"", sheet->line,
                                        repeated)
                            : check_window_columns(reader, error);
        if (found > most)
            error_format(error, "line %zu: the header has no column \"%s\"", sheet->line,
                         column_names[has(reader, COLUMN_SUBMIT) ? COLUMN_RUNTIME : COLUMN_SUBMIT]);
        most = MAX(most, found);
    }
    return -EINVAL;
}

static int read_time(Sheet *sheet, const char *cell, usec_t *ret, Error *error) {
    double seconds;
    int r = sheet_number(sheet, cell, &seconds, error);
    if (r == -EINVAL)
        return text_check(cell, error)
                   ?: error_set(error, EINVAL, "\"%s\" is not a number of seconds",
                                format_excerpt(cell).text);
    return r < 0 ? r : trace_seconds(seconds, ret, error);
}

static int read_whole(Sheet *sheet, const char *cell, int64_t min, int64_t max, int64_t *ret, Error *error) {
    double number;
    int r = sheet_number(sheet, cell, &number, error);
    if (r < 0)
        return r;
    if (number < (double)min || number > (double)max || number != floor(number))
        return error_set(error, ERANGE, "%s is not a whole number from %" PRId64 " to %" PRId64, cell, min,
                         max);
    *ret = (int64_t)number;
    return 0;
}

static int read_size(Sheet *sheet, const char *cell, int64_t *ret, Error *error) {
    int r = read_whole(sheet, cell, 0, INT64_C(1) << 60, ret, error);
    return r == -EINVAL ? parse_size(cell, ret, error) : r;
}

static int read_cpu_demand(Sheet *sheet, const char *cell, float *ret, Error *error) {
    double number;
    int r = sheet_number(sheet, cell, &number, error);
    if (r < 0)
        return r;
    if (number < 0 || number > UINT16_MAX)
        return error_set(error, ERANGE, "%s is not from 0 to %d", cell, UINT16_MAX);
    *ret = (float)number;
    return 0;
}

static int read_cell(Sheet *sheet, Column column, const char *cell, TraceJob *job, Error *error) {
    JobTerms *terms = &job->terms;
    int64_t whole = 0;
    int r = 0, choice = 0;
    switch (column) {
    case COLUMN_ID:
        job->id = csv_unguard(cell);
        break;
    case COLUMN_USER:
        job->user = csv_unguard(cell);
        break;
    case COLUMN_KIND:
        job->kind = csv_unguard(cell);
        break;
    case COLUMN_SUBMIT:
        return read_time(sheet, cell, &terms->submitted_at, error);
    case COLUMN_NEAR:
        return read_time(sheet, cell, &job->near_at, error);
    case COLUMN_IN:
        return read_time(sheet, cell, &job->in_at, error);
    case COLUMN_CLOSED:
        return read_time(sheet, cell, &job->closed_at, error);
    case COLUMN_RUNTIME:
        return read_time(sheet, cell, &job->run_usec, error);
    case COLUMN_ESTIMATE:
        return read_time(sheet, cell, &terms->estimate_usec, error);
    case COLUMN_CPU_DEMAND:
        return read_cpu_demand(sheet, cell, &job->cpu_demand, error);
    case COLUMN_MEMORY:
        return read_size(sheet, cell, &terms->memory_bytes, error);
    case COLUMN_BANDWIDTH:
        return read_size(sheet, cell, &terms->bandwidth, error);
    case COLUMN_MUST_FINISH:
        return parse_boolean(cell, &terms->must_finish, error);
    case COLUMN_CPUS:
        r = read_whole(sheet, cell, 1, UINT16_MAX, &whole, error);
        terms->cpus = (uint16_t)whole;
        break;
    case COLUMN_SLA:
        r = read_whole(sheet, cell, 0, UINT8_MAX, &whole, error);
        terms->sla = (uint8_t)whole;
        break;
    case COLUMN_PRIORITY:
        r = read_whole(sheet, cell, INT16_MIN, INT16_MAX, &whole, error);
        terms->priority = (int16_t)whole;
        break;
    case COLUMN_UID:
        r = read_whole(sheet, cell, 0, UINT32_MAX, &whole, error);
        job->uid = (uint32_t)whole;
        break;
    case COLUMN_PREEMPT:
        r = parse_choice(cell, preempt_names, &choice, error);
        terms->preempt = (Preempt)choice;
        break;
    case COLUMN_AFTER:
    case COLUMN_AFTER_ANY:
        break; /* read once the job is in the trace */
    }
    return r;
}

/* What programs write for a time that never came. Under a name it could be a name. */
static bool is_empty(Column column, const char *cell) {
    static const char *const nothing[] = {"-", "NA", "N/A", "NaN", "null", "none", NULL};
    return !*cell || (column > COLUMN_KIND && *cell > ',' && name_index(nothing, cell) >= 0);
}

/* A user may be near or in before the job is submitted. */
static int settle_window(TraceJob *job, Error *error) {
    if (!job->user && job->closed_at != USEC_NEVER)
        return error_set(error, EINVAL, "user: a job with a closed time needs one");
    if (!job->user || MIN(MIN(job->near_at, job->in_at), job->closed_at) == USEC_NEVER) {
        job->user = NULL;
        job->near_at = job->in_at = job->closed_at = USEC_NEVER;
        return 0;
    }
    if (job->closed_at < job->terms.submitted_at)
        return error_set(error, EINVAL, "closed is before submit");
    if (job->in_at != USEC_NEVER && job->closed_at < job->in_at)
        return error_set(error, EINVAL, "closed is before in");
    if (job->near_at != USEC_NEVER && MIN(job->in_at, job->closed_at) < job->near_at)
        return error_set(error, EINVAL, "%s is before near", job->in_at < job->near_at ? "in" : "closed");
    job->near_at = MAX(job->near_at, job->terms.submitted_at);
    job->in_at = MAX(job->in_at, job->terms.submitted_at);
    return 0;
}

static int check_width(const Reader *reader, Error *error) {
    const Sheet *sheet = &reader->sheet;
    size_t count = sheet->count;
    while (count > reader->width && !*sheet->cells[count - 1])
        count--;
    if (count > reader->width)
        return error_set(error, EINVAL, "it has %zu cells and the header %zu; quote a cell that holds a %s",
                         count, reader->width, sheet->separator == ',' ? "comma" : "separator");
    if (count < reader->width && sheet->separator == ' ')
        return error_set(error, EINVAL, "it has %zu cells and the header %zu; write - for an empty one",
                         count, reader->width);
    return 0;
}

/* Returns 1 for a row of totals or means, whose name and run time both say so, and 0 for a job. */
static int read_summary(Reader *reader, Trace *trace, Error *error) {
    Sheet *sheet = &reader->sheet;
    const char *id = sheet_cell(sheet, reader->places[COLUMN_ID]);
    const char *cell = sheet_cell(sheet, reader->places[COLUMN_RUNTIME]), *label = id;
    for (size_t i = 0; !*label; i++)
        label = sheet->cells[i];
    HeadingKind kind = heading_kind(label);
    if (kind != HEADING_TOTAL && kind != HEADING_AVERAGE)
        return 0;
    double runtime = 0;
    double expected = trace->work_seconds / (kind == HEADING_TOTAL ? 1 : (double)MAX(trace->count, 1));
    bool adds_up = !*cell || (sheet_number(sheet, cell, &runtime, error) >= 0 &&
                              fabs(runtime - expected) <= fmin(0.5, expected / 20));
    /* A kind may be called "sum". */
    if (adds_up && trace->count > 0 && !index_find(&trace->names, label)) {
        reader->summary_line = reader->summary_line ?: sheet->line;
        if (trace->left_out.count < LEFT_OUT_MAX)
            strv_push_owned(&trace->left_out, string_format("row \"%s\"", format_excerpt(label).text));
        return 1;
    }
    if (kind == HEADING_TOTAL && label != sheet_cell(sheet, reader->places[COLUMN_KIND]))
        return error_set(error, EINVAL, "a row of totals is not a job; remove it");
    return 0;
}

/* Returns 1 for a row under the header that gives units such as "s", and 0 for a job. */
static int read_units(const Reader *reader, Error *error) {
    for (Column column = 0; column < COLUMN_COUNT; column++) {
        const char *cell = sheet_cell(&reader->sheet, reader->places[column]);
        if (strpbrk(cell, "0123456789") || (column == COLUMN_ID && *cell && !streq(cell, "-")))
            return 0;
    }
    for (Column column = COLUMN_SUBMIT; column < COLUMN_COUNT; column++) {
        const char *cell = sheet_cell(&reader->sheet, reader->places[column]);
        if (is_unit(cell) && !is_own_unit(cell))
            return error_set(error, EINVAL, "%s: times are in seconds and sizes in bytes, not in %s",
                             column_names[column], format_excerpt(cell).text);
    }
    return 1;
}

static int read_job(Reader *reader, Trace *trace, Error *error) {
    Sheet *sheet = &reader->sheet;
    TraceJob job = TRACE_JOB_INIT;
    job.line = (uint32_t)sheet->line;
    int r = check_width(reader, error);
    if (r < 0)
        return r;
    if (trace->count == 0 && (r = read_units(reader, error)) != 0)
        return r;
    if ((r = read_summary(reader, trace, error)) != 0)
        return r;
    if (reader->summary_line > 0)
        return error_set(error, EINVAL,
                         "a job follows the totals or means on line %zu; remove or rename them",
                         reader->summary_line);
    for (Column column = 0; column < COLUMN_COUNT; column++) {
        const char *cell = sheet_cell(sheet, reader->places[column]);
        if (!is_empty(column, cell))
            r = read_cell(sheet, column, cell, &job, error);
        else if (column == COLUMN_SUBMIT || column == COLUMN_RUNTIME)
            r = error_set(error, EINVAL, "every job needs one, but the cell is empty");
        if (r < 0)
            return error_prefix(error, r, "%s", column_names[column]);
    }
    if ((r = settle_window(&job, error)) < 0 || (r = trace_add(trace, job, error)) < 0)
        return r;
    for (Column column = COLUMN_AFTER; column <= COLUMN_AFTER_ANY; column++) {
        const char *cell = sheet_cell(sheet, reader->places[column]);
        if (!is_empty(column, cell))
            trace_add_after(trace, csv_unguard(cell), column == COLUMN_AFTER_ANY);
    }
    return 0;
}

static int read_table(const char *text, size_t size, Trace *trace, Error *error) {
    Reader reader = {};
    int r = sheet_open(&reader.sheet, text, size, error);
    if (r >= 0)
        r = read_header(&reader, error);
    if (r >= 0)
        r = check_other_columns(&reader, trace, error);
    while (r >= 0 && (r = sheet_next(&reader.sheet, error)) > 0) {
        r = read_job(&reader, trace, error);
        if (r < 0)
            error_prefix(error, r, "line %zu", reader.sheet.line);
    }
    sheet_close(&reader.sheet);
    return r;
}

int trace_parse(const char *name, const char *text, size_t size, Trace *trace, Error *error) {
    bool is_log = strcasecmp(strrchr(name, '.') ?: "", ".swf") == 0 || swf_recognise(text, size);
    int r = (is_log ? swf_parse : read_table)(text, size, trace, error);
    if (r >= 0)
        r = trace_finish(trace, error);
    return r < 0 ? error_prefix(error, r, "%s", name) : 0;
}

void trace_write_time(FILE *out, usec_t time) {
    if (time == USEC_NEVER)
        fputc(',', out);
    else if (time % USEC_PER_MSEC == 0)
        fprintf(out, ",%" PRId64 ".%03" PRId64, time / USEC_PER_SEC, time % USEC_PER_SEC / USEC_PER_MSEC);
    else
        fprintf(out, ",%" PRId64 ".%06" PRId64, time / USEC_PER_SEC, time % USEC_PER_SEC);
}

void trace_write(const Trace *trace, FILE *out) {
    for (Column column = 0; column <= COLUMN_RUNTIME; column++)
        fprintf(out, "%s%s", column > 0 ? "," : "", column_names[column]);
    fputs(trace->after_count > 0 ? ",after,after_any\n" : "\n", out);
    for (const TraceJob *job = trace->jobs; job < trace->jobs + trace->count; job++) {
        csv_write_field(out, job->id);
        fputc(',', out);
        csv_write_field(out, job->user ?: "");
        fputc(',', out);
        csv_write_field(out, job->kind);
        usec_t times[] = {job->terms.submitted_at, job->near_at, job->in_at, job->closed_at, job->run_usec};
        for (size_t i = 0; i < COUNT_OF(times); i++)
            trace_write_time(out, times[i]);
        for (int any = 0; any <= 1 && trace->after_count > 0; any++) {
            fputc(',', out);
            csv_write_field(out, trace_after(trace, job, any) ?: "");
        }
        fputc('\n', out);
    }
}
