/* What a kind has met with in pools: its run time in each, and less than it expected. */
#include <math.h>

#include "core/predict/models.h"

/* How many runs count, roughly. */
#define POOL_RUN_MEMORY 16
#define SHORTFALL_MEMORY 4
/* What the kind's runs elsewhere are worth, in runs here. */
#define ELSEWHERE_WEIGHT 0.25

/* FNV-1a. A pool's number can change, and its name would take most of a model's room. */
static uint32_t pool_key(const char *name) {
    uint32_t key = 0x811c9dc5;
    for (; *name; name++)
        key = (key ^ (unsigned char)*name) * 0x01000193;
    return key;
}

/* The last place if the kind has no runs there. */
static size_t place_of(const Experience *experience, uint32_t key) {
    size_t place = 0;
    while (place < KIND_POOLS_MAX - 1 && experience->pools[place].key != key)
        place++;
    return place;
}

void predictor_learn_pool(Predictor *predictor, Kind *kind, const char *pool, usec_t run_usec) {
    Experience *experience = kind_experience(kind);
    uint32_t key = pool_key(pool);
    size_t place = place_of(experience, key);
    PoolRuns runs = experience->pools[place].key == key ? experience->pools[place] : (PoolRuns){key};
    runs.count = MIN(runs.count + 1, POOL_RUN_MEMORY);
    runs.mean_usec += ((float)run_usec - runs.mean_usec) / runs.count;
    memmove(experience->pools + 1, experience->pools, place * sizeof(runs));
    experience->pools[0] = runs;
    model_changed(predictor, &kind->model);
}

usec_t predict_pool_usec(const Kind *kind, const char *pool, usec_t otherwise_usec) {
    if (!kind->experience)
        return otherwise_usec;
    uint32_t key = pool_key(pool);
    const PoolRuns *runs = &kind->experience->pools[place_of(kind->experience, key)];
    if (runs->key != key)
        return otherwise_usec;
    return (usec_t)(((double)runs->count * runs->mean_usec + ELSEWHERE_WEIGHT * (double)otherwise_usec) /
                    (runs->count + ELSEWHERE_WEIGHT));
}

void predictor_learn_justice(Predictor *predictor, Kind *kind, double justice) {
    /* A run that expected nothing lets an old grievance fade. */
    float lack = isnan(justice) ? 0 : (float)CLAMP(-justice, 0, 1);
    kind->shortfall += (lack - kind->shortfall) / SHORTFALL_MEMORY;
    model_changed(predictor, &kind->model);
}

float predict_shortfall(const Kind *kind) {
    return MIN(kind->shortfall, 1);
}

Demand predict_kind_demand(const Kind *kind) {
    return kind->demand;
}
