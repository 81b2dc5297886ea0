/* Users' bytes as text. Text is UTF-8, whatever the locale. Results are the caller's to free. */
#pragma once

#include <stddef.h>
#include <wchar.h>

#include "base/error.h"

/* Decodes the character that `bytes` begins with, and returns its length: 0 if it is not UTF-8. */
size_t text_decode(const char *bytes, size_t size, wchar_t *ret_character);

/* Refuses what is not UTF-8. */
int text_check(const char *bytes, Error *error);

/* How many bytes of spaces, tabs and no-break spaces it begins with. */
size_t text_blanks(const char *text);

/* Each byte that is not UTF-8 becomes U+FFFD. */
char *text_lossy(const char *bytes);

/* One line that is safe on a terminal: controls and stray bytes become \n, \x1b and the like. */
char *text_printable(const char *bytes);

/* The same for all ways to write it in small and capital letters. Stray bytes stay. */
char *text_folded(const char *bytes);

/* A copy of these bytes without the white space around them. */
char *text_trimmed(const char *bytes, size_t size);

/* The columns that printable text takes on a terminal. */
size_t text_width(const char *text);
