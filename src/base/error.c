#include "base/error.h"

#include <stdarg.h>
#include <stdio.h>

static void append_cause(Error *error, const char *cause) {
    size_t used = strlen(error->message);
    snprintf(error->message + used, sizeof(error->message) - used, ": %s", cause);
}

void error_format(Error *error, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(error->message, sizeof(error->message), format, arguments);
    va_end(arguments);
}

int error_errno(Error *error, int r, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(error->message, sizeof(error->message), format, arguments);
    va_end(arguments);
    append_cause(error, strerror(-r));
    return r;
}

int error_prefix(Error *error, int r, const char *format, ...) {
    Error cause = *error;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(error->message, sizeof(error->message), format, arguments);
    va_end(arguments);
    append_cause(error, cause.message);
    return r;
}
