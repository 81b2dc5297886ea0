/* The formats of squeue and sinfo: "%.8i %j" after --format, and "JobID:.8,Name" after --Format. */
#pragma once

#include <stdio.h>

#include "base/error.h"

/* NULL if the object has no such value. The caller frees it. */
typedef char *FieldReader(const void *object, int field);

/* A table of them ends in one without a heading. */
/* NOLINTNEXTLINE(clang-analyzer-optin.performance.Padding): rows read best in this order */
typedef struct FieldName {
    char letter;      /* for --format, or NUL */
    const char *name; /* for --Format, or NULL */
    const char *heading;
    int field;
    const char *absent; /* NULL is "" */
} FieldName;

typedef struct Column {
    const FieldName *name; /* NULL for only a suffix */
    int width;             /* 0 for as much as it needs */
    bool is_right;
    char *suffix;
} Column;

typedef struct Layout {
    Column *columns;
    size_t count;
} Layout;

void layout_clear(Layout *layout);
int layout_parse_letters(const char *format, const FieldName *names, Layout *layout, Error *error);
int layout_parse_names(const char *format, const FieldName *names, Layout *layout, Error *error);
const FieldName *field_by_letter(const FieldName *names, char letter);

/* One line. Without a reader it is the headings. */
void layout_print(const Layout *layout, FieldReader *read, const void *object, FILE *out);
/* Printable, and padded or cut to the width unless that is 0. A mark that is not NUL ends what was cut. */
void cell_print(const char *text, int width, bool is_right, char mark, FILE *out);
