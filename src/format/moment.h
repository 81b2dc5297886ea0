/* Moments and spans of time as people type them, in this process's time zone. */
#pragma once

#include "base/error.h"
#include "base/time.h"

/* now, +10m, 14:00 (the next one after `base`), 2026-12-25, 2026-12-25 14:00, or RFC 3339. */
int parse_moment(const char *text, usec_t now, usec_t base, usec_t *ret, Error *error);

/* FROM..UNTIL. Without the first it begins now, and without the second it ends at USEC_NEVER. Times of day
 * mean the span that is under way, or else the next. */
int parse_span(const char *text, usec_t now, usec_t *ret_from, usec_t *ret_until, Error *error);
