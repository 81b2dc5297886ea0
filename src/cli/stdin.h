/* What `submit` does with its own standard input. */
#pragma once

#include "base/input.h"
#include "format/spec.h"

/* Reads it if `--stdin -` asks for that or it is a file at its start, and sets the spec to use it. The same
 * goes for `--stdin <(COMMAND)`. Refuses a pipe whose input would be lost. `list` is the file of --batch or
 * --each, or NULL. */
int stdin_capture(Spec *spec, const char *list, Input *ret, Error *error);
/* Whether a path, which may be NULL, means one of this command's descriptors, and so another thing to a job.
 */
bool path_is_own_descriptor(const char *path);
