/* The last line of a stream that is not blank, in constant memory. A line ends in \n or \r. Of a long one
 * the beginning is kept. A zeroed one has seen nothing. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#define LAST_LINE_SIZE 240

typedef struct LastLine {
    char text[LAST_LINE_SIZE];  /* a NUL of the stream has become a space */
    char begun[LAST_LINE_SIZE]; /* the line that has yet to end */
} LastLine;

/* Each returns whether a line has taken the last one's place. The second ends the one that has begun. */
bool last_line_feed(LastLine *line, const char *bytes, size_t size);
bool last_line_end(LastLine *line);
