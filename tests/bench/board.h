/* The file in which the player's jobs say how far they have come. Job N owns entry N. */
#pragma once

#include "base/time.h"

typedef struct BoardEntry {
    usec_t started, finished; /* on CLOCK_MONOTONIC; 0 until it happens */
    usec_t cpu_usec;          /* so far, since the job may be killed at any moment */
} BoardEntry;
