/* Distributions of durations, from a millisecond to weeks at one relative precision.
 *
 * A Tally counts how spans ended, in log-spaced buckets. Hazards are taken from it bucket by bucket, so a
 * span that was cut short counts for as long as it lasted and no further. A Curve is the result, made for
 * quick look-ups. Durations here are microseconds, as floats. */
#pragma once

#include "base/macro.h"

#define CURVE_OCTAVE_BITS 2
#define CURVE_BUCKETS (32 << CURVE_OCTAVE_BITS)

typedef enum Ending {
    ENDING_REACHED, /* a run succeeded, or a subject came nearer */
    ENDING_CUT,     /* a run did not, or a window closed */
} Ending;
#define ENDING_COUNT 2

typedef struct Tally {
    float counts[ENDING_COUNT][CURVE_BUCKETS];
} Tally;

/* The chance of each ending within a bucket, for a span that gets there. */
typedef struct Hazards {
    float of[ENDING_COUNT][CURVE_BUCKETS];
} Hazards;

/* At each bucket's start: the share of spans that last longer, and its integral from there on. */
typedef struct Curve {
    float longer[CURVE_BUCKETS + 1], beyond[CURVE_BUCKETS + 1];
} Curve;

/* Older observations fade, so that about `memory` of them count. */
void tally_add(Tally *tally, Ending ending, float duration, float memory);
float tally_total(const Tally *tally, Ending ending);

/* A heavy tail from the shortest span in the tally on or, if it is empty, from `usual`. */
void hazards_prior(Hazards *ret, const Tally *tally, float usual, float reached_share);
/* Moves the hazards towards a tally's, against which they count as `weight` observations. With `censored`,
 * a span that was cut only shows that it would have lasted longer. */
void hazards_update(Hazards *hazards, const Tally *tally, float weight, bool censored);

/* `ret_reached`, which may be NULL, is the part of `ret_all` that ends by ENDING_REACHED. */
void curve_build(const Hazards *hazards, Curve *ret_all, Curve *ret_reached);
float curve_longer(const Curve *curve, float duration);
float curve_beyond(const Curve *curve, float duration);
/* The mean of what is left of a span that has lasted this long. */
float curve_mean_left(const Curve *curve, float age);
/* What is left of such a span, in `count` equally likely cases, shortest first. */
void curve_sample_left(const Curve *curve, float age, float *ret, int count);
