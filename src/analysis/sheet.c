#include "analysis/sheet.h"

#include <math.h>

#include "base/memory.h"
#include "base/text.h"
#include "format/units.h"

#define SAMPLE_ROWS 64
#define NUMBER_BYTES_MAX 64
#define DIGITS "0123456789"

static bool is_blank(char c) {
    return c == ' ' || c == '\t';
}

static bool separates(const Sheet *sheet, char c) {
    return sheet->separator == ' ' ? is_blank(c) : c == sheet->separator;
}

static bool at_row_end(const Sheet *sheet) {
    return sheet->at == sheet->lines.text + sheet->lines.size;
}

static void skip_blanks(Sheet *sheet) {
    while (!at_row_end(sheet) && is_blank(*sheet->at) && !(*sheet->at == '\t' && sheet->separator == '\t'))
        sheet->at++;
}

static bool skip(Sheet *sheet, char c) {
    bool there = !at_row_end(sheet) && *sheet->at == c;
    sheet->at += there;
    return there;
}

/* Reads up to the closing quote. Returns the end of what it wrote, or NULL if there is no such quote. */
static char *read_quoted(Sheet *sheet, char *out, const char *limit) {
    while (out < limit) {
        /* A line's ending is part of the cell. */
        if (sheet->at == sheet->lines.rest && !lines_next(&sheet->lines))
            break;
        char c = *sheet->at++;
        if (c == '"' && !skip(sheet, '"'))
            return out;
        *out++ = c;
    }
    return NULL;
}

/* The same, up to the end of the cell. What is quoted after another separator must not speak for a guess. */
static char *read_cell(Sheet *sheet, char *out, const char *limit) {
    if (skip(sheet, '"'))
        out = read_quoted(sheet, out, limit);
    while (out && !at_row_end(sheet) && !separates(sheet, *sheet->at) && out < limit) {
        char c = *out++ = *sheet->at++;
        if (sheet->on_trial && (c == ',' || c == ';' || c == '\t') && skip(sheet, '"'))
            out = read_quoted(sheet, out, limit);
    }
    return out;
}

static int read_row(Sheet *sheet, Error *error) {
    char *out = sheet->buffer, *limit = out + sheet->buffer_size - 1;
    sheet->line = sheet->lines.number;
    sheet->at = sheet->lines.text;
    sheet->count = 0;
    skip_blanks(sheet);
    if (sheet->comment && skip(sheet, sheet->comment))
        while (!at_row_end(sheet))
            sheet->at++;
    do {
        char *cell = out;
        skip_blanks(sheet);
        if (!(out = read_cell(sheet, out, limit)))
            return error_set(error, EINVAL, "line %zu: a quote is opened and never closed", sheet->line);
        if (out == limit)
            return error_set(error, EFBIG, "line %zu is longer than %s", sheet->line,
                             format_size(SHEET_ROW_BYTES_MAX).text);
        while (out > cell && is_blank(out[-1]))
            out--;
        *out++ = '\0';
        GROW(sheet->cells, sheet->count);
        sheet->cells[sheet->count++] = cell + strspn(cell, " \t");
        if (sheet->separator == ' ')
            skip_blanks(sheet);
    } while (!at_row_end(sheet) && (sheet->separator == ' ' || skip(sheet, sheet->separator)));
    return 0;
}

int sheet_next(Sheet *sheet, Error *error) {
    while (lines_next(&sheet->lines)) {
        if (sheet->lines.size == 0)
            continue;
        int r = read_row(sheet, error);
        if (r < 0)
            return r;
        for (size_t i = 0; i < sheet->count; i++)
            if (*sheet->cells[i])
                return 1;
    }
    sheet->count = 0;
    return 0;
}

void sheet_close(Sheet *sheet) {
    free(TAKE(sheet->cells));
    free(TAKE(sheet->buffer));
}

Sheet sheet_fork(const Sheet *sheet) {
    Sheet fork = *sheet;
    fork.cells = NULL;
    fork.count = 0;
    fork.buffer = must(malloc(fork.buffer_size));
    return fork;
}

static Sheet from_start(Lines start, char separator) {
    size_t size = MIN((size_t)(start.end - start.rest), SHEET_ROW_BYTES_MAX) + 2;
    return (Sheet){.separator = separator,
                   .names = {SIZE_MAX, SIZE_MAX, SIZE_MAX},
                   .start = start,
                   .lines = start,
                   .buffer = must(malloc(size)),
                   .buffer_size = size};
}

/* How many of the first rows it splits, plus how many of them agree on the number of cells. */
static size_t separator_score(Lines start, char separator) {
    CLEANUP(sheet_close) Sheet trial = from_start(start, separator);
    trial.on_trial = true;
    size_t widths[SAMPLE_ROWS], split = 0, agreeing = 0;
    for (size_t row = 0; row < SAMPLE_ROWS && sheet_next(&trial, &(Error){}) > 0; row++) {
        /* A tab that only ends a line is white space. */
        if (trial.count < 2 || (separator == '\t' && trial.count == 2 && !*trial.cells[1]))
            continue;
        widths[split++] = trial.count;
        size_t alike = 0;
        for (size_t i = 0; i < split; i++)
            alike += widths[i] == trial.count;
        agreeing = MAX(agreeing, alike);
    }
    return split + agreeing;
}

