/* What an agent and a fleet's dispatcher both work out for a window with conditions. */
#pragma once

#include "core/condition.h"
#include "core/job.h"

/* So that a grace of 0 is not renewed without pause. */
#define SPARED_LEAST_USEC USEC_PER_SEC

/* The lead to judge it with, from the last one, which is 0 at first. */
usec_t window_lead_usec(const Window *window, usec_t last_usec);

typedef struct Foresight {
    bool is_late;
    usec_t again_at; /* on the wall clock */
} Foresight;

/* Whether its job is needed, or will be, before it can have ended. */
Foresight window_foresee(const Window *window, const Condition *conditions, size_t count, usec_t now,
                         usec_t wall_now);
