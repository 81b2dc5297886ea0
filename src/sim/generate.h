/* Generated days, in the manner of the context paper's experiment. The same options give the same day. */
#pragma once

#include "analysis/trace.h"

typedef enum Shape {
    SHAPE_FLAT,
    SHAPE_NORMAL,
    SHAPE_PEAKY,
} Shape;

extern const char *const shape_names[];

typedef struct DayOptions {
    Shape shape;
    int64_t seed, users;
    int64_t request_jobs; /* the most that one user has */
    usec_t day_usec;
    double runtime_scale;
    bool blind_kinds, dependencies;
} DayOptions;

#define REQUEST_JOBS_MAX 10000

#define DAY_OPTIONS_INIT                                                                                     \
    ((DayOptions){.seed = 1, .users = 20000, .request_jobs = 1, .day_usec = USEC_PER_DAY, .runtime_scale = 1})

int generate_day(const DayOptions *day_options, Trace *trace, Error *error);
