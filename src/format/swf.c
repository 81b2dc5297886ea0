#include "format/swf.h"

#include <math.h>

#include "base/memory.h"
#include "format/sheet.h"

#define SWF_FIELDS 18

enum {
    SWF_NUMBER = 0,
    SWF_SUBMIT = 1,
    SWF_RUN_TIME = 3,
    SWF_PROCESSORS = 4,
    SWF_MEMORY = 6, /* in KiB, for each processor */
    SWF_REQUESTED_PROCESSORS = 7,
    SWF_REQUESTED_TIME = 8,
    SWF_REQUESTED_MEMORY = 9,
    SWF_USER = 11,
    SWF_EXECUTABLE = 13,
};

static int read_fields(Sheet *sheet, double fields[SWF_FIELDS], Error *error) {
    if (sheet->count != SWF_FIELDS)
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

static int open_log(Sheet *sheet, const char *text, size_t size, Error *error) {
    int r = sheet_open(sheet, text, size, error);
    sheet->separator = ' ';
    sheet->comment = ';';
    return r;
}

bool swf_recognise(const char *text, size_t size) {
    CLEANUP(sheet_close) Sheet sheet = {};
    double fields[SWF_FIELDS];
    Error ignored;
    return open_log(&sheet, text, size, &ignored) >= 0 && sheet_next(&sheet, &ignored) > 0 &&
           read_fields(&sheet, fields, &ignored) >= 0;
}

static int read_job(Sheet *sheet, Trace *trace, Error *error) {
    double fields[SWF_FIELDS];
    int r = read_fields(sheet, fields, error);
    if (r < 0)
        return r;
    double cpus = fields[SWF_PROCESSORS] >= 1 ? fields[SWF_PROCESSORS] : fields[SWF_REQUESTED_PROCESSORS];
    if (fields[SWF_RUN_TIME] < 0 || fields[SWF_SUBMIT] < 0 || cpus < 1) {
        trace->skipped++;
        return 0;
    }

    TraceJob job = TRACE_JOB_INIT;
    if ((r = trace_seconds(fields[SWF_SUBMIT], &job.terms.submitted_at, error)) < 0 ||
        (r = trace_seconds(fields[SWF_RUN_TIME], &job.run_usec, error)) < 0 ||
        (r = trace_seconds(fmax(fields[SWF_REQUESTED_TIME], 0), &job.terms.estimate_usec, error)) < 0)
        return r;
    double memory = fields[SWF_MEMORY] > 0 ? fields[SWF_MEMORY] : fields[SWF_REQUESTED_MEMORY];
    job.id = sheet->cells[SWF_NUMBER];
    job.line = (uint32_t)sheet->line;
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

int swf_parse(const char *text, size_t size, Trace *trace, Error *error) {
    CLEANUP(sheet_close) Sheet sheet = {};
    int r = open_log(&sheet, text, size, error);
    while (r >= 0 && (r = sheet_next(&sheet, error)) > 0) {
        r = read_job(&sheet, trace, error);
        if (r < 0)
            return error_prefix(error, r, "line %zu", sheet.line);
    }
    return r;
}
