/* Made-up days, in the manner of the context paper's experiment. The same recipe gives the same day. */
#pragma once

#include "analysis/trace.h"

typedef enum Shape {
    SHAPE_FLAT,
    SHAPE_NORMAL,
    SHAPE_PEAKY,
} Shape;

extern const char *const shape_names[];

typedef struct Recipe {
    Shape shape;
    int64_t seed, users;
    usec_t day_usec;
    double runtime_scale;
    bool blind_kinds;
} Recipe;

#define RECIPE_INIT ((Recipe){.seed = 1, .users = 20000, .day_usec = USEC_PER_DAY, .runtime_scale = 1})

int generate_day(const Recipe *recipe, Trace *trace, Error *error);
