/* The time for which an attempt has not been frozen. Zeroed, it stands at 0. */
#pragma once

#include <stdbool.h>

#include "base/time.h"

typedef struct Stopwatch {
    usec_t counted_usec; /* up to `since` */
    usec_t since;
    bool running;
} Stopwatch;

static inline usec_t stopwatch_read(const Stopwatch *watch, usec_t now) {
    return watch->counted_usec + (watch->running ? now - watch->since : 0);
}

static inline void stopwatch_set_running(Stopwatch *watch, bool running, usec_t now) {
    *watch = (Stopwatch){stopwatch_read(watch, now), now, running};
}

/* When it will show that reading, if it goes on as it is. */
static inline usec_t stopwatch_reaches(const Stopwatch *watch, usec_t reading) {
    return watch->running ? watch->since + reading - watch->counted_usec : USEC_NEVER;
}
