/* What the heading of a column, or the name of a row, says of its cells. Letter case, punctuation, a part in
 * brackets and words such as "time" do not count, so "Total time (s)" is a total. */
#pragma once

#include <stdbool.h>

#include "base/time.h"

typedef enum HeadingKind {
    HEADING_PLAIN,   /* any other name */
    HEADING_TOTAL,   /* total, sum */
    HEADING_AVERAGE, /* mean, median, stdev */
    HEADING_EXTREME, /* min, max, best */
    HEADING_LABEL,   /* job, id, name */
    HEADING_DETAIL,  /* priority, deadline, size, notes */
    HEADING_UNSURE,  /* may be a detail or a machine: "memory", "input size" */
} HeadingKind;

HeadingKind heading_kind(const char *heading);

/* Whether two names differ only in a number or a last letter, as P1 and P2 or a and b do. */
bool headings_are_alike(const char *first, const char *second);

/* The unit of time that it has in brackets, such as "(min)", or 0. */
usec_t heading_unit(const char *heading);
/* The same for a cell that is only a unit, with or without brackets. */
usec_t heading_as_unit(const char *cell);
