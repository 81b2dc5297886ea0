/* Refuses a job that is sure not to start, judging with the submitter's own rights. A program or a folder
 * that is merely absent passes, since an earlier job may make it. */
#pragma once

#include "format/spec.h"

/* -ENOEXEC if it is the program. */
int preflight_check(const Spec *spec, Error *error);
/* For a line of a batch. `checked` is an object that remembers the programs, so that each is examined once.
 */
int preflight_check_cached(const Spec *spec, json_t *checked, Error *error);
