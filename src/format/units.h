/* Numbers, sizes and times as people type and read them. An error quotes the text and gives an example of
 * a good one; the caller says which option or key it belongs to. */
#pragma once

#include "base/error.h"
#include "base/time.h"

#define DURATION_MAX_USEC (3650 * USEC_PER_DAY)

int parse_integer(const char *text, int64_t min, int64_t max, int64_t *ret, Error *error);
int parse_number(const char *text, double min, double max, double *ret, Error *error);
/* yes, no, true, false, on, off, 1, 0 */
int parse_boolean(const char *text, bool *ret, Error *error);
/* One of a NULL-ended list of names, in any letter case. The error lists them. */
int parse_choice(const char *text, const char *const names[], int *ret, Error *error);
/* 4096, 512M, 1.5GiB, 2 gb: powers of 1024. */
int parse_size(const char *text, int64_t *ret_bytes, Error *error);
/* 90 (seconds), 250ms, 1.5h, 1h30m, 2 days. */
int parse_duration(const char *text, usec_t *ret, Error *error);
/* The word for an expiry that does not come. */
bool is_never(const char *text);

/* Returned by value, for use inside a printf() call: `format_size(n).text`. */
typedef struct ShortText {
    char text[40];
} ShortText;

ShortText format_size(int64_t bytes);        /* 1.5G */
ShortText format_duration(usec_t duration);  /* 250ms, 3s, 2.5s, 1h30m */
ShortText format_timestamp(usec_t wall);     /* RFC 3339 in UTC, to the millisecond */
ShortText format_excerpt(const char *bytes); /* the beginning of a user's text, printable, for a message */
