#include "slurm/command.h"

#include <stdarg.h>

#include "base/text.h"

void say(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    CLEANUP(freep) char *text = NULL;
    int length = vasprintf(&text, format, arguments);
    va_end(arguments);
    CLEANUP(freep) char *line = text_printable(must(length < 0 ? NULL : text));
    fprintf(stderr, "%s: %s\n", program_invocation_short_name, line);
}
