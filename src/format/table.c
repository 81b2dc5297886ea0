#include "format/table.h"

#include <limits.h>
#include <stdarg.h>
#include <sys/ioctl.h>

#include "base/text.h"

#define GAP 2
#define SHRUNK_READABLE 16
#define SHRUNK_MIN 6 /* narrower than this, a cell says nothing */

typedef struct Cell {
    char *text; /* NULL if empty */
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
};

static const char *const colour_codes[] = {
    [COLOUR_BOLD] = "1",   [COLOUR_DIM] = "2",     [COLOUR_RED] = "31",
    [COLOUR_GREEN] = "32", [COLOUR_YELLOW] = "33", [COLOUR_CYAN] = "36",
};

static const char *cell_text(const Cell *cell) {
    return cell->text ?: "-";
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
    for (size_t i = 0; i < table->cell_count; i++)
        free(table->cells[i].text);
    free(table->cells);
    free(table->extents);
    free(table);
}

void table_add(Table *table, Colour colour, const char *bytes) {
    Cell cell = {.colour = COLOUR_DIM};
    if (bytes && *bytes) {
        /* The copy sheds the room that text_printable() leaves for escapes. */
        CLEANUP(freep) char *text = text_printable(bytes);
        cell = (Cell){string_copy(text), colour};
    }
    Extent *extent = &table->extents[table->cell_count % table->column_count];
    size_t width = text_width(cell_text(&cell));
    extent->width = MAX(extent->width, width);
    extent->filled |= cell.text != NULL;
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
static void print_cell(const Cell *cell, size_t width, bool right, bool colour, size_t *owed, FILE *out) {
    const char *text = cell_text(cell);
    CLEANUP(freep) char *cut = text_width(text) > width ? cut_to_width(text, width) : NULL;
    text = cut ?: text;
    size_t slack = width - text_width(text);
    fprintf(out, "%*s", (int)(*owed + (right ? slack : 0)), "");
    if (colour && cell->colour != COLOUR_NONE)
        fprintf(out, "\033[%sm%s\033[0m", colour_codes[cell->colour], text);
    else
        fputs(text, out);
    *owed = GAP + (right ? 0 : slack);
}

void table_print(const Table *table, TableStyle style, FILE *out) {
    Fit fit = fit_to_width(table, style.width);
    size_t owed = 0;
    for (size_t i = 0; i < table->cell_count; i++) {
        size_t column = i % table->column_count, width = column_width(table, column, fit);
        if (width > 0)
            print_cell(&table->cells[i], width, table->columns[column].right, style.colour, &owed, out);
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
