/* What the start of a template may set beside its parameters, and how much of that the template allows a
 * token. */
#pragma once

#include "format/spec.h"

#define START_OPTION_KEYS "account", "priority", "delay", "after", "after_any", "after_failure", "after_start"
#define START_EARLIER_MAX 100 /* that a token names, of each kind */

/* {"account": TYPE, "priority": "MIN..MAX", "delay": LONGEST, "after": true}, or NULL for nothing. Any of
 * them may be true, for no bound. */
int allowances_check(const json_t *allowed, Error *error);

/* Puts a request's options into the spec. */
int start_options_read(Spec *spec, const json_t *request, Error *error);
/* Afterwards: refuses those that are not allowed. */
int start_options_confine(const Spec *spec, const json_t *request, const json_t *allowed, Error *error);
