/* Where the fleet's database is and who connects to it: a postgresql:// URL, or libpq's keyword=value form.
 * Such a text may hold a password, so no message quotes it. Results are the caller's to free. */
#pragma once

#include <libpq-fe.h>

#include "base/error.h"
#include "base/memory.h"

DEFINE_CLEANUP(PQconninfoOption *, PQconninfoFree)

/* Refuses with -EINVAL what libpq cannot read, and what it would read other than it was meant. */
int url_parse(const char *url, PQconninfoOption **ret, Error *error);
/* NULL if it is absent or empty. */
const char *url_option(const PQconninfoOption *options, const char *keyword);
/* Whether each of its servers is at a Unix socket or a loopback address. */
bool url_is_local(const PQconninfoOption *options);

/* These take a URL that url_parse() accepts. */

char *url_get(const char *url, const char *keyword);
/* A NULL value takes the keyword out. */
void url_set(char **url, const char *keyword, const char *value);
/* As in "nigh at db1,db2". */
char *url_describe(const char *url);
