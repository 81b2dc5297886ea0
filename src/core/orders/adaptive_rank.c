#include "core/orders/adaptive_rank.h"

/* As WORK_CASES, for the time until a subject comes in. */
#define LEAD_CASES 4

/* The least chance that a job is given, so that the hopeless still have an order: the shortest first. */
#define CHANCE_LEAST 1e-3f

/* Work done ahead also frees a slot later, so a near job that could wait keeps this part of its whole yield.
 */
#define NEAR_PART 0.1f

/* The haste of a request that loses nothing by waiting, as far as can be foreseen. */
#define HASTE_LEAST 0.25f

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
    /* The index supposes that other work would fill any time that is saved. But slots also stand idle, and
     * then a surer result is worth a longer run. So the chance counts once more. */
    prospect->yield =
        MAX(prospect->yield, CHANCE_LEAST / prospect->span_usec) * MAX(prospect->in_time, CHANCE_LEAST);
}

static float haste_of(const Stay *stay, const float *later, float in_time) {
    float still_in_time = 0;
    for (int i = 0; i < WORK_CASES; i++)
        still_in_time += run_during(stay, later[i]).results / WORK_CASES;
    return 1 - (1 - HASTE_LEAST) * MIN(still_in_time / MAX(in_time, CHANCE_LEAST), 1);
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
static void prospect_ahead(Prospect *prospect, Proximity stage, const Forecast *forecast, const Stay *stay,
                           const float *work, float age) {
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

    float whole = MAX(at_once.results / MAX(at_once.cost, 1), CHANCE_LEAST / prospect->span_usec);
    float added = MIN(added_yield(at_once, once_in), whole);
    if (stage == PROXIMITY_NEAR) {
        prospect->yield = MAX(added, whole * NEAR_PART);
        return;
    }
    /* A distant job can also be started once it is near, so it is urgent only as its work fills its lead. */
    float lead = 0;
    for (int j = 0; j < LEAD_CASES; j++)
        lead += leads[j] / LEAD_CASES;
    float urgency = prospect->span_usec / (prospect->span_usec + lead);
    prospect->yield = urgency * MAX(added, whole * urgency);
}

Prospect prospect_of(const Outlook *outlook, usec_t now) {
    const Window *window = outlook->window;
    const Forecast *forecast = predict_forecast(window->kind);
    Proximity stage = outlook->certain ? PROXIMITY_IN : outlook->stage;
    usec_t age = MAX(now - window->since, 0);
    Prospect prospect = {.need = predict_need(window, stage, age), .haste = 1};
    for (int i = 0; i < WORK_CASES; i++)
        prospect.span_usec += outlook->span[i] / WORK_CASES;

    Stay stay = outlook->certain
                    ? (Stay){}
                    : stay_from(forecast, predict_patience(window), stage == PROXIMITY_IN ? (float)age : 0);
    if (stage == PROXIMITY_IN)
        prospect_in(&prospect, &stay, outlook->span);
    else
        prospect_ahead(&prospect, stage, forecast, &stay, outlook->span, (float)age);
    if (stage == PROXIMITY_IN && !outlook->certain && !outlook->lone)
        prospect.haste = haste_of(&stay, outlook->later, prospect.in_time);
    /* So far its cost was the time that passes, during which it holds this many slots. */
    prospect.yield /= MAX(outlook->work_usec / prospect.span_usec, 1);
    return prospect;
}
