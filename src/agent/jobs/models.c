#include "agent/jobs/models.h"

#include "agent/state/module.h"

/* A stream of short jobs changes the same models with each one. */
#define INTERVAL_USEC USEC_PER_SEC

typedef struct Models {
    usec_t due_at; /* what has been learned waits until then; 0 if nothing was written lately */
    bool is_written, has_changed; /* in the open transaction */
} Models;

void models_save_now(Agent *agent) {
    agent->models->due_at = 0;
}

static int models_restore(Agent *agent, Error *error) {
    int r = store_load_models(agent->store, agent->core->predictor);
    predictor_mark_saved(agent->core->predictor);
    return r < 0 ? store_read_error(agent->store, error) : 0;
}

static void write_model(const SavedModel *model, void *userdata) {
    Agent *agent = userdata;
    store_put_model(agent->store, model);
    agent->models->has_changed = true;
}

static void models_write(Agent *agent, usec_t now) {
    Models *self = agent->models;
    self->is_written = self->due_at <= now || agent->leaving != LEAVING_NO;
    if (!self->is_written)
        return;
    self->has_changed = false;
    predictor_visit_changes(agent->core->predictor, write_model, agent);
    self->due_at = self->has_changed ? now + INTERVAL_USEC : 0;
}

static void models_committed(Agent *agent, const Commit *commit, usec_t now) {
    if (commit->succeeded && agent->models->is_written)
        predictor_mark_saved(agent->core->predictor);
}

static usec_t models_next(Agent *agent, usec_t now) {
    return transaction_failure(agent) ? USEC_NEVER : agent->models->due_at ?: USEC_NEVER;
}

const Module models_module = {
    .state = {offsetof(Agent, models), sizeof(Models)},
    .restore = models_restore,
    .write = models_write,
    .committed = models_committed,
    .settle = models_next,
};
