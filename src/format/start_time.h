/* When a job may start, as people type it. Unlike moment.h, this refuses what could mean two times, since a
 * job that starts at the wrong one cannot be taken back. */
#pragma once

#include "base/error.h"
#include "base/time.h"

/* 18:00, 6pm, tomorrow 9:00, friday noon, 5 Jan 18:00, 2027-01-05 18:00, RFC 3339, now+1h or @SECONDS, in
 * this process's time zone unless it names an offset. What leaves out the day or the year is the next such
 * time. "now" gives 0. Both times are on the wall clock. */
int parse_start_time(const char *text, usec_t now, usec_t *ret, Error *error);

/* The first pause between attempts, which doubles up to the longest. */
typedef struct RetryDelay {
    usec_t first_usec, longest_usec;
} RetryDelay;

#define RETRY_DELAY_DEFAULT ((RetryDelay){USEC_PER_SEC, 5 * USEC_PER_MINUTE})

/* TIME for a pause that stays the same, or FIRST..LONGEST. */
int parse_retry_delay(const char *text, RetryDelay *ret, Error *error);
