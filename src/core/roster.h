/* The jobs that have started, and then those that are next as things stand. */
#pragma once

#include "core/core.h"

#define ROSTER_MAX 10000
#define ROSTER_EVERY_USER UINT32_MAX

/* Lists at most that many, and returns their number. It visits every job. */
size_t roster_fill(const Core *core, uint32_t uid, const Job **jobs, size_t limit, usec_t now);
/* A coarse word, since the exact reason can tell of a person's context. NULL unless it is queued. */
const char *roster_waits_for(const Job *job);
