#include "agent/views/placement.h"

#include <inttypes.h>
#include <math.h>

#include "core/berg.h"
#include "format/units.h"

static const char *const rules[] = {
    [PLACE_SOONEST] = "in which it should end soonest",
    [PLACE_CHEAPEST] = "in which it should cost least",
    [PLACE_BERG] = "nearest to its class, of those that meet its expectations if any does",
};

static void explain_class(const Job *job, json_t *sentences) {
    const char *cause = job->terms.class != CLASS_AUTO            ? "as it stated"
                        : job->terms.bandwidth > 0                ? "since it stated a bandwidth"
                        : predict_kind_demand(job->kind).cpus > 0 ? "by what was measured for its kind"
                                                                  : "until its kind has been measured";
    json_array_append_new(sentences,
                          json_sprintf("Its class is %s, %s.", class_names[berg_class(job)], cause));
    if (job->redress >= 0.005f)
        json_array_append_new(
            sentences, json_sprintf("It or its kind got less than expected, so its weight is %.0f%% higher.",
                                    100.0 * job->redress));
}

static char *pool_merit(const Core *core, const Pool *pool, const Job *job) {
    switch (core->policy.placement) {
    case PLACE_CHEAPEST:
        return string_format(", about %.0f credits", ceil(pool_score(core, pool, job)));
    case PLACE_BERG:
        return string_format(", distance %.2f%s%s", berg_distance(core, pool, job),
                             berg_meets_time(core, pool, job) ? "" : ", slower than it expects",
                             berg_meets_bandwidth(pool, job) ? "" : ", less bandwidth than it expects");
    case PLACE_SOONEST:
    case PLACE_MIN_MIN:
    case PLACE_ANN:
    case PLACE_BEST:
        break;
    }
    return string_copy("");
}

static const char *pool_prospect(const Core *core, const Pool *pool, const Job *job) {
    if (pool == job_pool(core, job))
        return "its pool";
    if (!pool_takes(core, pool, job->terms.cpus, job->terms.memory_bytes))
        return "too small for it";
    if (pool->terms.reserve && job->need != PROXIMITY_IN)
        return "a reserve, for jobs that are in";
    if (pool->slots.used + job->terms.cpus > pool_slots(core, pool))
        return "too few slots free";
    if (job->terms.memory_bytes > pool->memory.capacity - pool->memory.used)
        return "too little memory free";
    return pool->terms.reserve ? "a reserve, for when the others are full" : "has room";
}

static void explain_pool(const Core *core, const Pool *pool, const Job *job, json_t *sentences) {
    CLEANUP(freep) char *merit = pool_merit(core, pool, job);
    json_array_append_new(sentences,
                          json_sprintf("Pool %s (%s; %" PRId64 " of %" PRId64 " slots in use): about %s%s.",
                                       pool->terms.name, pool_prospect(core, pool, job), pool->slots.used,
                                       pool_slots(core, pool),
                                       format_duration(pool_run_usec(core, pool, job)).text, merit));
}

void placement_explain(const Core *core, const Job *job, json_t *sentences) {
    const Pool *own = job_pool(core, job);
    Placement rule = placement_plans_batches(core->policy.placement) ? PLACE_SOONEST : core->policy.placement;
    if (core->pool_count == 1 || (job->terms.pinned && !own))
        return;
    if (job->terms.pinned) {
        json_array_append_new(sentences, json_sprintf("It is pinned to the pool %s.", own->terms.name));
        explain_pool(core, own, job, sentences);
        return;
    }
    json_array_append_new(sentences,
                          own ? json_sprintf("It was placed in %s. The %s rule takes the pool with room %s.",
                                             own->terms.name, placement_names[rule], rules[rule])
                              : json_sprintf("When its turn comes, the %s rule takes the pool with room %s.",
                                             placement_names[rule], rules[rule]));
    if (rule == PLACE_BERG)
        explain_class(job, sentences);
    for (size_t i = 0; i < core->pool_count; i++)
        explain_pool(core, &core->pools[i], job, sentences);
}
