/* How long a service that keeps failing waits for its next start. */
#pragma once

#include "base/macro.h"
#include "base/time.h"

#define BACKOFF_FIRST_USEC (100 * USEC_PER_MSEC)
#define BACKOFF_LONGEST_USEC USEC_PER_MINUTE
/* An attempt that lasted so long was sound, and its failure is the first again. */
#define BACKOFF_SOUND_USEC (30 * USEC_PER_SEC)

typedef struct Backoff {
    unsigned failures; /* in a row */
    usec_t delay_usec, until;
} Backoff;

static inline void backoff_note_failure(Backoff *backoff, usec_t lasted_usec, usec_t now) {
    if (lasted_usec >= BACKOFF_SOUND_USEC)
        *backoff = (Backoff){};
    backoff->failures++;
    backoff->delay_usec = CLAMP(2 * backoff->delay_usec, BACKOFF_FIRST_USEC, BACKOFF_LONGEST_USEC);
    backoff->until = now + backoff->delay_usec;
}
