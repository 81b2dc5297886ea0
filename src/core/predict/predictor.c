/* Learning, and forecasts. A kind's figures lean on its user's overall ones, and those on a prior, each for
 * as long as it has little of its own. */
#include <math.h>
#include <stdlib.h>

#include "core/predict/models.h"
#include "core/predict/pace.h"

/* How many observations count, roughly. */
#define KIND_MEMORY 300
#define OVERALL_MEMORY 1000
#define HABIT_MEMORY 30
#define DEMAND_MEMORY 8

/* What each fallback is worth, in observations. */
#define PRIOR_WEIGHT 1
#define OVERALL_RUN_WEIGHT 0.5f
#define OVERALL_STAGE_WEIGHT 30
#define HABIT_WEIGHT 3
#define TRUST_WEIGHT 1

/* Two windows went through the same stage if its starts and its ends differ by at most one such part of it.
 */
#define SAME_STAGE_PARTS 10

/* A subject's stays must differ from the usual ones by more than a curve can resolve, as a logarithm. */
#define PATIENCE_NOISE 0.25f
/* A stay is compared with so many equally likely ones. */
#define STAY_CASES 8

/* Whatever a job reports, it is ranked as having at least one such part of its run time left. So one that is
 * always nearly done loses its rank in the end. */
#define REPORTED_LEFT_PARTS 16
/* By how much a pace that is fully trusted may still be off. */
#define PACE_SPREAD 0.15

/* Before anything is known. */
#define USUAL_RUN_USEC 1e6f
#define USUAL_STAGE_USEC 60e6f

static const float usual_reached[SPAN_COUNT] = {
    [PROXIMITY_IN] = 0, [PROXIMITY_NEAR] = 0.75f, [PROXIMITY_DISTANT] = 0.75f, [SPAN_RUN] = 1};

static Kind *overall_of(const Kind *kind) {
    return &kind->model.learner->overall;
}

static void make_forecast(Kind *kind) {
    Kind *overall = overall_of(kind);
    Experience *experience = kind->experience;
    Forecast *forecast = &experience->forecast;
    for (int span = 0; span < SPAN_COUNT; span++) {
        const Tally *all = &kind_experience(overall)->spans[span];
        bool run = span == SPAN_RUN;
        Hazards hazards;
        hazards_prior(&hazards, all, run ? USUAL_RUN_USEC : USUAL_STAGE_USEC, usual_reached[span]);
        hazards_update(&hazards, all, PRIOR_WEIGHT, run);
        if (kind != overall)
            hazards_update(&hazards, &experience->spans[span],
                           run ? OVERALL_RUN_WEIGHT : OVERALL_STAGE_WEIGHT, run);
        if (run)
            curve_build(&hazards, &forecast->run, NULL);
        else
            curve_build(&hazards, &forecast->stay[span], &forecast->advance[span]);
    }
    forecast->runs = kind == overall ? 0 : tally_total(&experience->spans[SPAN_RUN], ENDING_REACHED);
    forecast->stays = tally_total(&overall->experience->spans[PROXIMITY_IN], ENDING_CUT);
    experience->forecast_made = true;
    experience->lessons_then = kind->lessons;
    experience->overall_lessons_then = overall->lessons;
}

/* The more that is known, the less one more lesson changes. */
static bool outdated(uint32_t then, uint32_t lessons, uint32_t most) {
    return lessons - then > MIN(then / 16, most);
}

const Forecast *predict_forecast(Kind *kind) {
    Kind *overall = overall_of(kind);
    if (!kind->experience)
        kind = overall;
    Experience *experience = kind_experience(kind);
    if (!experience->forecast_made || outdated(experience->lessons_then, kind->lessons, 32) ||
        outdated(experience->overall_lessons_then, overall->lessons, 1024))
        make_forecast(kind);
    return &experience->forecast;
}

static void teach(Predictor *predictor, Kind *kind, int span, Ending ending, usec_t duration) {
    tally_add(&kind_experience(kind)->spans[span], ending, (float)duration,
              kind == overall_of(kind) ? OVERALL_MEMORY : KIND_MEMORY);
    kind->lessons++;
    model_changed(predictor, &kind->model);
}

