#include "analysis/matrix.h"

#include <ctype.h>

#include "analysis/heading.h"
#include "analysis/matrix_review.h"
#include "analysis/sheet.h"
#include "base/memory.h"
#include "core/model.h"
#include "format/units.h"

#define COLUMNS_MAX (2 * (size_t)MATRIX_MACHINES_MAX)
#define NO_COLUMN SIZE_MAX

typedef struct Reader {
    Sheet sheet;
    NamedMatrix named;
    size_t count;         /* of the times so far */
    Strv header;          /* the last row above the times; then a heading for each column, or none */
    Strv units;           /* from a row under the header */
    size_t margin, width; /* the table is in the columns between them */
    size_t label;         /* the column that names the jobs, or NO_COLUMN */
    bool is_machine[COLUMNS_MAX];
} Reader;

void named_matrix_clear(NamedMatrix *named) {
    matrix_clear(&named->matrix);
    strv_clear(&named->jobs);
    strv_clear(&named->machines);
    strv_clear(&named->left_out);
}

static void reader_clear(Reader *reader) {
    sheet_close(&reader->sheet);
    named_matrix_clear(&reader->named);
    strv_clear(&reader->header);
    strv_clear(&reader->units);
}

static bool is_number(Sheet *sheet, const char *cell) {
    return sheet_number(sheet, cell, &(double){0}, &(Error){}) != -EINVAL;
}

/* Without the empty cells at the end, which spreadsheets add. */
static size_t row_width(const Sheet *sheet) {
    size_t width = sheet->count;
    while (!*sheet->cells[width - 1])
        width--;
    return width;
}

static size_t row_margin(const Sheet *sheet) {
    size_t margin = 0;
    while (!*sheet->cells[margin])
        margin++;
    return margin;
}

static bool is_one_of(const char *cell, const char *const *words) {
    return name_index(words, cell) >= 0;
}

static bool is_gap(const char *cell) {
    return is_one_of(cell, STRINGS("na", "n/a", "#n/a", "nan", "inf", "null", "none", "-", "?"));
}

/* A number, or a slip such as "20s", which must be refused and not passed over as a word. */
static bool is_meant_as_time(const char *cell) {
    return isdigit((unsigned char)cell[strspn(cell, "+-.,~<> ")]);
}

/* A heading that makes its column one of labels, even if they are numbers. */
static bool heads_labels(const char *cell) {
    return !*cell || is_one_of(cell, STRINGS("#", "Unnamed: 0")) || strchr(cell, '\\') ||
           heading_kind(cell) == HEADING_LABEL;
}

static bool counts_machines(const Sheet *sheet) {
    size_t width = row_width(sheet), first = streq(sheet_cell(sheet, 1), "1");
    for (size_t column = 1; column < width; column++) {
        char expected[24];
        snprintf(expected, sizeof(expected), "%zu", first + column - 1);
        if (!streq(sheet->cells[column], expected))
            return false;
    }
    return true;
}

/* A header with numbers for names, which its corner gives away. */
static bool numbers_machines(const Reader *reader) {
    const Sheet *sheet = &reader->sheet;
    const char *corner = sheet->cells[0];
    size_t width = row_width(sheet);
    if (width < 3 || !(heads_labels(corner) || is_one_of(corner, STRINGS("machine", "machines"))))
        return false;
    if (counts_machines(sheet))
        return true;
    CLEANUP(sheet_close) Sheet ahead = sheet_fork(sheet);
    /* A job may well be called "index" or "label". */
    bool is_corner =
        is_one_of(corner, STRINGS("", "#", "id", "job", "jobs", "task", "tasks", "name", "machine"));
    if (!is_corner || reader->header.count + 1 >= width || sheet_next(&ahead, &(Error){}) <= 0)
        return false;
    return !heads_labels(ahead.cells[0]) && (*corner || !is_number(&ahead, ahead.cells[0]));
}

/* A row with a name under a header is a job, whatever it has for times. */
static bool stands_under_header(const Reader *reader) {
    const Sheet *sheet = &reader->sheet;
    const Strv *header = &reader->header;
    if (header->count < 2 || header->count != sheet->count || heads_labels(sheet->cells[0]))
        return false;
    if (*header->items[0] && heads_labels(header->items[0]) && sheet->separator != ' ')
        return true;
    return is_meant_as_time(sheet->cells[1]) || is_gap(sheet->cells[1]);
}

/* A row of mistyped times must be refused, and not skipped as a title. So one with any number counts, unless
 * it is mostly words, as a title split at its spaces is. */
