/* Files of [sections] and `key = value` lines. Sections and keys may be in any letter case, with dashes or
 * underscores, and lines may be indented. Outside quotes, # or ; begins a comment at the start of a line or
 * after a blank.
 *
 * inih would not do: it cuts a section's name at 49 bytes and a line at 199, and knows no quotes. */
#pragma once

#include "base/error.h"

#define INI_BYTES_MAX ((size_t)1 << 20)

/* Gets the key in lower case with dashes, and the section's first word likewise. */
typedef int (*IniVisitor)(void *userdata, const char *section, const char *key, const char *value,
                          Error *error);

/* An error begins with "NAME:LINE: ". A key that is given twice in a section is one. */
int ini_read(const char *name, const char *text, size_t size, IniVisitor visit, void *userdata, Error *error);

/* The error for a file of that kind that file_read() could not give. */
int ini_explain_unread(int r, const char *kind, const char *path, Error *error);
