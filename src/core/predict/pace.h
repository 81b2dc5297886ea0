/* How fast an attempt gets on, by the fractions that it reports. Times are the attempt's own run time, so
 * none passes while it is frozen.
 *
 * It is the job's own word. So nothing is learned from it, and it must reach no order that compares the run
 * times of different users' jobs. */
#pragma once

#include "core/job.h"

typedef struct PacePoint {
    double fraction;
    usec_t run_usec;
} PacePoint;

typedef struct Pace {
    uint32_t attempt;
    bool is_current; /* the latest report had a fraction */
    bool has_fallen; /* so it did not come to `first` from 0 at the attempt's start */
    PacePoint first, last;
    double step; /* from the fraction before the last */
} Pace;

/* The fraction is negative for a report that has none. */
void job_note_fraction(Job *job, double fraction, usec_t run_usec);

typedef struct PaceForecast {
    double left_usec;
    double trust; /* from 0 to 1, against what else is known */
} PaceForecast;

/* False unless the job has started, and has reported enough. */
bool pace_forecast(const Job *job, usec_t run_usec, PaceForecast *ret);