static bool holds_times(Reader *reader) {
    Sheet *sheet = &reader->sheet;
    size_t numbers = 0, words = 0;
    for (size_t column = 0; column < sheet->count; column++) {
        const char *cell = sheet->cells[column];
        if (is_number(sheet, cell))
            numbers++;
        else
            words += *cell != '\0';
    }
    bool prose = sheet->separator == ' ' && words > numbers && !isdigit((unsigned char)*sheet->cells[0]);
    return (numbers > 0 && !prose && !numbers_machines(reader)) || stands_under_header(reader);
}

/* A row under the header with no job's name, and with units such as "s" or the same in each column. */
static bool gives_units(const Sheet *sheet, const Strv *header) {
    size_t width = row_width(sheet), alike = 1, units = 0;
    if (width < 3 || width > header->count)
        return false;
    for (size_t column = 1; column < width; column++) {
        units += heading_as_unit(sheet->cells[column]) > 0;
        alike += column > 1 && streq(sheet->cells[column], sheet->cells[1]);
    }
    return (units >= 2 ||
            (alike == width - 1 && width == header->count && !is_meant_as_time(sheet->cells[1]))) &&
           (is_one_of(sheet->cells[0], STRINGS("", "unit", "units")) ||
            streq(sheet->cells[0], sheet->cells[1]));
}

static int find_first_row(Reader *reader, Error *error) {
    Sheet *sheet = &reader->sheet;
    int r;
    while ((r = sheet_next(sheet, error)) > 0) {
        if (gives_units(sheet, &reader->header)) {
            strv_clear(&reader->units);
            for (size_t column = 0; column < sheet->count; column++)
                strv_push(&reader->units, sheet->cells[column]);
            continue;
        }
        if (holds_times(reader))
            return 0;
        strv_clear(&reader->header);
        for (size_t column = 0, width = row_width(sheet); column < width; column++)
            strv_push(&reader->header, sheet->cells[column]);
    }
    return r ?: error_set(error, EINVAL, "there are no times; give a row of numbers for each job");
}

/* Whether the next row begins with a number, which makes a word above it a mistyped time and not a name. */
static bool number_follows(const Sheet *sheet, size_t column) {
    CLEANUP(sheet_close) Sheet ahead = sheet_fork(sheet);
    return sheet_next(&ahead, &(Error){}) > 0 && is_number(&ahead, sheet_cell(&ahead, column));
}

/* Decides from the first row of times whether the row above it is a header or a title, and leaves a heading
 * for each column or none. */
static int find_extent(Reader *reader, Error *error) {
    Sheet *sheet = &reader->sheet;
    Strv *header = &reader->header;
    size_t width = row_width(sheet), margin = row_margin(sheet);
    bool cornered = header->count > 1 && *header->items[0] && heads_labels(header->items[0]) &&
                    (sheet->separator != ' ' || header->count + 1 == width);
    bool headed = cornered || (header->count > 1 && header->count + 1 >= width);
    /* Under a heading, an empty cell is a missing time. */
    for (size_t column = margin; headed && column-- > 0;)
        if (column < header->count && *header->items[column])
            margin = column;
    const char *first = sheet->cells[margin];
    bool named = *first && !is_number(sheet, first) && !is_gap(first) && !number_follows(sheet, margin);
    if (named && !cornered && header->count == width - 1 && (header->count == 1 || *header->items[0])) {
        /* R writes no corner. */
        strv_push(header, "");
        char *corner = header->items[width - 1];
        memmove(header->items + 1, header->items, (width - 1) * sizeof(char *));
        header->items[0] = corner;
    } else if (cornered || (headed && !*header->items[0] && margin < header->count && named)) {
        while (header->count < width)
            strv_push(header, "");
    } else if (header->count < width || (header->count > width && (!headed || sheet->separator == ' '))) {
        strv_clear(header);
    }
    if (header->count > 0 && margin < header->count && heads_labels(header->items[margin]))
        named = true;
    reader->margin = margin;
    reader->width = MAX(width, header->count);
    reader->label = sheet->names[0] = named ? margin : NO_COLUMN;
    if (reader->width > COLUMNS_MAX)
        return error_set(error, EINVAL, "line %zu has %zu cells, and there may be 1 to %d machines",
                         sheet->line, reader->width, MATRIX_MACHINES_MAX);
    return 0;
}

