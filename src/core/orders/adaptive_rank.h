/* What slots are worth to a request, from what the predictor has learned. */
#pragma once

#include "core/need.h"
#include "core/predict/predictor.h"

/* A length of time is stood for by this many equally likely cases, shortest first. */
#define WORK_CASES 12

/* What a request has left to do, and for whom. */
typedef struct Outlook {
    const Window *window;
    Proximity stage;
    bool certain;            /* somebody waits for it, whatever the window says */
    bool lone;               /* it has one job left, which holds up little and so is not made to wait */
    float work_usec;         /* of all its jobs, on one slot */
    float span[WORK_CASES];  /* until its last job ends, if it goes first from now on */
    float later[WORK_CASES]; /* and if it lets the others go first */
} Outlook;

typedef struct Prospect {
    float need;      /* the chance that its subject comes in */
    float in_time;   /* the chance, if so, that it is done before the window closes, running from now on */
    float span_usec; /* the mean of Outlook.span */
    float yield;     /* what running now is worth, for each microsecond of a slot that it costs */
    float haste;     /* 1 if waiting would lose it, and less the better it can wait */
} Prospect;

/* A policy may run jobs that are out or closed. They count as distant. */
static inline Proximity job_stage(const Job *job) {
    return MIN(job->need, PROXIMITY_DISTANT);
}

Prospect prospect_of(const Outlook *outlook, usec_t now);
