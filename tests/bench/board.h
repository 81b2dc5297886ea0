/* The file in which the player's jobs say how far they have come. Job N owns entry N. */
#pragma once

#include "base/time.h"

/* On CLOCK_MONOTONIC; 0 until it happens. */
typedef struct BoardEntry {
    usec_t started, finished;
} BoardEntry;
