/* Finds, with the submitter's own rights, what is sure to keep a job from starting. A program or a folder
 * that is merely absent passes, since an earlier job may make it. */
#pragma once

#include "format/spec.h"

/* -ENOEXEC if it is the program. */
int preflight_check(const Spec *spec, Error *error);
/* The same for batch lines, with the number of the line. */
int preflight_check_lines(const char *lines, Error *error);
