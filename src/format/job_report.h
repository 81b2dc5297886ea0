/* What a job says of its own work, in a line that it writes to NIGH_PROGRESS: a fraction, a text, or both.
 * It is shown as the job's "progress", but has nothing to do with JobProgress, which is the job's state. */
#pragma once

#include "base/time.h"

#define JOB_REPORT_VARIABLE "NIGH_PROGRESS"
/* Its value where reports cannot be taken. */
#define JOB_REPORT_NOWHERE "/dev/null"
#define JOB_REPORT_TEXT_MAX 200
#define NO_FRACTION (-1.0)

typedef struct JobReport {
    double fraction;                    /* from 0 to 1, or NO_FRACTION */
    char text[JOB_REPORT_TEXT_MAX + 1]; /* UTF-8 without controls; may be empty */
    usec_t at;                          /* on the wall clock */
} JobReport;

/* Every line means something: what does not begin with a fraction is all text. The fraction of the
 * attempt's report before this one tells whether a plain 0 or 1 is a count. Leaves `at` 0. */
JobReport job_report_parse(const char *line, double earlier_fraction);
