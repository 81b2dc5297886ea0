/* What the predictor's own files share. */
#pragma once

#include "base/index.h"
#include "core/predict/predictor.h"

/* The store keeps these numbers. */
typedef enum ModelType {
    MODEL_KIND,
    MODEL_HABIT,
    MODEL_OVERALL,
} ModelType;

typedef struct Learner Learner;

/* The first member of a Kind and of a Habit. */
typedef struct Model {
    Learner *learner;
    char *name;
    ModelType type;
    uint32_t holds;
    bool learned;
    Link idle, changed;
} Model;

/* The spans are a window's stages, by their proximity, and then the run. */
#define SPAN_RUN STAGE_COUNT
#define SPAN_COUNT (STAGE_COUNT + 1)

typedef struct PoolRuns {
    uint32_t key;
    float count, mean_usec;
} PoolRuns;

/* A stage of a window, as it was learned. It is not saved. */
typedef struct Stage {
    usec_t from, to;
    Ending ending;
    bool seen;
} Stage;

typedef struct Experience {
    Tally spans[SPAN_COUNT];
    PoolRuns pools[KIND_POOLS_MAX]; /* the latest first */
    Stage last[STAGE_COUNT];
    Forecast forecast;
    bool forecast_made;
    uint32_t lessons_then, overall_lessons_then; /* when it was made */
} Experience;

struct Kind {
    Model model;
    Experience *experience; /* NULL until it has any, since every queued job may be of a kind of its own */
    uint32_t lessons;       /* since the agent started */
    Demand demand;
    float measurements;
    float shortfall;
};

/* The ways in which a subject can differ from what its jobs' kinds foretell. */
typedef enum Trait {
    TRAIT_NEED, /* chance of being needed, as a difference */
    TRAIT_STAY, /* time spent in, as the logarithm of a ratio */
} Trait;
#define TRAIT_COUNT 2

struct Habit {
    Model model;
    struct Surprise {
        float sum, count;
    } surprises[TRAIT_COUNT];
    Stage last[STAGE_COUNT];
};

/* All that is known of one Unix user. */
struct Learner {
    Kind overall;
    uint32_t uid;
    Index models[MODEL_OVERALL];
    List idle[MODEL_OVERALL]; /* the least recently used first */
    /* A regression of each surprise on the subject's earlier ones: how far habits are to be believed. */
    struct Trust {
        float product, square;
    } trust[TRAIT_COUNT];
};

struct Predictor {
    Index learners;
    bool tracking;
    List changed, dropped;
};

Model *model_hold(Predictor *predictor, uint32_t uid, ModelType type, const char *name);
void model_release(Predictor *predictor, Model *model);
void model_changed(Predictor *predictor, Model *model);
Experience *kind_experience(Kind *kind);
