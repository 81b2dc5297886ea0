/* Aligned tables for people. A cell takes any bytes, and shows them as one line of printable text. */
#pragma once

#include "base/memory.h"

typedef enum Colour {
    COLOUR_NONE,
    COLOUR_BOLD,
    COLOUR_DIM,
    COLOUR_RED,
    COLOUR_GREEN,
    COLOUR_YELLOW,
    COLOUR_CYAN,
} Colour;

typedef struct TableColumn {
    const char *title; /* if the first column has none, there is no header */
    bool right;        /* aligned to the right */
    bool optional;     /* left out if all its cells are empty */
    bool shrinks;      /* may be cut to make the table fit */
    int spare;         /* left out rather than have others cut very short: 1 goes first, then 2; 0 never */
} TableColumn;

typedef struct TableStyle {
    size_t width; /* 0: any */
    bool colour;
} TableStyle;

typedef struct Table Table;

/* The columns must outlive it. */
Table *table_new(const TableColumn *columns, size_t column_count);
void table_free(Table *table);
DEFINE_CLEANUP(Table *, table_free)

/* Fills the next cell, row by row. NULL or "" makes an empty one, which shows as a dash. */
void table_add(Table *table, Colour colour, const char *bytes);
void table_add_format(Table *table, Colour colour, const char *format, ...) PRINTF_LIKE(3, 4);
void table_hide_column(Table *table, size_t column);

void table_print(const Table *table, TableStyle style, FILE *out);

/* A terminal's width, and colour unless NO_COLOR or TERM forbids it. Anything else gets neither. */
TableStyle table_style_of(FILE *out);
