#include "format/csv.h"

#include <stdbool.h>
#include <string.h>

static bool needs_guard(const char *bytes) {
    bytes += strspn(bytes, "' ");
    return *bytes && strchr("=+-@\t\r\n", *bytes);
}

void csv_write_field(FILE *out, const char *bytes) {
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

const char *csv_unguard(const char *cell) {
    return cell + (*cell == '\'' && needs_guard(cell));
}
