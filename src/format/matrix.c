#include "format/matrix.h"

#include <ctype.h>

#include "base/memory.h"
#include "core/model.h"
#include "format/sheet.h"
#include "format/units.h"

typedef struct Reader {
    Sheet sheet;
    NamedMatrix named;
    size_t count;  /* of the times so far */
    Strv header;   /* the last row above the times, from the margin on */
    size_t margin; /* empty columns on the left */
    bool labelled; /* the first column names the jobs */
} Reader;

void named_matrix_clear(NamedMatrix *named) {
    matrix_clear(&named->matrix);
    strv_clear(&named->jobs);
    strv_clear(&named->machines);
}

static void reader_clear(Reader *reader) {
    sheet_close(&reader->sheet);
    named_matrix_clear(&reader->named);
    strv_clear(&reader->header);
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

/* A heading that makes its column one of labels, even if they are numbers. */
static bool heads_labels(const char *cell) {
    static const char *const words[] = {"",        "#",       "id",     "no",     "no.",  "name",
                                        "job",     "jobs",    "job id", "job_id", "task", "tasks",
                                        "task id", "task_id", "index",  "label",  NULL};
    return is_one_of(cell, words) || strpbrk(cell, "\\");
}

/* Machines numbered from 0 or 1, after a corner such as "job". */
static bool numbers_machines(const Sheet *sheet) {
    size_t width = row_width(sheet);
    if (width < 3 || !heads_labels(sheet->cells[0]))
        return false;
    size_t first = streq(sheet->cells[1], "1");
    for (size_t column = 1; column < width; column++) {
        char expected[24];
        snprintf(expected, sizeof(expected), "%zu", first + column - 1);
        if (!streq(sheet->cells[column], expected))
            return false;
    }
    return true;
}

/* A row of mistyped times must be refused, and not skipped as a title. So one with any number counts, unless
 * it is mostly words, as a title split at its spaces is. */
static bool holds_times(Sheet *sheet) {
    size_t numbers = 0, words = 0;
    for (size_t column = 0; column < sheet->count; column++) {
        const char *cell = sheet->cells[column];
        if (is_number(sheet, cell))
            numbers++;
        else
            words += *cell != '\0';
    }
    bool prose = sheet->separator == ' ' && words > numbers && !isdigit((unsigned char)*sheet->cells[0]);
    return numbers > 0 && !prose && !numbers_machines(sheet);
}

/* A row under the header that has the same in each machine's column, such as "s", and no job's name. */
static bool gives_units(const Sheet *sheet, const Strv *header) {
    static const char *const corners[] = {"", "unit", "units", NULL};
    size_t width = row_width(sheet);
    if (width < 3 || width != header->count)
        return false;
    for (size_t column = 2; column < width; column++)
        if (!streq(sheet->cells[column], sheet->cells[1]))
            return false;
    return is_one_of(sheet->cells[0], corners) || streq(sheet->cells[0], sheet->cells[1]);
}

static int find_first_row(Reader *reader, Error *error) {
    Sheet *sheet = &reader->sheet;
    int r;
    while ((r = sheet_next(sheet, error)) > 0 && !holds_times(sheet)) {
        if (gives_units(sheet, &reader->header))
            continue;
        strv_clear(&reader->header);
        for (size_t column = 0, width = row_width(sheet); column < width; column++)
            strv_push(&reader->header, sheet->cells[column]);
    }
    return r ?: error_set(error, EINVAL, "there are no times; give a row of numbers for each job");
}

/* Whether the next row begins with a number, which makes a word above it a mistyped time and not a name. */
static bool number_follows(const Sheet *sheet, size_t column) {
    CLEANUP(sheet_close) Sheet ahead = *sheet;
    ahead.cells = NULL;
    ahead.buffer = must(malloc(ahead.buffer_size));
    return sheet_next(&ahead, &(Error){}) > 0 && is_number(&ahead, sheet_cell(&ahead, column));
}

/* Decides from the first row of times, and the row above it, which columns are machines. */
static int find_columns(Reader *reader, Error *error) {
    static const char *const gaps[] = {"na", "n/a", "#n/a", "nan", "inf", "null", "none", "-", "?", NULL};
    Sheet *sheet = &reader->sheet;
    const Strv *header = &reader->header;
    size_t width = row_width(sheet), margin = row_margin(sheet);
    bool headed = header->count > 1 && header->count + 1 >= width;
    /* Under a heading, an empty cell is a missing time. */
    for (size_t column = margin; headed && column-- > 0;)
        if (column < header->count && *header->items[column])
            margin = column;
    if (headed && header->count > width && header->count <= sheet->count)
        width = header->count;
    const char *first = sheet->cells[margin];
    bool named =
        *first && !is_number(sheet, first) && !is_one_of(first, gaps) && !number_follows(sheet, margin);
    reader->margin = margin;
    reader->labelled = named || (headed && header->count == width && heads_labels(header->items[margin]));
    size_t machines = reader->named.matrix.machines = width - margin - reader->labelled;
    if (machines < 1 || machines > MATRIX_MACHINES_MAX)
        return error_set(error, EINVAL, "line %zu has %zu times, and there may be 1 to %d machines",
                         sheet->line, machines, MATRIX_MACHINES_MAX);
    if (header->count == width || (named && header->count == width - 1))
        for (size_t column = header->count - machines; column < header->count; column++)
            strv_push(&reader->named.machines, header->items[column]);
    else if (headed && header->count > width && sheet->separator != ' ')
        return error_set(error, EINVAL, "line %zu has %zu cells, but the header has %zu", sheet->line, width,
                         header->count);
    return 0;
}

static int parse_time(Sheet *sheet, const char *cell, double *ret, Error *error) {
    if (!*cell)
        return error_set(error, EINVAL, "the time is missing");
    int r = sheet_number(sheet, cell, ret, error);
    if (r < 0)
        return r;
    if (sheet->separator == ';' && sheet->decimal_mark == '?' && strchr(cell, '.'))
        return error_set(error, EDOM,
                         "the point in %s may set off thousands; leave it out, or use a decimal comma", cell);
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
    if (r < 0)
        return error_prefix(error, r, "line %zu, column %zu", sheet->line, column + 1);
    if (reader->count == MATRIX_TIMES_MAX || reader->count / matrix->machines == MATRIX_JOBS_MAX)
        return error_set(error, EFBIG, "line %zu: the limits are %d jobs and %d times", sheet->line,
                         MATRIX_JOBS_MAX, MATRIX_TIMES_MAX);
    GROW(matrix->times, reader->count);
    matrix->times[reader->count++] = time;
    return 0;
}

static int read_job(Reader *reader, Error *error) {
    Sheet *sheet = &reader->sheet;
    static const char *const sums[] = {"total", "totals", "total:", "grand total", "sum", NULL};
    if (is_one_of(sheet_cell(sheet, reader->margin), sums) && reader->count > 0)
        return 0;
    size_t first = reader->margin + reader->labelled, end = first + reader->named.matrix.machines;
    size_t width = row_width(sheet), margin = MIN(row_margin(sheet), reader->margin);
    if (width > end || sheet->count < end || margin < reader->margin)
        return error_set(error, EINVAL, "line %zu has %zu cell%s, but the rows above have %zu", sheet->line,
                         width - margin, width - margin == 1 ? "" : "s", end - reader->margin);
    if (reader->labelled)
        strv_push(&reader->named.jobs, sheet->cells[reader->margin]);
    int r = 0;
    for (size_t column = first; column < end && r >= 0; column++)
        r = add_time(reader, column, error);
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
        memchr(sheet->text, '.', (size_t)(sheet->end - sheet->text)))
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
    if (bare)
        matrix->machines = machines;
    else if ((r = find_columns(&reader, error)) < 0)
        return r;
    if (machines > 0 && machines != matrix->machines)
        return error_set(error, EINVAL, "the table has %zu machines, but --machines says %zu",
                         matrix->machines, machines);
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
    *ret = reader.named;
    reader.named = (NamedMatrix){};
    return 0;
}
