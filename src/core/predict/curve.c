#include "core/predict/curve.h"

#include <math.h>

#define UNIT_USEC 1000.0f
#define FRACTION_BITS (23 - CURVE_OCTAVE_BITS)
#define BITS_OF_ONE UINT32_C(0x3f800000)

/* Of the spans that outlast all that was seen, this share survives each doubling. */
#define TAIL_SURVIVAL 0.3f
/* Below these a count is forgotten, and a curve has ended. */
#define COUNT_LEAST 0.01f
#define SHARE_LEAST 1e-20f

typedef union FloatBits {
    float value;
    uint32_t bits;
} FloatBits;

typedef struct Position {
    int bucket;
    float fraction;
} Position;

/* A float's bits are a piecewise linear logarithm. */
static inline Position position_of(float duration) {
    FloatBits scaled = {.value = CLAMP(duration * (1 / UNIT_USEC) + 1, 1.0f, 0x1.fffffp31f)};
    uint32_t bits = scaled.bits - BITS_OF_ONE;
    return (Position){(int)(bits >> FRACTION_BITS),
                      (float)(bits & ((1U << FRACTION_BITS) - 1)) / (1U << FRACTION_BITS)};
}

static inline float start_of(int bucket) {
    return ((FloatBits){.bits = BITS_OF_ONE + ((uint32_t)bucket << FRACTION_BITS)}.value - 1) * UNIT_USEC;
}

static inline float width_of(int bucket) {
    return start_of(bucket + 1) - start_of(bucket);
}

void tally_add(Tally *tally, Ending ending, float duration, float memory) {
    float kept = 1 - 1 / memory;
    for (int e = 0; e < ENDING_COUNT; e++)
        for (int b = 0; b < CURVE_BUCKETS; b++)
            tally->counts[e][b] *= tally->counts[e][b] < COUNT_LEAST ? 0 : kept;
    tally->counts[ending][position_of(duration).bucket]++;
}

float tally_total(const Tally *tally, Ending ending) {
    float total = 0;
    for (int b = 0; b < CURVE_BUCKETS; b++)
        total += tally->counts[ending][b];
    return total;
}

void hazards_prior(Hazards *ret, const Tally *tally, float usual, float reached_share) {
    int first = 0;
    while (first < CURVE_BUCKETS &&
           tally->counts[ENDING_REACHED][first] + tally->counts[ENDING_CUT][first] == 0)
        first++;
    if (first == CURVE_BUCKETS)
        first = position_of(usual).bucket;
    float tail = 1 - powf(TAIL_SURVIVAL, 1.0f / (1 << CURVE_OCTAVE_BITS));
    for (int b = 0; b < CURVE_BUCKETS; b++) {
        ret->of[ENDING_REACHED][b] = b < first ? 0 : tail * reached_share;
        ret->of[ENDING_CUT][b] = b < first ? 0 : tail * (1 - reached_share);
    }
}

void hazards_update(Hazards *hazards, const Tally *tally, float weight, bool censored) {
    float later = 0;
    for (int b = CURVE_BUCKETS; b-- > 0;) {
        float reached = tally->counts[ENDING_REACHED][b], cut = tally->counts[ENDING_CUT][b];
        /* On average, a censored span saw half of its last bucket. */
        float at_risk = later + reached + (censored ? cut / 2 : cut) + weight;
        hazards->of[ENDING_REACHED][b] = (reached + weight * hazards->of[ENDING_REACHED][b]) / at_risk;
        if (!censored)
            hazards->of[ENDING_CUT][b] = (cut + weight * hazards->of[ENDING_CUT][b]) / at_risk;
        later += reached + cut;
    }
}

static void integrate(Curve *curve) {
    curve->longer[CURVE_BUCKETS] = curve->beyond[CURVE_BUCKETS] = 0;
    for (int b = CURVE_BUCKETS; b-- > 0;)
        curve->beyond[b] = curve->beyond[b + 1] + width_of(b) * (curve->longer[b] + curve->longer[b + 1]) / 2;
}

void curve_build(const Hazards *hazards, Curve *ret_all, Curve *ret_reached) {
    float longer = 1;
    for (int b = 0; b < CURVE_BUCKETS; b++) {
        ret_all->longer[b] = longer;
        longer *= longer < SHARE_LEAST ? 0 : 1 - hazards->of[ENDING_REACHED][b] - hazards->of[ENDING_CUT][b];
    }
    integrate(ret_all);
    if (!ret_reached)
        return;
    float reached = 0;
    for (int b = CURVE_BUCKETS; b-- > 0;)
        ret_reached->longer[b] = reached += ret_all->longer[b] * hazards->of[ENDING_REACHED][b];
    integrate(ret_reached);
}

static inline float longer_at(const Curve *curve, Position at) {
    return curve->longer[at.bucket] * (1 - at.fraction) + curve->longer[at.bucket + 1] * at.fraction;
}

float curve_longer(const Curve *curve, float duration) {
    return longer_at(curve, position_of(duration));
}

float curve_beyond(const Curve *curve, float duration) {
    Position at = position_of(duration);
    return curve->beyond[at.bucket + 1] + width_of(at.bucket) * (1 - at.fraction) *
                                              (longer_at(curve, at) + curve->longer[at.bucket + 1]) / 2;
}

float curve_mean_left(const Curve *curve, float age) {
    float longer = curve_longer(curve, age);
    return longer > SHARE_LEAST ? curve_beyond(curve, age) / longer : age;
}

void curve_sample_left(const Curve *curve, float age, float *ret, int count) {
    Position at = position_of(age);
    float longer = longer_at(curve, at);
    int b = at.bucket;
    for (int i = 0; i < count; i++) {
        float share = 1 - ((float)i + 0.5f) / (float)count, level = longer * share;
        if (longer <= SHARE_LEAST) {
            ret[i] = age * (1 / share - 1) + 1;
            continue;
        }
        while (curve->longer[b + 1] > level)
            b++;
        float fraction = (curve->longer[b] - level) / (curve->longer[b] - curve->longer[b + 1]);
        ret[i] = MAX(start_of(b) + fraction * width_of(b) - age, 1);
    }
}
