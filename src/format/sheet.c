#include "format/sheet.h"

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
    return sheet->at == sheet->end || *sheet->at == '\n' || *sheet->at == '\r';
}

static void skip_blanks(Sheet *sheet) {
    while (!at_row_end(sheet) && is_blank(*sheet->at) && !(*sheet->at == '\t' && sheet->separator == '\t'))
        sheet->at++;
}

static bool skip(Sheet *sheet, char c) {
    bool there = sheet->at < sheet->end && *sheet->at == c;
    sheet->at += there;
    return there;
}

/* Reads up to the closing quote. Returns the end of what it wrote, or NULL if there is no such quote. */
static char *read_quoted(Sheet *sheet, char *out, const char *limit) {
    while (sheet->at < sheet->end && out < limit) {
        char c = *sheet->at++;
        if (c == '"' && !skip(sheet, '"'))
            return out;
        sheet->next_line += c == '\n';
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
    sheet->line = sheet->next_line;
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
    skip(sheet, '\r');
    skip(sheet, '\n');
    sheet->next_line++;
    return 0;
}

int sheet_next(Sheet *sheet, Error *error) {
    while (sheet->at < sheet->end) {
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

static Sheet from_start(const char *text, const char *end, char separator) {
    size_t size = MIN((size_t)(end - text), SHEET_ROW_BYTES_MAX) + 2;
    return (Sheet){.separator = separator,
                   .text = text,
                   .at = text,
                   .end = end,
                   .next_line = 1,
                   .buffer = must(malloc(size)),
                   .buffer_size = size};
}

/* How many of the first rows it splits, plus how many of them agree on the number of cells. */
static size_t separator_score(const char *text, const char *end, char separator) {
    CLEANUP(sheet_close) Sheet trial = from_start(text, end, separator);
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
static char find_separator(const char *text, const char *end) {
    size_t tab = separator_score(text, end, '\t'), semicolon = separator_score(text, end, ';');
    size_t comma = separator_score(text, end, ','), space = separator_score(text, end, ' ');
    if (space > comma && space > 2 * MAX(tab, semicolon))
        return ' ';
    if (2 * MAX(tab, semicolon) <= comma)
        return ',';
    return tab >= semicolon ? '\t' : ';';
}

int sheet_open(Sheet *sheet, const char *text, size_t size, Error *error) {
    const char *end = text + size;
    if (memchr(text, '\0', size))
        return error_set(error, EINVAL, "this is not UTF-8 text; unpack it, or save it as CSV in UTF-8");
    text += text_mark_size(text, size);
    *sheet = from_start(text, end, find_separator(text, end));
    return 0;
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
    /* The last is that of Windows-1252. */
    static const char *const spaces[] = {"\u00a0", "\u202f", "\xa0"};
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

/* The mark of most numbers that can be read in only one way; '?' if there are none. */
static char find_decimal_mark(const Sheet *sheet) {
    CLEANUP(sheet_close) Sheet scan = from_start(sheet->text, sheet->end, sheet->separator);
    int64_t lean = 0;
    double unused;
    while (llabs(lean) < SAMPLE_ROWS && sheet_next(&scan, &(Error){}) > 0)
        for (size_t i = 0; i < scan.count; i++)
            lean += read_number(scan.cells[i], '.', &unused) - read_number(scan.cells[i], ',', &unused);
    if (lean == 0)
        return '?';
    return lean > 0 ? '.' : ',';
}

int sheet_number(Sheet *sheet, const char *cell, double *ret, Error *error) {
    double point, comma;
    bool as_point = read_number(cell, '.', &point), as_comma = read_number(cell, ',', &comma);
    if (!as_point && !as_comma)
        return error_set(error, EINVAL, "\"%s\" is not a number", format_excerpt(cell).text);
    if (!as_point || !as_comma || point == comma) {
        *ret = as_point ? point : comma;
        return 0;
    }
    if (!sheet->decimal_mark)
        sheet->decimal_mark = find_decimal_mark(sheet);
    char mark = sheet->decimal_mark;
    if (mark == '?' && strchr(cell, '.'))
        mark = '.';
    else if (mark == '?' && sheet->separator == ';')
        mark = ',';
    if (mark == '?')
        return error_set(error, EDOM, "\"%s\" may be %g or %g; write it with a point, or without the comma",
                         cell, comma, point);
    *ret = mark == '.' ? point : comma;
    return 0;
}

static bool needs_guard(const char *bytes) {
    bytes += strspn(bytes, "' ");
    return *bytes && strchr("=+-@\t\r\n", *bytes);
}

void sheet_write_field(FILE *out, const char *bytes) {
    bool guard = needs_guard(bytes);
    if (!guard && !strpbrk(bytes, ",;\"\t\r\n ")) {
        fputs(bytes, out);
        return;
    }
    fputs(guard ? "\"'" : "\"", out);
    for (; *bytes; bytes++) {
        if (*bytes == '"')
            fputc('"', out);
        fputc(*bytes, out);
    }
    fputc('"', out);
}

const char *sheet_unguard(const char *cell) {
    return cell + (*cell == '\'' && needs_guard(cell));
}
