/* The checks of what Submit and Run come with, wherever their jobs are to go. */
#pragma once

#include "agent/rpc/call.h"
#include "format/origin.h"
#include "format/spec.h"

/* Refuses a call that is too large. Clear the origin after a failure too. */
int submitted_read_origin(const Call *call, Origin *ret, Error *error);
/* A BatchReader's `check_text`. */
int submitted_check_text(const char *text, size_t size, Error *error);
/* Refuses the keys that only nigh sets. */
int submitted_check_keys(const Spec *spec, Error *error);
/* `has_input` is the origin's. */
int submitted_check_input(const Spec *spec, bool has_input, Error *error);
