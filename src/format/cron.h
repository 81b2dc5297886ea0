/* The five fields of a crontab's line, and when they occur. */
#pragma once

#include "format/offsets.h"

#define CRON_BYTES_MAX 1024

/* Each set has a bit for each value as it is written. Sunday is 0. */
typedef struct Cron {
    uint64_t minutes, hours, days, months, weekdays;
    bool either_day; /* a day of the month or of the week will do, rather than both */
    /* It is a rhythm, and keeps its pace when the clocks change. Otherwise it names times of day, each of
     * which comes once a day: a skipped one when the clocks jump, and a repeated one the first time. */
    bool is_rhythm;
} Cron;

/* Refuses a line that never occurs. */
int cron_parse(const char *text, Cron *ret, Error *error);

/* The first occurrence after that time on the wall clock, or USEC_NEVER. */
usec_t cron_next(const Cron *cron, const Offsets *zone, usec_t after);

/* Gives the latest occurrence since `*through`, or 0 if there has been none, and then moves that up to it. A
 * clock that is set back brings no occurrence again, unless it goes back by more than a day: then it had been
 * wrong, and `*through` goes back with it. */
usec_t cron_take(const Cron *cron, const Offsets *zone, usec_t *through, usec_t now);
