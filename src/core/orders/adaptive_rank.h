/* What a slot is worth to a job with a window, from what the predictor has learned. */
#pragma once

#include "core/core.h"

typedef struct Prospect {
    float need;      /* the chance that its subject comes in */
    float in_time;   /* the chance, if so, that it is done before the window closes, running from now on */
    float work_usec; /* left to do */
    float yield;     /* results in time that running now adds, for each microsecond that it costs */
} Prospect;

/* A policy may run jobs that are out or closed. They count as distant. */
static inline Proximity job_stage(const Job *job) {
    return MIN(job->progress.proximity, PROXIMITY_DISTANT);
}

Prospect job_prospect(const Job *job, usec_t now);
