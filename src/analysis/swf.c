#include "analysis/swf.h"

#include <ctype.h>
#include <math.h>

#include "analysis/sheet.h"
#include "base/memory.h"

#define SWF_FIELDS 18
#define HEADER_ROWS_MAX 10

enum {
    SWF_NUMBER = 0,
    SWF_SUBMIT = 1,
    SWF_RUN_TIME = 3,
    SWF_PROCESSORS = 4,
    SWF_MEMORY = 6, /* in KiB, for each processor */
    SWF_REQUESTED_PROCESSORS = 7,
    SWF_REQUESTED_TIME = 8,
    SWF_REQUESTED_MEMORY = 9,
    SWF_STATUS = 10,
    SWF_USER = 11,
    SWF_EXECUTABLE = 13,
};

/* A job that was swapped out may have a line for each part, with or without one for the whole. */
#define STATUS_PART_FIRST 2
#define STATUS_PART_LAST 4

typedef struct Record {
    double fields[SWF_FIELDS];
    char *id;
    uint32_t line;
    bool has_whole; /* of parts: their job has a line of its own */
} Record;

typedef struct Parts {
    Index by_id; /* the first part of each job, with the run time of all */
    Record **in_order;
    size_t count;
} Parts;

static int compare_ids(const void *a, const void *b) {
    return strcmp(((const Record *)a)->id, ((const Record *)b)->id);
}

static void record_free(void *record) {
    free(((Record *)record)->id);
    free(record);
}

static void parts_clear(Parts *parts) {
    index_clear(&parts->by_id, record_free);
    free(parts->in_order);
}

/* Some sites add fields of their own after these. */
static int read_fields(Sheet *sheet, double fields[SWF_FIELDS], Error *error) {
    if (sheet->lines.number != sheet->line)
        return error_set(error, EINVAL, "a quote is opened and not closed on this line");
    if (sheet->count < SWF_FIELDS)
        return error_set(error, EINVAL,
                         "a job in the Standard Workload Format has %d numbers, and this has %zu", SWF_FIELDS,
                         sheet->count);
    for (size_t i = 0; i < SWF_FIELDS; i++) {
        int r = sheet_number(sheet, sheet->cells[i], &fields[i], error);
        if (r < 0)
            return error_prefix(error, r, "field %zu", i + 1);
    }
    return 0;
}

/* A title, or the fields' names or numbers. */
static bool is_header(Sheet *sheet) {
    size_t numbers = 0, in_place = 0;
    for (size_t i = 0; i < sheet->count; i++) {
        double number = 0;
        numbers += sheet_number(sheet, sheet->cells[i], &number, &(Error){}) >= 0;
        in_place += number == (double)i + 1;
    }
    return in_place >= SWF_FIELDS ||
           (2 * numbers <= sheet->count && !isdigit((unsigned char)*sheet->cells[0]));
}

/* Moves to the first job. Returns 1, or 0 if there is none. */
static int open_log(Sheet *sheet, const char *text, size_t size, size_t *ret_headers, Error *error) {
    int r = sheet_open(sheet, text, size, error);
    if (r < 0)
        return r;
    sheet->separator = ' ';
    sheet->comment = ';';
    size_t headers = 0;
    while ((r = sheet_next(sheet, error)) > 0 && headers < HEADER_ROWS_MAX && is_header(sheet))
        headers++;
    *ret_headers = headers;
    return r;
}

bool swf_recognise(const char *text, size_t size) {
    CLEANUP(sheet_close) Sheet sheet = {};
    double fields[SWF_FIELDS];
    size_t headers, unknown = 0;
    Error ignored;
    if (open_log(&sheet, text, size, &headers, &ignored) <= 0 || read_fields(&sheet, fields, &ignored) < 0)
        return false;
    for (size_t i = 0; i < SWF_FIELDS; i++)
        unknown += fields[i] == -1;
    /* A wide table also has a header and numbers, but -1 only for a priority. */
    return headers == 0 || unknown > 1;
}

