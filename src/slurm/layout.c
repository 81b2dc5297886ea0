#include "slurm/layout.h"

#include "base/memory.h"
#include "base/text.h"
#include "format/units.h"
#include "slurm/flags.h"

#define WIDTH_MAX 10000
#define WIDTH_DEFAULT 20 /* of --Format */

void layout_clear(Layout *layout) {
    for (size_t i = 0; i < layout->count; i++)
        free(layout->columns[i].suffix);
    free(layout->columns);
    *layout = (Layout){};
}

static void add(Layout *layout, Column column, const char *suffix, size_t length) {
    column.suffix = must(strndup(suffix, length));
    GROW(layout->columns, layout->count);
    layout->columns[layout->count++] = column;
}

/* [.][WIDTH] */
static Column take_width(const char **at) {
    Column column = {.is_right = **at == '.'};
    *at += column.is_right;
    size_t digits = strspn(*at, "0123456789");
    column.width = digits > 0 ? (int)MIN(strtol(*at, NULL, 10), WIDTH_MAX) : 0;
    *at += digits;
    return column;
}

const FieldName *field_by_letter(const FieldName *names, char letter) {
    while (names->heading && !(letter && names->letter == letter))
        names++;
    return names->heading ? names : NULL;
}

int layout_parse_letters(const char *format, const FieldName *names, Layout *layout, Error *error) {
    if (strcasecmp(format, "%all") == 0) {
        for (; names->heading; names++)
            add(layout, (Column){names}, "|", names[1].heading ? 1 : 0);
        return 0;
    }
    add(layout, (Column){}, format, strcspn(format, "%"));
    for (const char *at = strchrnul(format, '%'); *at; at = strchrnul(at, '%')) {
        at += 1 + (at[1] == '#' || at[1] == '-');
        Column column = take_width(&at);
        if (!(column.name = field_by_letter(names, *at)))
            return error_set(error, EINVAL, "Invalid format specification: %%%.1s", at);
        at++;
        add(layout, column, at, strcspn(at, "%"));
    }
    return 0;
}

int layout_parse_names(const char *format, const FieldName *names, Layout *layout, Error *error) {
    CLEANUP(strv_clear) Strv items = list_split(format);
    for (size_t i = 0; i < items.count; i++) {
        char *size = items.items[i];
        const char *name = strsep(&size, ":"), *at = size ?: "";
        Column column = size ? take_width(&at) : (Column){.width = WIDTH_DEFAULT};
        for (const FieldName *each = names; each->heading && !column.name; each++)
            if (each->name && strcasecmp(each->name, name) == 0)
                column.name = each;
        if (!column.name)
            return error_set(error, EINVAL, "Invalid format specification: %s", format_excerpt(name).text);
        add(layout, column, at, strlen(at));
    }
    return 0;
}

void cell_print(const char *text, int width, bool is_right, char mark, FILE *out) {
    CLEANUP(freep) char *shown = text_printable(text);
    size_t length = strlen(shown);
    if (width > 0 && length > (size_t)width) {
        length = (size_t)width - (mark != '\0');
        while (length > 0 && (shown[length] & 0xc0) == 0x80) /* not within a character */
            length--;
        shown[length] = mark;
        shown[length + 1] = '\0';
    }
    fprintf(out, "%*s", is_right ? width : -width, shown);
}

void layout_print(const Layout *layout, FieldReader *read, const void *object, FILE *out) {
    for (const Column *column = layout->columns; column < layout->columns + layout->count; column++) {
        const FieldName *name = column->name;
        CLEANUP(freep)
        char *value = !name ? NULL : read ? read(object, name->field) : string_copy(name->heading);
        if (name)
            cell_print(value ?: name->absent ?: "", column->width, column->is_right, '\0', out);
        fputs(column->suffix, out);
    }
    fputc('\n', out);
}
