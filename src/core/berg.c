#include "core/berg.h"

#include <math.h>

#include "base/macro.h"
#include "core/core.h"

/* A kind is bound by the network if it moves this much in a second, and in a second of CPU time. */
#define NETWORK_BOUND_BYTES (1 << 20)
/* More than the diagonal of the unit cube. */
#define UNMET_PENALTY 2
/* The part of the way to its main axis that feedback can move a class's vector. */
#define NUDGE_MAX 0.5

static const struct {
    BergVector wants;
    Axis main;
} classes[] = {
    [CLASS_TIME] = {{{0.7, 0.1, 0.2}}, AXIS_CPU},
    [CLASS_BANDWIDTH] = {{{0.3, 0.2, 0.5}}, AXIS_BANDWIDTH},
};

JobClass berg_class(const Job *job) {
    if (job->terms.class != CLASS_AUTO)
        return job->terms.class;
    Demand usual = predict_kind_demand(job->kind);
    bool networked = job->terms.bandwidth > 0 || usual.bandwidth >= NETWORK_BOUND_BYTES * MAX(usual.cpus, 1);
    return networked ? CLASS_BANDWIDTH : CLASS_TIME;
}

/* 0 for no limit. */
static double pool_offer(const Pool *pool, Axis axis) {
    const PoolTerms *terms = &pool->terms;
    return axis == AXIS_CPU ? terms->speed
                            : (double)(axis == AXIS_MEMORY ? terms->memory_bytes : terms->bandwidth);
}

/* No limit counts as twice the highest limit. */
static double normalised(const Core *core, const Pool *pool, Axis axis) {
    double least = INFINITY, most = 0, own = pool_offer(pool, axis);
    bool unlimited = false;
    for (size_t i = 0; i < core->pool_count; i++) {
        double offer = pool_offer(&core->pools[i], axis);
        unlimited |= offer == 0;
        least = offer > 0 ? MIN(least, offer) : least;
        most = MAX(most, offer);
    }
    most *= unlimited ? 2 : 1;
    return most > least ? ((own > 0 ? own : most) - least) / (most - least) : 0;
}

BergVector berg_pool_vector(const Core *core, const Pool *pool) {
    BergVector vector;
    for (Axis axis = 0; axis < AXIS_COUNT; axis++)
        vector.of[axis] = normalised(core, pool, axis);
    return vector;
}

double berg_distance(const Core *core, const Pool *pool, const Job *job) {
    JobClass class = berg_class(job);
    BergVector offers = berg_pool_vector(core, pool);
    double nudge = NUDGE_MAX * predict_shortfall(job->kind), sum = 0;
    for (Axis axis = 0; axis < AXIS_COUNT; axis++) {
        double want = classes[class].wants.of[axis];
        want += nudge * ((axis == classes[class].main) - want);
        sum += (want - offers.of[axis]) * (want - offers.of[axis]);
    }
    return sqrt(sum);
}

bool berg_meets_time(const Core *core, const Pool *pool, const Job *job) {
    return job->terms.expect_usec == 0 || pool_run_usec(core, pool, job) <= job->terms.expect_usec;
}

bool berg_meets_bandwidth(const Pool *pool, const Job *job) {
    return pool->terms.bandwidth == 0 || pool->terms.bandwidth >= job->terms.bandwidth;
}

double berg_score(const Core *core, const Pool *pool, const Job *job) {
    bool meets = berg_meets_time(core, pool, job) && berg_meets_bandwidth(pool, job);
    return berg_distance(core, pool, job) + (meets ? 0 : UNMET_PENALTY);
}

double justice_of(double actual, double expected) {
    return actual > 0 && expected > 0 ? JUSTICE_THETA * log(actual / expected) : NAN;
}

double justice_of_run(const JobTerms *terms, usec_t run_usec, double bandwidth) {
    double by_time = justice_of((double)terms->expect_usec, (double)run_usec),
           by_bandwidth = justice_of(bandwidth, (double)terms->bandwidth);
    return isnan(by_bandwidth) || (terms->class == CLASS_TIME && !isnan(by_time)) ? by_time : by_bandwidth;
}

float berg_redress(const Job *job, usec_t now) {
    double justice = justice_of_run(&job->terms, job_attempt_usec(job, now), job->demand.bandwidth);
    return fminf(fmaxf((float)-justice, predict_shortfall(job->kind)), 1);
}