/* Marks the columns in which some row has a time, or what was meant for one. */
static void find_times(Reader *reader) {
    CLEANUP(sheet_close) Sheet ahead = sheet_fork(&reader->sheet);
    size_t unseen = reader->width - reader->margin - (reader->label != NO_COLUMN);
    const Sheet *row = &reader->sheet;
    do {
        for (size_t column = reader->margin; column < MIN(reader->width, row->count); column++)
            if (column != reader->label && !reader->is_machine[column] &&
                is_meant_as_time(row->cells[column])) {
                reader->is_machine[column] = true;
                unseen--;
            }
        row = &ahead;
    } while (unseen > 0 && sheet_next(&ahead, &(Error){}) > 0);
}

static usec_t unit_of(const Reader *reader, size_t column) {
    return heading_as_unit(column < reader->units.count ? reader->units.items[column] : "")
               ?: heading_unit(reader->header.items[column]);
}

static int check_units(const Reader *reader, Error *error) {
    size_t first = NO_COLUMN;
    for (size_t column = reader->margin; column < reader->header.count; column++) {
        if (!reader->is_machine[column] || unit_of(reader, column) == 0)
            continue;
        first = MIN(first, column);
        if (unit_of(reader, column) != unit_of(reader, first))
            return error_set(error, EINVAL, "columns \"%s\" and \"%s\" have different units; use one for all",
                             format_excerpt(reader->header.items[first]).text,
                             format_excerpt(reader->header.items[column]).text);
    }
    return 0;
}

/* What only a column's numbers can show is left to matrix_review(). */
static void choose_by_headings(Reader *reader) {
    find_times(reader);
    for (size_t column = reader->margin; column < reader->width; column++) {
        const char *heading = reader->header.items[column];
        HeadingKind kind = heading_kind(heading);
        if (kind == HEADING_LABEL && reader->label == NO_COLUMN)
            reader->label = reader->sheet.names[0] = column;
        reader->is_machine[column] &=
            kind == HEADING_PLAIN || kind == HEADING_EXTREME || kind == HEADING_UNSURE;
        if (reader->is_machine[column])
            strv_push(&reader->named.machines, heading);
        else if (column != reader->label && *heading)
            strv_push_owned(&reader->named.left_out,
                            string_format("column \"%s\"", format_excerpt(heading).text));
    }
}

static int find_columns(Reader *reader, Error *error) {
    const Sheet *sheet = &reader->sheet;
    int r = find_extent(reader, error);
    if (r < 0)
        return r;
    if (reader->header.count > 0)
        choose_by_headings(reader);
    size_t machines = 0;
    for (size_t column = reader->margin; column < reader->width; column++) {
        reader->is_machine[column] |= reader->header.count == 0 && column != reader->label;
        machines += reader->is_machine[column];
        /* Rows that are all short may lack any of the columns. */
        if (column >= sheet->count && heading_kind(reader->header.items[column]) != HEADING_DETAIL)
            return error_set(error, EINVAL, "line %zu has %zu cells, but the header has %zu", sheet->line,
                             row_width(sheet), reader->width);
    }
    reader->named.matrix.machines = machines;
    if (machines < 1 || machines > MATRIX_MACHINES_MAX)
        return error_set(error, EINVAL, "line %zu has %zu times, and there may be 1 to %d machines",
                         sheet->line, machines, MATRIX_MACHINES_MAX);
    return check_units(reader, error);
}

static int parse_time(Sheet *sheet, const char *cell, double *ret, Error *error) {
    if (!*cell)
        return error_set(error, EINVAL, "the time is missing");
    int r = sheet_number(sheet, cell, ret, error);
    if (r < 0)
        return r;
    if (*ret < 0)
        return error_set(error, EINVAL, "the time %s is negative", cell);
    if (*ret > MATRIX_TIME_MAX)
        return error_set(error, ERANGE, "the time %s is above the limit of %g", cell, MATRIX_TIME_MAX);
    return 0;
}

static int add_time(Reader *reader, size_t column, Error *error) {
    Sheet *sheet = &reader->sheet;
    Matrix *matrix = &reader->named.matrix;
    double time = 0;
    int r = parse_time(sheet, sheet_cell(sheet, column), &time, error);
    if (r < 0 && column < reader->header.count && *reader->header.items[column]) {
        Error cause = *error;
        error_format(error, "%s, under \"%s\"", cause.message,
                     format_excerpt(reader->header.items[column]).text);
    }
    if (r < 0)
        return error_prefix(error, r, "line %zu, column %zu", sheet->line, column + 1);
    if (reader->count == MATRIX_TIMES_MAX || reader->count / matrix->machines == MATRIX_JOBS_MAX)
        return error_set(error, EFBIG, "line %zu: the limits are %d jobs and %d times", sheet->line,
                         MATRIX_JOBS_MAX, MATRIX_TIMES_MAX);
    GROW(matrix->times, reader->count);
    matrix->times[reader->count++] = time;
    return 0;
}