/* Commas and spaces also turn up inside cells, so they must do clearly better than tabs and semicolons. */
static char find_separator(Lines start) {
    size_t tab = separator_score(start, '\t'), semicolon = separator_score(start, ';');
    size_t comma = separator_score(start, ','), space = separator_score(start, ' ');
    if (space > comma && space > 2 * MAX(tab, semicolon))
        return ' ';
    if (2 * MAX(tab, semicolon) <= comma)
        return ',';
    return tab >= semicolon ? '\t' : ';';
}

int sheet_open(Sheet *sheet, const char *text, size_t size, Error *error) {
    Lines start;
    int r = lines_open(&start, text, size, error);
    if (r >= 0)
        *sheet = from_start(start, find_separator(start));
    return r;
}

/* One to three digits, and then one or more groups of three, each after the mark. Returns the end, or NULL.
 */
static const char *skip_thousands(const char *digits, char mark) {
    size_t lead = strspn(digits, DIGITS);
    if (lead < 1 || lead > 3 || *digits == '0')
        return NULL;
    const char *at = digits + lead;
    while (*at == mark && strspn(at + 1, DIGITS) == 3)
        at += 4;
    return at > digits + lead ? at : NULL;
}

/* Copies a number, with this mark for each no-break space. False if it holds what no number does. */
static bool copy_number(const char *cell, char mark, char ret[NUMBER_BYTES_MAX]) {
    static const char *const spaces[] = {"\u00a0", "\u202f"};
    size_t length = strlen(cell);
    if (length == 0 || length >= NUMBER_BYTES_MAX)
        return false;
    for (;;) {
        size_t span = strspn(cell, DIGITS "+-.,eE"), i = 0;
        ret = mempcpy(ret, cell, span);
        cell += span;
        *ret = '\0';
        if (!*cell)
            return true;
        while (i < COUNT_OF(spaces) && strncmp(cell, spaces[i], strlen(spaces[i])) != 0)
            i++;
        if (i == COUNT_OF(spaces))
            return false;
        cell += strlen(spaces[i]);
        *ret++ = mark;
    }
}

/* Reads it with this decimal mark. The other mark, or a no-break space, may set off thousands. */
static bool read_number(const char *text, char decimal, double *ret) {
    char cell[NUMBER_BYTES_MAX], plain[NUMBER_BYTES_MAX], *out = plain, *end;
    char other = decimal == '.' ? ',' : '.';
    if (!copy_number(text, other, cell))
        return false;
    const char *grouped = skip_thousands(cell + (*cell == '-' || *cell == '+'), other) ?: cell;
    for (const char *at = cell; *at; at++) {
        if (*at == other && at >= grouped)
            return false;
        if (*at != other)
            *out++ = (char)(*at == decimal ? '.' : *at);
    }
    *out = '\0';
    *ret = strtod(plain, &end);
    return *end == '\0' && isfinite(*ret);
}

/* The mark of the numbers that can be read in only one way; '?' if there are none, or they disagree. */
static void find_decimal_mark(Sheet *sheet) {
    CLEANUP(sheet_close) Sheet scan = sheet_fork(sheet);
    scan.lines = scan.start;
    size_t points = 0, commas = 0;
    double unused;
    while (points + commas < SAMPLE_ROWS && sheet_next(&scan, &(Error){}) > 0)
        for (size_t i = 0; i < scan.count; i++) {
            const char *cell = scan.cells[i];
            if (i == sheet->names[0] || i == sheet->names[1] || i == sheet->names[2])
                continue;
            bool as_point = read_number(cell, '.', &unused), as_comma = read_number(cell, ',', &unused);
            points += as_point && !as_comma;
            commas += as_comma && !as_point;
            sheet->has_hundreds |= strspn(cell, DIGITS) == 3 && !cell[3];
        }
    if ((points > 0) == (commas > 0))
        sheet->decimal_mark = '?';
    else
        sheet->decimal_mark = points > 0 ? '.' : ',';
}

/* Spreadsheets separate with semicolons where the comma is the decimal mark, and with tabs anywhere. */
static char usual_mark(const Sheet *sheet, const char *cell) {
    if (!strchr(cell, '.'))
        return sheet->separator == ';' ? ',' : '?';
    return sheet->separator == ';' || (sheet->separator == '\t' && sheet->has_hundreds) ? '?' : '.';
}

int sheet_number(Sheet *sheet, const char *cell, double *ret, Error *error) {
    double point, comma;
    bool as_point = read_number(cell, '.', &point), as_comma = read_number(cell, ',', &comma);
    if (!as_point && !as_comma)
        return text_check(cell, error)
                   ?: error_set(error, EINVAL, "\"%s\" is not a number", format_excerpt(cell).text);
    if (!as_point || !as_comma || point == comma) {
        *ret = as_point ? point : comma;
        return 0;
    }
    if (!sheet->decimal_mark)
        find_decimal_mark(sheet);
    int mark = sheet->decimal_mark == '?' ? usual_mark(sheet, cell) : sheet->decimal_mark;
    if (mark == '?' && strchr(cell, '.'))
        return error_set(
            error, EDOM,
            "%s is ambiguous, since its point may separate thousands; write %g, or %s0 for a fraction", cell,
            comma, cell);
    if (mark == '?')
        return error_set(error, EDOM, "\"%s\" may be %g or %g; write it with a point, or without the comma",
                         cell, comma, point);
    *ret = mark == '.' ? point : comma;
    return 0;
}
