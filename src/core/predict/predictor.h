/* What nigh has learned: how long jobs of a kind run and what they use, and, by kind and by subject, whether
 * results turn out to be needed and for how long. Nothing that one user's jobs teach it bears on another's.
 */
#pragma once

#include "core/job.h"
#include "core/predict/curve.h"

/* How many models that nothing holds are kept for each user. */
#define PREDICTOR_KINDS_MAX 256
#define PREDICTOR_HABITS_MAX 20000

/* A window's stages are in, near and distant. */
#define STAGE_COUNT (PROXIMITY_DISTANT + 1)

typedef struct Predictor Predictor;

Predictor *predictor_new(void);
void predictor_free(Predictor *predictor);

/* A model that is held stays in memory. Of the others, a bounded number do. */
Kind *predictor_hold_kind(Predictor *predictor, uint32_t uid, const char *name);
void predictor_release_kind(Predictor *predictor, Kind *kind);
Habit *predictor_hold_habit(Predictor *predictor, uint32_t uid, const char *subject);
void predictor_release_habit(Predictor *predictor, Habit *habit);

/* An attempt is over. One that did not succeed shows only that the job needs at least this long. */
void predictor_learn_run(Predictor *predictor, const Job *job, usec_t run_usec, bool succeeded);
/* A window has opened (`from` is then PROXIMITY_DISTANT) or has a new proximity. Its job may be long gone. */
void predictor_learn_window(Predictor *predictor, const Window *window, Proximity from, usec_t now);

/* The whole run time to expect of a job that has run this long without ending: always longer than that. For
 * the first job of a kind it is the --estimate, if there is one. */
usec_t predict_service_usec(const Job *job, usec_t run_usec);
/* The run time that an attempt has left. Unlike the last, these go by its own reports too; see pace.h. The
 * second is for people: -1 where it could only guess. */
usec_t predict_left_usec(const Job *job, usec_t run_usec);
usec_t predict_known_left_usec(const Job *job, usec_t run_usec);
/* What was measured for the job, or else for its kind, or else what it declared. */
Demand predict_demand(const Job *job);

/* Successful runs in a pool, by its name. A kind remembers the pools that it used last. */
#define KIND_POOLS_MAX 8
void predictor_learn_pool(Predictor *predictor, Kind *kind, const char *pool, usec_t run_usec);
/* Leans on `otherwise_usec` while the kind has run little there. */
usec_t predict_pool_usec(const Kind *kind, const char *pool, usec_t otherwise_usec);
/* Of a successful run; NAN if it expected nothing. */
void predictor_learn_justice(Predictor *predictor, Kind *kind, double justice);
/* From 0 to 1: by how much justice has lately been negative for the kind. */
float predict_shortfall(const Kind *kind);
/* All 0 until a job of the kind has been measured. */
Demand predict_kind_demand(const Kind *kind);

typedef struct Forecast {
    Curve run;
    Curve stay[STAGE_COUNT];    /* how long a stage lasts */
    Curve advance[STAGE_COUNT]; /* the part of `stay` in which the subject then comes nearer */
    float runs;                 /* roughly how many successes of this very kind it rests on */
    float stays;                /* and how many stays `in`, of any kind */
} Forecast;

/* Valid until something is learned. */
const Forecast *predict_forecast(Kind *kind);
/* The run time that a job has left, in `count` equally likely cases, shortest first. It goes by the job's
 * reports too, as far as that is safe for the user's other jobs. */
void predict_work_left(const Job *job, usec_t run_usec, float *ret, int count);
/* The chance that a window which has been at this stage for so long gets to `in`. */
float predict_need(const Window *window, Proximity stage, usec_t age);
/* How long its subject stays in, as a multiple of what is usual for the kind. */
float predict_patience(const Window *window);

/* A model as the store keeps it. The data is the same on every architecture and begins with its version. */
typedef struct SavedModel {
    uint32_t uid;
    int type;
    const char *name;
    const void *data; /* NULL if the model has been dropped */
    size_t size;
} SavedModel;

/* Visits what has changed since predictor_mark_saved(). Nothing is tracked until the first call. */
void predictor_visit_changes(Predictor *predictor, void (*visit)(const SavedModel *model, void *userdata),
                             void *userdata);
void predictor_mark_saved(Predictor *predictor);
/* The least recently changed first. Data that it cannot read is ignored. */
void predictor_restore(Predictor *predictor, const SavedModel *saved);
