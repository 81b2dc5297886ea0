/* Times and durations, in microseconds. They are signed, so that a moment before the clock's start (a job
 * submitted before the last boot) has a value. */
#pragma once

#include <stdint.h>
#include <time.h>

typedef int64_t usec_t;

#define USEC_PER_MSEC INT64_C(1000)
#define USEC_PER_SEC INT64_C(1000000)
#define USEC_PER_MINUTE (60 * USEC_PER_SEC)
#define USEC_PER_HOUR (60 * USEC_PER_MINUTE)
#define USEC_PER_DAY (24 * USEC_PER_HOUR)
#define USEC_NEVER INT64_MAX
/* On the wall clock: RFC 3339 ends before it. */
#define YEAR_10000_SEC INT64_C(253402300800)

static inline double usec_to_seconds(usec_t usec) {
    return (double)usec / (double)USEC_PER_SEC;
}

/* Not for the core, which is told the time. */
static inline usec_t clock_usec(clockid_t clock) {
    struct timespec now;
    clock_gettime(clock, &now);
    return now.tv_sec * USEC_PER_SEC + now.tv_nsec / 1000;
}
