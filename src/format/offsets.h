/* A time zone as a table of its offsets from UTC, so that the agent can count in a user's zone without
 * opening a file for it. nigh-calendar writes the table. Times here are seconds since 1970. */
#pragma once

#include <time.h>

#include "format/units.h"

#define OFFSETS_OPTION "--offsets=" /* of nigh-calendar, before the zone */
#define OFFSETS_MAX 128
#define OFFSETS_BYTES_MAX 4000 /* as text, which a pipe of any size holds */
/* Before a zone that is a value of the variable TZ, and not a name: there, UTC+2 is west of Greenwich. */
#define ZONE_VARIABLE_PREFIX "TZ="

typedef struct Offset {
    time_t since; /* until the next one's; the first also holds before */
    time_t east;
} Offset;

typedef struct Offsets {
    Offset items[OFFSETS_MAX];
    size_t count;
} Offsets;

/* Lines of "SINCE EAST", in order. There is at least one. */
int offsets_parse(const char *text, Offsets *ret);

/* Fri 2027-01-01 02:30 +01:00 */
ShortText offsets_format(const Offsets *offsets, time_t utc);