void predictor_learn_run(Predictor *predictor, const Job *job, usec_t run_usec, bool succeeded) {
    Kind *kind = job->kind;
    Ending ending = succeeded ? ENDING_REACHED : ENDING_CUT;
    teach(predictor, kind, SPAN_RUN, ending, run_usec);
    teach(predictor, overall_of(kind), SPAN_RUN, ending, run_usec);
    if (!job->measured)
        return;
    kind->measurements = MIN(kind->measurements + 1, DEMAND_MEMORY);
    kind->demand.cpus += (job->demand.cpus - kind->demand.cpus) / kind->measurements;
    kind->demand.memory_bytes += (job->demand.memory_bytes - kind->demand.memory_bytes) / kind->measurements;
    kind->demand.bandwidth += (job->demand.bandwidth - kind->demand.bandwidth) / kind->measurements;
}

static float mean_surprise(const Habit *habit, Trait trait) {
    return habit->surprises[trait].sum / (habit->surprises[trait].count + HABIT_WEIGHT);
}

static void learn_trait(Predictor *predictor, Habit *habit, Trait trait, float surprise) {
    struct Trust *trust = &habit->model.learner->trust[trait];
    float expected = mean_surprise(habit, trait);
    if (expected != 0) {
        trust->product += expected * surprise - trust->product / OVERALL_MEMORY;
        trust->square += expected * expected - trust->square / OVERALL_MEMORY;
    }
    struct Surprise *surprises = &habit->surprises[trait];
    surprises->sum += surprise - surprises->sum / HABIT_MEMORY;
    surprises->count += 1 - surprises->count / HABIT_MEMORY;
    model_changed(predictor, &habit->model);
}

static float predict_trait(const Habit *habit, Trait trait) {
    const struct Trust *trust = &habit->model.learner->trust[trait];
    float slope = (trust->product + TRUST_WEIGHT / 2.0f) / (trust->square + TRUST_WEIGHT);
    return mean_surprise(habit, trait) * CLAMP(slope, 0, 1.25f);
}

static float need_by_kind(const Forecast *forecast, Proximity stage, float age) {
    if (stage == PROXIMITY_IN)
        return 1;
    float longer = curve_longer(&forecast->stay[stage], age);
    float advances =
        longer > 0 ? curve_longer(&forecast->advance[stage], age) / longer : usual_reached[stage];
    return stage == PROXIMITY_NEAR ? advances : advances * forecast->advance[PROXIMITY_NEAR].longer[0];
}

float predict_need(const Window *window, Proximity stage, usec_t age) {
    float need = need_by_kind(predict_forecast(window->kind), stage, (float)age);
    if (stage == PROXIMITY_IN)
        return need;
    float adjusted = need + predict_trait(window->subject->habit, TRAIT_NEED);
    return CLAMP(adjusted, need / 8, 1 - (1 - need) / 8);
}

float predict_patience(const Window *window) {
    float trait = predict_trait(window->subject->habit, TRAIT_STAY);
    trait -= CLAMP(trait, -PATIENCE_NOISE, PATIENCE_NOISE);
    return trait == 0 ? 1 : expf(CLAMP(trait, -5, 5));
}

static void learn_need(Predictor *predictor, const Window *window, bool needed) {
    float expected = need_by_kind(predict_forecast(window->kind), PROXIMITY_DISTANT, 0);
    learn_trait(predictor, window->subject->habit, TRAIT_NEED, (float)needed - expected);
}

static void learn_stay(Predictor *predictor, const Window *window, usec_t stay) {
    /* Against the mean of the logarithms. Where most stays end at one limit, none is above the median. */
    float usual[STAY_CASES], surprise = 0;
    curve_sample_left(&predict_forecast(window->kind)->stay[PROXIMITY_IN], 0, usual, STAY_CASES);
    for (int i = 0; i < STAY_CASES; i++)
        surprise += logf(((float)stay + 1) / usual[i]) / STAY_CASES;
    learn_trait(predictor, window->subject->habit, TRAIT_STAY, CLAMP(surprise, -2, 2));
}

static bool is_same_stage(const Stage *a, const Stage *b) {
    usec_t slack = (b->to - b->from) / SAME_STAGE_PARTS;
    return a->seen && a->ending == b->ending && llabs(a->from - b->from) <= slack &&
           llabs(a->to - b->to) <= slack;
}

/* The windows of a request go through a stage together, and that is one lesson: for the subject, for the
 * user, and for each of their kinds. */
static void learn_stage(Predictor *predictor, const Window *window, Proximity span, Ending ending,
                        usec_t from, usec_t now) {
    Stage stage = {from, now, ending, true}, *subjects = &window->subject->habit->last[span];
    bool repeats = is_same_stage(subjects, &stage);
    if (!repeats) {
        *subjects = stage;
        if (span == PROXIMITY_IN)
            learn_stay(predictor, window, now - from);
        else if (span == PROXIMITY_NEAR || ending == ENDING_CUT)
            learn_need(predictor, window, ending == ENDING_REACHED);
        teach(predictor, overall_of(window->kind), span, ending, now - from);
    }
    Stage *kinds = &kind_experience(window->kind)->last[span];
    if (!repeats || !is_same_stage(kinds, subjects)) {
        *kinds = *subjects;
        teach(predictor, window->kind, span, ending, now - from);
    }
}

