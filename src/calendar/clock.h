/* Times as a calendar writes them. A local time is what a clock shows, counted in seconds as if it were UTC.
 */
#pragma once

#include <stdbool.h>
#include <time.h>

#include "format/occurrence.h"

#define SEC_PER_HOUR ((time_t)3600)
#define SEC_PER_DAY ((time_t)86400)
#define LAST_SEC ((time_t)(YEAR_10000_SEC - 1))

typedef struct WrittenTime {
    time_t local;
    bool is_date, is_utc;
} WrittenTime;

/* Rounds down, before 1970 too. */
static inline time_t divide_down(time_t value, time_t unit) {
    return value / unit - (value % unit < 0);
}

static inline time_t day_of(time_t local) {
    return divide_down(local, SEC_PER_DAY);
}

static inline time_t second_of_day(time_t local) {
    return local - day_of(local) * SEC_PER_DAY;
}

/* 20270301 or 20270301T090000Z, with or without ISO 8601's separators. -ERANGE if there is no such day. */
int clock_parse_time(const char *text, WrittenTime *ret);
/* +0530, +05:30, +053000 or +5, in seconds. Returns what follows it, or NULL. */
const char *clock_parse_offset(const char *text, time_t *ret);
