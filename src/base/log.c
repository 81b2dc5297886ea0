#include "base/log.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>

#include "base/memory.h"
#include "base/text.h"

int log_write(int level, uint64_t job, int r, const char *format, ...) {
    char text[1024];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof(text), format, arguments);
    va_end(arguments);

    char subject[32] = "";
    if (job > 0)
        snprintf(subject, sizeof(subject), "job %" PRIu64 ": ", job);
    CLEANUP(freep) char *printable = text_printable(text);
    fprintf(stderr, "%s: %s%s%s%s%s\n", program_invocation_short_name,
            level == LOG_WARNING ? "warning: " : "", subject, printable, r < 0 ? ": " : "",
            r < 0 ? strerror(-r) : "");
    return r;
}