void predictor_learn_window(Predictor *predictor, const Window *window, Proximity from, usec_t now) {
    Proximity to = window->proximity;
    if (to >= PROXIMITY_OUT && window->in_at != USEC_NEVER) {
        if (from != PROXIMITY_OUT)
            learn_stage(predictor, window, PROXIMITY_IN, ENDING_CUT, window->in_at, now);
    } else if (to == PROXIMITY_CLOSED) {
        bool near = window->near_at != USEC_NEVER;
        learn_stage(predictor, window, near ? PROXIMITY_NEAR : PROXIMITY_DISTANT, ENDING_CUT,
                    near ? window->near_at : window->opened_at, now);
    } else if (now > window->opened_at) { /* how a window opens tells nothing of the stages that it skips */
        if (to == PROXIMITY_IN && window->in_at == now)
            learn_stage(predictor, window, PROXIMITY_NEAR, ENDING_REACHED, window->near_at, now);
        if (from >= PROXIMITY_DISTANT && window->near_at == now)
            learn_stage(predictor, window, PROXIMITY_DISTANT, ENDING_REACHED, window->opened_at, now);
    }
}

static bool goes_by_estimate(const Forecast *forecast, const Job *job) {
    return forecast->runs == 0 && job->terms.estimate_usec > 0;
}

usec_t predict_service_usec(const Job *job, usec_t run_usec) {
    const Forecast *forecast = predict_forecast(job->kind);
    if (goes_by_estimate(forecast, job))
        return run_usec < job->terms.estimate_usec ? job->terms.estimate_usec : 2 * run_usec;
    return run_usec + 1 + (usec_t)curve_mean_left(&forecast->run, (float)run_usec);
}

static bool is_known(const Job *job) {
    return job->terms.estimate_usec > 0 || predict_forecast(job->kind)->runs > 0;
}

static bool forecast_by_pace(const Job *job, usec_t run_usec, PaceForecast *ret) {
    if (!pace_forecast(job, run_usec, ret))
        return false;
    if (is_known(job)) {
        double usual_usec = (double)MAX(predict_service_usec(job, run_usec) - run_usec, 1);
        ret->left_usec = pow(ret->left_usec, ret->trust) * pow(usual_usec, 1 - ret->trust);
    }
    return true;
}

usec_t predict_left_usec(const Job *job, usec_t run_usec) {
    PaceForecast pace;
    return forecast_by_pace(job, run_usec, &pace) ? (usec_t)pace.left_usec
                                                  : predict_service_usec(job, run_usec) - run_usec;
}

usec_t predict_known_left_usec(const Job *job, usec_t run_usec) {
    PaceForecast pace;
    if (forecast_by_pace(job, run_usec, &pace))
        return (usec_t)pace.left_usec;
    if (!is_known(job))
        return -1;
    /* It counts down for as long as it can. */
    usec_t whole_usec = predict_service_usec(job, 0);
    return MAX((whole_usec > run_usec ? whole_usec : predict_service_usec(job, run_usec)) - run_usec, 0);
}

void predict_work_left(const Job *job, usec_t run_usec, float *ret, int count) {
    PaceForecast pace;
    if (forecast_by_pace(job, run_usec, &pace)) {
        double left = MAX(pace.left_usec, (double)run_usec / REPORTED_LEFT_PARTS);
        double spread = PACE_SPREAD + (1 - pace.trust) / 2;
        for (int i = 0; i < count; i++)
            ret[i] = (float)(left * (1 + spread * ((2.0 * i + 1) / count - 1)));
        return;
    }
    const Forecast *forecast = predict_forecast(job->kind);
    if (!goes_by_estimate(forecast, job)) {
        curve_sample_left(&forecast->run, (float)run_usec, ret, count);
        return;
    }
    float left = (float)(predict_service_usec(job, run_usec) - run_usec);
    for (int i = 0; i < count; i++)
        ret[i] = left * (0.5f + ((float)i + 0.5f) / (float)count);
}

Demand predict_demand(const Job *job) {
    if (job->measured)
        return job->demand;
    if (job->kind->measurements > 0)
        return job->kind->demand;
    return (Demand){job->terms.cpus, (float)job->terms.memory_bytes, (float)job->terms.bandwidth};
}
