/* Which models are in memory, and which of them the store has yet to hear of. */
#include "core/predict/models.h"

#include "base/memory.h"

/* Of each user's models that nothing holds. */
static const size_t idle_max[] = {[MODEL_KIND] = PREDICTOR_KINDS_MAX, [MODEL_HABIT] = PREDICTOR_HABITS_MAX};

static int learner_compare(const void *a, const void *b) {
    return COMPARE(((const Learner *)a)->uid, ((const Learner *)b)->uid);
}

static int model_compare(const void *a, const void *b) {
    return strcmp(((const Model *)a)->name, ((const Model *)b)->name);
}

static void model_free(void *item) {
    Model *model = item;
    if (model->type == MODEL_KIND)
        free(((Kind *)model)->experience);
    free(model->name);
    free(model);
}

static void learner_free(void *item) {
    Learner *learner = item;
    index_clear(&learner->models[MODEL_KIND], model_free);
    index_clear(&learner->models[MODEL_HABIT], model_free);
    free(learner->overall.experience);
    free(learner->overall.model.name);
    free(learner);
}

static Learner *learner_obtain(Predictor *predictor, uint32_t uid) {
    Learner probe;
    probe.uid = uid;
    Learner *learner = index_find(&predictor->learners, &probe);
    if (!learner) {
        learner = NEW(Learner);
        learner->uid = uid;
        learner->overall.model = (Model){.learner = learner, .type = MODEL_OVERALL, .name = string_copy("")};
        learner->models[MODEL_KIND].compare = learner->models[MODEL_HABIT].compare = model_compare;
        index_add(&predictor->learners, learner);
    }
    return learner;
}

Predictor *predictor_new(void) {
    Predictor *predictor = NEW(Predictor);
    predictor->learners.compare = learner_compare;
    return predictor;
}

void predictor_free(Predictor *predictor) {
    if (!predictor)
        return;
    predictor_mark_saved(predictor);
    index_clear(&predictor->learners, learner_free);
    free(predictor);
}

Experience *kind_experience(Kind *kind) {
    return kind->experience = kind->experience ?: NEW(Experience);
}

Model *model_hold(Predictor *predictor, uint32_t uid, ModelType type, const char *name) {
    Learner *learner = learner_obtain(predictor, uid);
    if (type == MODEL_OVERALL)
        return &learner->overall.model;
    Model *model = index_find(&learner->models[type], &(Model){.name = (char *)name});
    if (!model) {
        model = must(calloc(1, type == MODEL_KIND ? sizeof(Kind) : sizeof(Habit)));
        *model = (Model){.learner = learner, .type = type, .name = string_copy(name)};
        index_add(&learner->models[type], model);
    }
    list_remove(&learner->idle[type], &model->idle);
    model->holds++;
    return model;
}

static void model_drop(Predictor *predictor, Model *model) {
    index_remove(&model->learner->models[model->type], model);
    list_remove(&model->learner->idle[model->type], &model->idle);
    list_remove(&predictor->changed, &model->changed);
    if (predictor->tracking && model->learned)
        list_append(&predictor->dropped, &model->changed);
    else
        model_free(model);
}

void model_release(Predictor *predictor, Model *model) {
    if (model->type == MODEL_OVERALL || --model->holds > 0)
        return;
    List *idle = &model->learner->idle[model->type];
    list_append(idle, &model->idle);
    if (!model->learned)
        model_drop(predictor, model);
    else if (idle->count > idle_max[model->type])
        model_drop(predictor, list_first(idle, Model, idle));
}

void model_changed(Predictor *predictor, Model *model) {
    model->learned = true;
    if (predictor->tracking)
        list_append(&predictor->changed, &model->changed);
}

void predictor_mark_saved(Predictor *predictor) {
    predictor->tracking = true;
    list_foreach (Model, model, &predictor->changed, changed) {
        list_remove(&predictor->changed, &model->changed);
    }
    list_foreach (Model, model, &predictor->dropped, changed) {
        model_free(model);
    }
    predictor->dropped = (List){};
}

Kind *predictor_hold_kind(Predictor *predictor, uint32_t uid, const char *name) {
    return (Kind *)model_hold(predictor, uid, MODEL_KIND, name);
}

void predictor_release_kind(Predictor *predictor, Kind *kind) {
    model_release(predictor, &kind->model);
}

Habit *predictor_hold_habit(Predictor *predictor, uint32_t uid, const char *subject) {
    return (Habit *)model_hold(predictor, uid, MODEL_HABIT, subject);
}

void predictor_release_habit(Predictor *predictor, Habit *habit) {
    model_release(predictor, &habit->model);
}
