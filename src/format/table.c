#include "format/table.h"

#include <limits.h>
#include <stdarg.h>
#include <sys/ioctl.h>

#include "base/text.h"

#define GAP 2
#define SHRUNK_READABLE 16
#define SHRUNK_MIN 6 /* narrower than this, a cell says nothing */

typedef struct Cell {
    size_t offset; /* in the table's text */
    Colour colour;
} Cell;

typedef struct Extent {
    size_t width;
    bool filled, hidden;
} Extent;

typedef struct Fit {
    size_t cap; /* the width to which columns shrink, so that the widest give way first */
    int spared; /* spare columns up to this rank are left out */
} Fit;

struct Table {
    const TableColumn *columns;
    Extent *extents;
    size_t column_count;
    Cell *cells; /* the header's come first */
    size_t cell_count;
    char *text; /* of all cells, since a block for each would leave the heap in pieces */
    size_t text_size, text_capacity;
};

static const char *const colour_codes[] = {
    [COLOUR_BOLD] = "1",   [COLOUR_DIM] = "2",     [COLOUR_RED] = "31",
    [COLOUR_GREEN] = "32", [COLOUR_YELLOW] = "33", [COLOUR_CYAN] = "36",
};

static size_t keep_text(Table *table, const char *text) {
    size_t offset = table->text_size, size = strlen(text) + 1;
    table->text_size += size;
    if (table->text_size > table->text_capacity) {
        table->text_capacity = 2 * table->text_size;
        table->text = must(realloc(table->text, table->text_capacity));
    }
    memcpy(table->text + offset, text, size);
    return offset;
}

Table *table_new(const TableColumn *columns, size_t column_count) {
    Table *table = NEW(Table);
    *table = (Table){columns, NEW_ARRAY(Extent, column_count), column_count};
    for (size_t i = 0; columns[0].title && i < column_count; i++) {
        table_add(table, COLOUR_BOLD, columns[i].title);
        table->extents[i].filled = false;
    }
    return table;
}

void table_free(Table *table) {
    if (!table)
        return;
    free(table->text);
    free(table->cells);
    free(table->extents);
    free(table);
}

void table_add(Table *table, Colour colour, const char *bytes) {
    bool filled = bytes && *bytes;
    CLEANUP(freep) char *text = text_printable(filled ? bytes : "-");
    Cell cell = {keep_text(table, text), filled ? colour : COLOUR_DIM};
    Extent *extent = &table->extents[table->cell_count % table->column_count];
    size_t width = text_width(text);
    extent->width = MAX(extent->width, width);
    extent->filled |= filled;
    GROW(table->cells, table->cell_count);
    table->cells[table->cell_count++] = cell;
}

void table_add_format(Table *table, Colour colour, const char *format, ...) {
    CLEANUP(freep) char *text = NULL;
    va_list arguments;
    va_start(arguments, format);
    int length = vasprintf(&text, format, arguments);
    va_end(arguments);
    table_add(table, colour, must(length < 0 ? NULL : text));
}

void table_hide_column(Table *table, size_t column) {
    table->extents[column].hidden = true;
}

/* 0 for a column that is left out. */
static size_t column_width(const Table *table, size_t index, Fit fit) {
    const TableColumn *column = &table->columns[index];
    const Extent *extent = &table->extents[index];
    if (extent->hidden || (column->optional && !extent->filled) ||
        (column->spare > 0 && column->spare <= fit.spared))
        return 0;
    return column->shrinks ? MIN(extent->width, fit.cap) : extent->width;
}

static size_t row_width(const Table *table, Fit fit) {
    size_t total = 0;
    for (size_t i = 0; i < table->column_count; i++) {
        size_t width = column_width(table, i, fit);
        total += width + (width > 0 && total > 0 ? GAP : 0);
    }
    return total;
}

static Fit fit_to_width(const Table *table, size_t width) {
    if (width == 0)
        return (Fit){.cap = SIZE_MAX};
    Fit fit = {.cap = SHRUNK_READABLE};
    while ((size_t)fit.spared < table->column_count && row_width(table, fit) > width)
        fit.spared++;
    for (fit.cap = MAX(width, SHRUNK_MIN); fit.cap > SHRUNK_MIN && row_width(table, fit) > width;)
        fit.cap--;
    return fit;
}

static char *cut_to_width(const char *text, size_t width) {
    size_t size = strlen(text), kept = 0;
    for (size_t used = 0; kept < size;) {
        char character[MB_LEN_MAX] = "";
        size_t length = text_decode(text + kept, size - kept, &(wchar_t){0}) ?: 1;
        used += text_width(memcpy(character, text + kept, length));
        if (used >= width)
            break;
        kept += length;
    }
    return string_format("%.*s…", (int)kept, text);
}

/* Blanks are owed until text follows them, so that no line ends in any. */
static void print_cell(const char *text, Colour colour, size_t width, bool right, size_t *owed, FILE *out) {
    CLEANUP(freep) char *cut = text_width(text) > width ? cut_to_width(text, width) : NULL;
    text = cut ?: text;
    size_t slack = width - text_width(text);
    fprintf(out, "%*s", (int)(*owed + (right ? slack : 0)), "");
    if (colour != COLOUR_NONE)
        fprintf(out, "\033[%sm%s\033[0m", colour_codes[colour], text);
    else
        fputs(text, out);
    *owed = GAP + (right ? 0 : slack);
}

void table_print(const Table *table, TableStyle style, FILE *out) {
    Fit fit = fit_to_width(table, style.width);
    size_t owed = 0;
    for (size_t i = 0; i < table->cell_count; i++) {
        size_t column = i % table->column_count, width = column_width(table, column, fit);
        const Cell *cell = &table->cells[i];
        if (width > 0)
            print_cell(table->text + cell->offset, style.colour ? cell->colour : COLOUR_NONE, width,
                       table->columns[column].right, &owed, out);
        if (column + 1 == table->column_count) {
            fputc('\n', out);
            owed = 0;
        }
    }
}

TableStyle table_style_of(FILE *out) {
    struct winsize size;
    if (ioctl(fileno(out), TIOCGWINSZ, &size) < 0)
        return (TableStyle){};
    const char *no_colour = getenv("NO_COLOR") ?: "", *terminal = getenv("TERM") ?: "";
    return (TableStyle){size.ws_col, *no_colour == '\0' && !streq(terminal, "dumb")};
}
