/* Models as bytes: a version, then little-endian floats. A tally is the number of its counts that are not
 * zero, and then the bucket and value of each, for each ending in turn. */
#include <endian.h>
#include <math.h>

#include "core/predict/models.h"

#define SAVED_VERSION 1
#define SAVED_SIZE_MAX                                                                                       \
    (64 + KIND_POOLS_MAX * sizeof(PoolRuns) + (size_t)SPAN_COUNT * ENDING_COUNT * (1 + CURVE_BUCKETS * 5))
/* Far above any real figure, and low enough that sums of them stay finite and a time fits a usec_t. */
#define SAVED_VALUE_MAX 1e18f

/* One walk over a model both writes and reads it, so that the two cannot disagree. */
typedef struct Codec {
    uint8_t bytes[SAVED_SIZE_MAX];
    size_t at, size;
    bool reading, failed;
} Codec;

static void code_bytes(Codec *codec, void *value, size_t size) {
    if (codec->at + size > codec->size) {
        codec->failed = true;
        return;
    }
    if (codec->reading)
        memcpy(value, codec->bytes + codec->at, size);
    else
        memcpy(codec->bytes + codec->at, value, size);
    codec->at += size;
}

static void code_float(Codec *codec, float *value, bool is_signed) {
    uint32_t bits;
    memcpy(&bits, value, sizeof(bits));
    bits = htole32(bits);
    code_bytes(codec, &bits, sizeof(bits));
    bits = le32toh(bits);
    memcpy(value, &bits, sizeof(bits));
    codec->failed |= !(fabsf(*value) < SAVED_VALUE_MAX) || (*value < 0 && !is_signed);
}

static void code_counts(Codec *codec, float *counts) {
    uint8_t used = 0, buckets[UINT8_MAX + 1] = {};
    for (int b = 0; b < CURVE_BUCKETS; b++)
        if (counts[b] > 0)
            buckets[used++] = (uint8_t)b;
    code_bytes(codec, &used, 1);
    code_bytes(codec, buckets, used);
    for (int i = 0; i < used; i++) {
        if (buckets[i] < CURVE_BUCKETS)
            code_float(codec, &counts[buckets[i]], false);
        else
            codec->failed = true;
    }
}

static void code_pools(Codec *codec, PoolRuns *pools) {
    uint8_t used = 0;
    while (used < KIND_POOLS_MAX && pools[used].count > 0)
        used++;
    code_bytes(codec, &used, 1);
    codec->failed |= used > KIND_POOLS_MAX;
    for (int i = 0; i < used && !codec->failed; i++) {
        uint32_t key = htole32(pools[i].key);
        code_bytes(codec, &key, sizeof(key));
        pools[i].key = le32toh(key);
        code_float(codec, &pools[i].count, false);
        code_float(codec, &pools[i].mean_usec, false);
    }
}

static void code_model(Codec *codec, Model *model) {
    uint8_t version = SAVED_VERSION;
    code_bytes(codec, &version, 1);
    codec->failed |= version != SAVED_VERSION;
    for (int t = 0; t < TRAIT_COUNT; t++) {
        if (model->type == MODEL_HABIT) {
            code_float(codec, &((Habit *)model)->surprises[t].sum, true);
            code_float(codec, &((Habit *)model)->surprises[t].count, false);
        } else if (model->type == MODEL_OVERALL) {
            code_float(codec, &model->learner->trust[t].product, true);
            code_float(codec, &model->learner->trust[t].square, false);
        }
    }
    if (model->type == MODEL_HABIT)
        return;
    Kind *kind = (Kind *)model;
    code_float(codec, &kind->measurements, false);
    code_float(codec, &kind->demand.cpus, false);
    code_float(codec, &kind->demand.memory_bytes, false);
    code_float(codec, &kind->demand.bandwidth, false);
    if (codec->reading)
        *kind_experience(kind) = (Experience){};
    for (int span = 0; span < SPAN_COUNT; span++)
        for (int e = 0; e < ENDING_COUNT; e++)
            code_counts(codec, kind_experience(kind)->spans[span].counts[e]);
    code_float(codec, &kind->shortfall, false);
    code_pools(codec, kind_experience(kind)->pools);
}

void predictor_visit_changes(Predictor *predictor, void (*visit)(const SavedModel *model, void *userdata),
                             void *userdata) {
    predictor->tracking = true;
    /* First, since a model may have been dropped and then learned anew. */
    list_foreach (Model, model, &predictor->dropped, changed) {
        visit(&(SavedModel){model->learner->uid, (int)model->type, model->name}, userdata);
    }
    list_foreach (Model, model, &predictor->changed, changed) {
        Codec codec = {.size = SAVED_SIZE_MAX};
        code_model(&codec, model);
        visit(&(SavedModel){model->learner->uid, (int)model->type, model->name, codec.bytes, codec.at},
              userdata);
    }
}

static bool decode(const SavedModel *saved, Model *model) {
    Codec codec = {.reading = true, .size = saved->size};
    memcpy(codec.bytes, saved->data, saved->size);
    code_model(&codec, model);
    return !codec.failed && codec.at == codec.size;
}

void predictor_restore(Predictor *predictor, const SavedModel *saved) {
    if (!saved->data || saved->size > SAVED_SIZE_MAX || saved->type < 0 || saved->type > MODEL_OVERALL)
        return;
    Experience experience;
    Learner trial = {
        .overall = {.model = {&trial, .type = (ModelType)saved->type}, .experience = &experience}};
    Habit habit = {.model.type = MODEL_HABIT};
    if (!decode(saved, saved->type == MODEL_HABIT ? &habit.model : &trial.overall.model))
        return;

    /* The store must hear of the models that this one pushes out. */
    predictor->tracking = true;
    Model *model = model_hold(predictor, saved->uid, (ModelType)saved->type, saved->name);
    model->learned = decode(saved, model);
    model_release(predictor, model);
}
