/* Sheets, traces and matrices, and what prints users' text in tables and charts. */
#include <math.h>

#include "analysis/chart.h"
#include "analysis/matrix.h"
#include "analysis/sheet.h"
#include "analysis/trace.h"
#include "base/text.h"
#include "format/csv.h"
#include "format/table.h"
#include "fuzz.h"

static void fuzz_sheet(const char *text, size_t size) {
    CLEANUP(sheet_close) Sheet sheet = {};
    if (!accepted(sheet_open(&sheet, text, size, &error)))
        return;
    int r;
    while ((r = sheet_next(&sheet, &error)) > 0)
        for (size_t i = 0; i < sheet.count; i++) {
            double number;
            if (accepted(sheet_number(&sheet, sheet.cells[i], &number, &error)))
                REQUIRE(isfinite(number));
        }
    accepted(r);
}

/* A cell loses the blanks around it, and nothing else. */
static void fuzz_field(const char *text, size_t size) {
    CLEANUP(freep) char *field = text_trimmed(text, strlen(text));
    CLEANUP(printed_clear) Printed row;
    fputs("first,", printed_open(&row));
    csv_write_field(row.out, field);
    fflush(row.out);
    CLEANUP(sheet_close) Sheet sheet = {};
    REQUIRE(sheet_open(&sheet, row.text, row.size, &error) == 0);
    sheet.separator = ',';
    REQUIRE(sheet_next(&sheet, &error) == 1 && sheet.count == 2);
    REQUIRE(streq(csv_unguard(sheet.cells[1]), field));
}

static void read_trace(const char *name, const char *text, size_t size) {
    CLEANUP(trace_clear) Trace trace = {}, again = {};
    if (!accepted(trace_parse(name, text, size, &trace, &error)))
        return;
    CLEANUP(printed_clear) Printed written;
    trace_write(&trace, printed_open(&written));
    fflush(written.out);
    REQUIRE(trace_parse("again.csv", written.text, written.size, &again, &error) >= 0);
    REQUIRE(again.count == trace.count);
    for (size_t i = 0; i < trace.count; i++) {
        const TraceJob *a = &trace.jobs[i], *b = &again.jobs[i];
        REQUIRE(a->terms.submitted_at == b->terms.submitted_at && a->run_usec == b->run_usec);
        REQUIRE(a->near_at == b->near_at && a->in_at == b->in_at && a->closed_at == b->closed_at);
        REQUIRE(streq(a->id, b->id) && streq(a->kind, b->kind) && streq(a->user ?: "", b->user ?: ""));
    }
    REQUIRE(again.dependency_count == trace.dependency_count);
    for (size_t i = 0; i < trace.dependency_count; i++) {
        TraceDependency a = trace.dependencies[i], b = again.dependencies[i];
        REQUIRE(a.earlier < a.job && a.job == b.job && a.earlier == b.earlier && a.any == b.any);
    }
}

static void fuzz_trace(const char *text, size_t size) {
    read_trace("trace.csv", text, size);
}

static void fuzz_swf(const char *text, size_t size) {
    read_trace("log.swf", text, size);
}

/* The first byte is --machines. */
static void fuzz_matrix(const char *text, size_t size) {
    CLEANUP(named_matrix_clear) NamedMatrix named = {};
    if (size == 0 || !accepted(matrix_parse(text + 1, size - 1, *text & 7, &named, &error)))
        return;
    const Matrix *matrix = &named.matrix;
    REQUIRE(matrix->jobs > 0 && matrix->machines > 0);
    REQUIRE(named.jobs.count == 0 || named.jobs.count == matrix->jobs);
    REQUIRE(named.machines.count == 0 || named.machines.count == matrix->machines);
    for (size_t i = 0; i < matrix->jobs * matrix->machines; i++)
        REQUIRE(matrix->times[i] >= 0 && matrix->times[i] <= MATRIX_TIME_MAX);
}

static void fuzz_table(const char *text, size_t size) {
    static const TableColumn columns[] = {{"A", .right = true}, {"B", .spare = 1}, {"C", .shrinks = true}};
    CLEANUP(strv_clear) Strv cells = lines_of(text, COUNT_OF(columns));
    CLEANUP(table_freep) Table *table = table_new(columns, COUNT_OF(columns));
    for (size_t i = 0; i < cells.count - cells.count % COUNT_OF(columns); i++)
        table_add(table, COLOUR_NONE, cells.items[i]);
    CLEANUP(printed_clear) Printed printed;
    table_print(table, (TableStyle){.width = size % 100}, printed_open(&printed));
    fflush(printed.out);
    REQUIRE(!strpbrk(printed.text, "\033\r\b"));
}

static void fuzz_chart(const char *text, size_t size) {
    static const ChartPoint points[] = {{0, 1}, {1, 2}};
    const Chart chart = {CHART_BARS, text, text, text, false, &(ChartSeries){text, points, 2}, 1, &text, 1};
    CLEANUP(printed_clear) Printed printed;
    chart_write(&chart, printed_open(&printed));
    fflush(printed.out);
    REQUIRE(!strstr(printed.text, "<script"));
}

const Parser parsers[] = {{'s', fuzz_sheet},  {'f', fuzz_field}, {'t', fuzz_trace}, {'w', fuzz_swf},
                          {'m', fuzz_matrix}, {'a', fuzz_table}, {'c', fuzz_chart}, {}};