static int add_job(const Record *record, Trace *trace, Error *error) {
    const double *fields = record->fields;
    double cpus = fields[SWF_PROCESSORS] >= 1 ? fields[SWF_PROCESSORS] : fields[SWF_REQUESTED_PROCESSORS];
    if (fields[SWF_RUN_TIME] < 0 || fields[SWF_SUBMIT] < 0 || cpus < 1) {
        trace->skipped++;
        return 0;
    }

    TraceJob job = TRACE_JOB_INIT;
    int r;
    if ((r = trace_seconds(fields[SWF_SUBMIT], &job.terms.submitted_at, error)) < 0 ||
        (r = trace_seconds(fields[SWF_RUN_TIME], &job.run_usec, error)) < 0 ||
        (r = trace_seconds(fmax(fields[SWF_REQUESTED_TIME], 0), &job.terms.estimate_usec, error)) < 0)
        return r;
    double memory = fields[SWF_MEMORY] > 0 ? fields[SWF_MEMORY] : fields[SWF_REQUESTED_MEMORY];
    job.id = record->id;
    job.line = record->line;
    job.uid = (uint32_t)CLAMP(fields[SWF_USER], 0, UINT32_MAX);
    job.terms.cpus = (uint16_t)fmin(cpus, UINT16_MAX);
    job.terms.memory_bytes = (int64_t)CLAMP(memory * cpus * 1024, 0, 0x1p60);

    /* Where a log names no programs, a user's jobs of one width and requested time are most alike. */
    CLEANUP(freep)
    char *kind = fields[SWF_EXECUTABLE] >= 0
                     ? string_format("program %.0f", fields[SWF_EXECUTABLE])
                     : string_format("%.0f x %.0fs", cpus, fields[SWF_REQUESTED_TIME]);
    job.kind = kind;
    return trace_add(trace, job, error);
}

static int add_part(Parts *parts, const Record *part, Error *error) {
    Record *first = index_find(&parts->by_id, part);
    if (first) {
        double *sum = &first->fields[SWF_RUN_TIME], run = part->fields[SWF_RUN_TIME];
        *sum = *sum < 0 || run < 0 ? -1 : *sum + run;
        return 0;
    }
    if (parts->count == TRACE_JOBS_MAX)
        return error_set(error, EFBIG, "a trace may have at most %d jobs", TRACE_JOBS_MAX);
    first = NEW(Record);
    *first = *part;
    first->id = string_copy(part->id);
    index_add(&parts->by_id, first);
    GROW(parts->in_order, parts->count);
    parts->in_order[parts->count++] = first;
    return 0;
}

static int read_line(Sheet *sheet, Parts *parts, Trace *trace, Error *error) {
    Record record = {.id = sheet->cells[SWF_NUMBER], .line = (uint32_t)sheet->line};
    int r = read_fields(sheet, record.fields, error);
    if (r < 0)
        return r;
    double status = record.fields[SWF_STATUS];
    return status >= STATUS_PART_FIRST && status <= STATUS_PART_LAST ? add_part(parts, &record, error)
                                                                     : add_job(&record, trace, error);
}

static int add_jobs_of_parts(const Parts *parts, Trace *trace, Error *error) {
    for (size_t i = 0; i < trace->count; i++) {
        Record *first = index_find(&parts->by_id, &(Record){.id = (char *)trace->jobs[i].id});
        if (first)
            first->has_whole = true;
    }
    for (size_t i = 0; i < parts->count; i++) {
        const Record *first = parts->in_order[i];
        int r = first->has_whole ? 0 : add_job(first, trace, error);
        if (r < 0)
            return error_prefix(error, r, "line %u", first->line);
    }
    return 0;
}

int swf_parse(const char *text, size_t size, Trace *trace, Error *error) {
    CLEANUP(sheet_close) Sheet sheet = {};
    CLEANUP(parts_clear) Parts parts = {.by_id.compare = compare_ids};
    int r = open_log(&sheet, text, size, &(size_t){0}, error);
    for (; r > 0; r = sheet_next(&sheet, error))
        if ((r = read_line(&sheet, &parts, trace, error)) < 0)
            return error_prefix(error, r, "line %zu", sheet.line);
    return r < 0 ? r : add_jobs_of_parts(&parts, trace, error);
}
