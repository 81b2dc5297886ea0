/* Functions fail with a negative errno. Those that refuse something a person gave them also fill an Error
 * with one line that names the cause and, where there is one, the fix. */
#pragma once

#include <errno.h>

#include "base/macro.h"

typedef struct Error {
    char message[512];
} Error;

void error_format(Error *error, const char *format, ...) PRINTF_LIKE(2, 3);

/* Sets the message and yields -code: `return error_set(error, EINVAL, "no job %d", id);` */
#define error_set(error, code, ...) (error_format(error, __VA_ARGS__), -(code))

/* The same for a negative errno, whose text follows the message. Yields r. */
int error_errno(Error *error, int r, const char *format, ...) PRINTF_LIKE(3, 4);

/* Puts a place, such as "line 3", before the message. Yields r. */
int error_prefix(Error *error, int r, const char *format, ...) PRINTF_LIKE(3, 4);

/* The exit status for a mistake on the command line. */
#define EXIT_USAGE 2
