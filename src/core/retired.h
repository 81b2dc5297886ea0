/* The ids of the jobs that have ended under a dispatcher. They are kept as ranges, of which the lowest are
 * forgotten when there are too many. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "core/model.h"

#define RETIRED_RANGES_MAX 65536

typedef struct RetiredRange {
    JobId first, last;
} RetiredRange;

/* Zeroed, it is empty. */
typedef struct Retired {
    RetiredRange *ranges; /* rising, with gaps between them */
    size_t count;
} Retired;

void retired_add(Retired *retired, JobId id);
bool retired_has(const Retired *retired, JobId id);
void retired_clear(Retired *retired);
