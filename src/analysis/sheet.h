/* Tables as people save them, read row by row: separated by commas, semicolons, tabs or white space, with or
 * without quotes and empty rows. Which rows are a title or a header is
 * for the caller to say. */
#pragma once

#include "base/lines.h"

typedef struct Sheet {
    /* The present row. Its cells are trimmed, and last until the next call of sheet_next(). */
    char **cells;
    size_t count;
    size_t line; /* on which it begins, from 1 */

    /* A format that fixes these may set them after sheet_open(). */
    char separator;  /* a space stands for any run of white space */
    char comment;    /* begins a line to skip; 0 for none */
    size_t names[3]; /* columns whose cells say nothing of how numbers are written; SIZE_MAX for none */

    Lines start, lines;
    const char *at; /* in the present line */
    char *buffer;
    size_t buffer_size;
    bool on_trial;     /* the separator is a guess */
    char decimal_mark; /* 0 until a number needs it */
    bool has_hundreds; /* a whole number of three digits, beside which 1.200 may be 1200 */
} Sheet;

#define SHEET_ROW_BYTES_MAX (16 << 20)

/* The text must outlive the sheet. */
int sheet_open(Sheet *sheet, const char *text, size_t size, Error *error);
void sheet_close(Sheet *sheet);

/* Moves to the next row that is not empty. Returns 1, or 0 at the end. An error names its line. */
int sheet_next(Sheet *sheet, Error *error);

/* A sheet of its own, whose next row is this one's next. */
Sheet sheet_fork(const Sheet *sheet);

/* A cell of the present row; "" past its end. */
static inline const char *sheet_cell(const Sheet *sheet, size_t column) {
    return column < sheet->count ? sheet->cells[column] : "";
}

/* A finite number, with a decimal point or comma. Whether 1,234 or 1.234 has a fraction follows from the rest
 * of the sheet; where it does not, the result is -EDOM. What is no number at all gives -EINVAL. */
int sheet_number(Sheet *sheet, const char *cell, double *ret, Error *error);
