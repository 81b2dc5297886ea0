/* What `submit` does with its own standard input. */
#pragma once

#include "base/input.h"
#include "format/spec.h"

/* Reads it if `--stdin -` asks for that or it is a file at its start, and sets the spec to use it. Refuses a
 * pipe whose input would be lost. `list` is the file of --batch or --each, or NULL. */
int stdin_capture(Spec *spec, const char *list, Input *ret, Error *error);
