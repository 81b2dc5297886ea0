#include "format/output.h"

#include <stdarg.h>
#include <stdio_ext.h>

#include "base/text.h"

static PRINTF_LIKE(1, 0) char *printable_format(const char *format, va_list arguments) {
    CLEANUP(freep) char *text = NULL;
    int length = vasprintf(&text, format, arguments);
    return text_printable(must(length < 0 ? NULL : text));
}

void complain(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    CLEANUP(freep) char *message = printable_format(format, arguments);
    va_end(arguments);
    fprintf(stderr, "nigh: %s\n", message);
}

void output_json(const json_t *value) {
    CLEANUP(freep) char *text = json_print(value);
    puts(text);
}

void output_ids(const json_t *ids) {
    for (size_t i = 0; i < json_array_size(ids); i++)
        printf("%lld\n", json_integer_value(json_array_get(ids, i)));
}

void output_table(const Table *table) {
    table_print(table, table_style_of(stdout), stdout);
}

void output_fact(const char *label, const char *value) {
    if (value)
        output_fact_format(label, "%s", value);
}

void output_fact_format(const char *label, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    CLEANUP(freep) char *value = printable_format(format, arguments);
    va_end(arguments);
    printf("%-13s %s\n", label, value);
}

int output_flush(Error *error) {
    if (fflush(stdout) == 0 && !ferror(stdout))
        return 0;
    int r = -(errno ?: EIO);
    __fpurge(stdout);
    clearerr(stdout);
    return error_errno(error, r, "cannot write the output");
}

int output_finish(int status) {
    Error error;
    return output_flush(&error) < 0 ? fail(&error) : status;
}
