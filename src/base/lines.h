/* The lines of a file that a user saved. Every reader of such files starts here.
 *
 * A line ends in LF, CRLF or CR, or with the file. A byte order mark before it is left out, on any line,
 * since files get joined with cat. All other bytes are passed on as they are: nothing is decoded or copied,
 * so the bytes must outlive the Lines, and a copy of a Lines can look ahead. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "base/error.h"

typedef struct Lines {
    /* The present line, without its ending. No NUL follows it. */
    const char *text;
    size_t size;
    size_t number; /* from 1 */

    /* What has not been read. After lines_open() it is the whole file, without its byte order mark. */
    const char *rest, *end;
} Lines;

/* Refuses a file with NUL bytes, which is no text. */
int lines_open(Lines *ret, const char *bytes, size_t size, Error *error);

/* Moves to the next line, which may be empty. False at the end. */
bool lines_next(Lines *lines);
