/* What nigh-result writes to the agent: this report; a byte for each of the other paths, which is 1 if that
 * leads to the same file as the job's --result; and, unless the report has a problem, `size` bytes of the
 * result and one more, which is 1 if the file did not change while it was read. */
#pragma once

#include <stdint.h>

#include "base/time.h"

typedef struct ResultReport {
    int64_t size;
    usec_t changed_at;  /* the file's ctime */
    usec_t linked_at;   /* that of the path's last part, which may be a link to it */
    uint8_t is_own;     /* it is the file at NIGH_RESULT */
    uint8_t is_inexact; /* those times are of another host's clock, or in whole seconds */
    char problem[206];
} ResultReport;
