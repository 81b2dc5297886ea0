#include "core/orders/adaptive_rank.h"

/* Each distribution is stood for by this many equally likely cases. */
#define WORK_CASES 6
#define LEAD_CASES 4

/* The least chance that a job is given, so that the hopeless still have an order: the shortest first. */
#define CHANCE_LEAST 1e-3f

/* Work done ahead also frees a slot later, so a job that could wait keeps this part of its whole yield. */
#define NEAR_PART 0.1f
#define DISTANT_PART 0.5f

/* Expected results in time, and the expected run time spent on them. */
typedef struct Plan {
    float results, cost;
} Plan;

/* The subject's stay `in`, from some age on. */
typedef struct Stay {
    const Curve *curve;
    float patience, age, longer, beyond;
} Stay;

static Stay stay_from(const Forecast *forecast, float patience, float age) {
    const Curve *curve = &forecast->stay[PROXIMITY_IN];
    age /= patience;
    return (Stay){curve, patience, age, curve_longer(curve, age), curve_beyond(curve, age)};
}

/* The job runs until it is done or the subject leaves. */
static Plan run_during(const Stay *stay, float work) {
    /* A subject who has outstayed all that is known is not about to leave. */
    if (work <= 0 || stay->longer < 1e-12f)
        return (Plan){1, MAX(work, 0)};
    float end = stay->age + work / stay->patience;
    float chance = curve_longer(stay->curve, end) / stay->longer;
    float cost = (stay->beyond - curve_beyond(stay->curve, end)) / stay->longer * stay->patience;
    /* The bounds hold anyway, but for rounding when the work is tiny beside the stay. */
    return (Plan){chance, CLAMP(cost, work * chance, work)};
}

static void plan_add(Plan *sum, Plan plan, float share) {
    sum->results += plan.results * share;
    sum->cost += plan.cost * share;
}

/* A job that turns out long can be dropped for a better one, so it is worth the best of the points at which
 * it might be: its Gittins index. */
static void prospect_in(Prospect *prospect, const Stay *stay, const float *work) {
    Plan done = {};
    for (int i = 0; i < WORK_CASES; i++) {
        Plan plan = run_during(stay, work[i]);
        plan_add(&done, plan, 1.0f / WORK_CASES);
        float dropped = plan.cost * (float)(WORK_CASES - 1 - i) / WORK_CASES;
        prospect->yield = MAX(prospect->yield, done.results / MAX(done.cost + dropped, 1));
    }
    prospect->in_time = done.results;
    prospect->yield = MAX(prospect->yield, CHANCE_LEAST / prospect->work_usec);
}

/* The job starts `leads` before its subject comes in or, with chance 1 − `need`, turns back. */
static Plan run_ahead(const Stay *stay, const float *work, const float *leads, int lead_count, float need) {
    Plan sum = {};
    for (int i = 0; i < WORK_CASES; i++) {
        for (int j = 0; j < lead_count; j++) {
            Plan rest = run_during(stay, work[i] - leads[j]);
            plan_add(&sum, (Plan){need * rest.results, MIN(work[i], leads[j]) + need * rest.cost},
                     1.0f / (float)(WORK_CASES * lead_count));
        }
    }
    return sum;
}

static void sample_lead(const Forecast *forecast, Proximity stage, float age, float *ret) {
    curve_sample_left(&forecast->advance[stage], age, ret, LEAD_CASES);
}

static float added_yield(Plan plan, Plan instead) {
    return (plan.results - instead.results) / MAX(plan.cost - instead.cost, 1);
}

/* Waiting shows whether the result is needed. So running now is worth only the results that waiting would
 * lose, for the time that waiting would save. */
static void prospect_ahead(Prospect *prospect, const Job *job, const Forecast *forecast, const Stay *stay,
                           const float *work, float age) {
    Proximity stage = job_stage(job);
    float leads[LEAD_CASES], later_leads[LEAD_CASES];
    sample_lead(forecast, stage, age, leads);
    if (stage == PROXIMITY_DISTANT) {
        /* Paired so that the two stages' lengths are uncorrelated. */
        static const int pairing[LEAD_CASES] = {1, 3, 0, 2};
        sample_lead(forecast, PROXIMITY_NEAR, 0, later_leads);
        for (int j = 0; j < LEAD_CASES; j++)
            leads[j] += later_leads[pairing[j]];
    }
    Plan at_once = run_ahead(stay, work, leads, LEAD_CASES, prospect->need);
    Plan once_in = run_ahead(stay, work, &(float){0}, 1, prospect->need);
    prospect->in_time = at_once.results / MAX(prospect->need, CHANCE_LEAST);

    float whole = MAX(at_once.results / MAX(at_once.cost, 1), CHANCE_LEAST / prospect->work_usec);
    float added = MIN(added_yield(at_once, once_in), whole);
    if (stage == PROXIMITY_NEAR) {
        prospect->yield = MAX(added, whole * NEAR_PART);
        return;
    }
    /* A distant job can also be started once it is near, so it is urgent only as its work fills its lead. */
    float lead = 0;
    for (int j = 0; j < LEAD_CASES; j++)
        lead += leads[j] / LEAD_CASES;
    float urgency = prospect->work_usec / (prospect->work_usec + lead);
    prospect->yield = urgency * MAX(added, whole * urgency * DISTANT_PART);
}

Prospect job_prospect(const Job *job, usec_t now) {
    const Window *window = job->window;
    const Forecast *forecast = predict_forecast(job->kind);
    Proximity stage = job_stage(job);
    usec_t age = MAX(now - window->since, 0);
    Prospect prospect = {.need = predict_need(window, stage, age)};

    float work[WORK_CASES];
    predict_work_left(job, job_is_started(job) ? job_attempt_usec(job, now) : 0, work, WORK_CASES);
    for (int i = 0; i < WORK_CASES; i++)
        prospect.work_usec += work[i] / WORK_CASES;

    Stay stay = stay_from(forecast, predict_patience(window), stage == PROXIMITY_IN ? (float)age : 0);
    if (stage == PROXIMITY_IN)
        prospect_in(&prospect, &stay, work);
    else
        prospect_ahead(&prospect, job, forecast, &stay, work, (float)age);
    return prospect;
}