/* A row such as "Total", whose cells need not be times. A program called sum may take less than the job above
 * it, which no total does. */
static bool sums_rows_above(Reader *reader) {
    Sheet *sheet = &reader->sheet;
    const Matrix *matrix = &reader->named.matrix;
    if (reader->count == 0 || heading_kind(sheet->cells[row_margin(sheet)]) != HEADING_TOTAL)
        return false;
    const double *above = matrix->times + reader->count - matrix->machines;
    for (size_t column = reader->margin; column < reader->width; column++) {
        double time;
        if (!reader->is_machine[column])
            continue;
        if (sheet_number(sheet, sheet_cell(sheet, column), &time, &(Error){}) >= 0 && time < *above)
            return false;
        above++;
    }
    return true;
}

static int read_job(Reader *reader, Error *error) {
    Sheet *sheet = &reader->sheet;
    size_t width = row_width(sheet), margin = row_margin(sheet), end = reader->width;
    if (sums_rows_above(reader)) {
        if (reader->named.left_out.count < COLUMNS_MAX)
            strv_push_owned(&reader->named.left_out,
                            string_format("row \"%s\"", format_excerpt(sheet->cells[margin]).text));
        return 0;
    }
    while (!reader->is_machine[end - 1])
        end--;
    margin = MIN(margin, reader->margin);
    if (width > reader->width || sheet->count < end || margin < reader->margin)
        return error_set(error, EINVAL, "line %zu has %zu cell%s, but the rows above have %zu", sheet->line,
                         width - margin, width - margin == 1 ? "" : "s", reader->width - reader->margin);
    if (reader->label != NO_COLUMN)
        strv_push(&reader->named.jobs, sheet_cell(sheet, reader->label));
    int r = 0;
    for (size_t column = reader->margin; column < end && r >= 0; column++)
        r = reader->is_machine[column] ? add_time(reader, column, error) : 0;
    return r;
}

static int read_bare(Reader *reader, Error *error) {
    int r = 0;
    for (size_t column = 0, width = row_width(&reader->sheet); column < width && r >= 0; column++)
        r = add_time(reader, column, error);
    return r;
}

/* Numbers that stand one to a line may have decimal commas, which then look like separators. */
static int check_commas(const Sheet *sheet, size_t machines, Error *error) {
    if (sheet->separator != ',' || sheet->count != 2 || machines == 2 ||
        memchr(sheet->start.rest, '.', (size_t)(sheet->start.end - sheet->start.rest)))
        return 0;
    return error_set(error, EDOM,
                     "line %zu may be one time or two; use decimal points, or a row for each job",
                     sheet->line);
}

int matrix_parse(const char *text, size_t size, size_t machines, NamedMatrix *ret, Error *error) {
    CLEANUP(reader_clear) Reader reader = {};
    Sheet *sheet = &reader.sheet;
    Matrix *matrix = &reader.named.matrix;
    int r;
    if ((r = sheet_open(sheet, text, size, error)) < 0 || (r = find_first_row(&reader, error)) < 0)
        return r;
    bool bare = machines > 0 && reader.header.count < 2 && is_number(sheet, sheet->cells[0]);
    if (bare) {
        matrix->machines = machines;
        strv_clear(&reader.header);
    } else if ((r = find_columns(&reader, error)) < 0) {
        return r;
    }
    do {
        if (bare && (r = check_commas(sheet, machines, error)) < 0)
            return r;
        r = bare ? read_bare(&reader, error) : read_job(&reader, error);
    } while (r >= 0 && (r = sheet_next(sheet, error)) > 0);
    if (r < 0)
        return r;
    if (reader.count % matrix->machines != 0)
        return error_set(error, EINVAL,
                         "%zu times do not make whole jobs on %zu machines: the last has only %zu",
                         reader.count, machines, reader.count % matrix->machines);
    matrix->jobs = reader.count / matrix->machines;
    if (!bare && (r = matrix_review(&reader.named, machines > 0, error)) < 0)
        return r;
    if (machines > 0 && machines != matrix->machines) {
        CLEANUP(freep) char *left_out = strv_join(&reader.named.left_out, ", ");
        return error_set(error, EINVAL, "the table has %zu machines, but --machines says %zu%s%s",
                         matrix->machines, machines, left_out ? "; left out: " : "", left_out ?: "");
    }
    *ret = reader.named;
    reader.named = (NamedMatrix){};
    return 0;
}
