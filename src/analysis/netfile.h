/* A trained net as a file: a [model] section with the format's version, and a [unit N] for each hidden unit.
 */
#pragma once

#include "base/error.h"
#include "plan/net.h"

/* Reading it back gives exactly the same net. */
char *netfile_print(const Net *net);
int netfile_parse(const char *name, const char *text, size_t size, Net *ret, Error *error);
int netfile_load(const char *path, Net *ret, Error *error);
