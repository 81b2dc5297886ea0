/* A job's CPU weight. */
#include <math.h>

#include "core/berg.h"
#include "core/internal.h"
#include "core/ties.h"

int64_t job_own_weight(const Core *core, const Job *job) {
    double scaled = (double)core->policy.rows[job->need].weight * job->weight_factor * (1 + job->redress);
    return lround(CLAMP(scaled, WEIGHT_MIN, WEIGHT_MAX));
}

void job_set_weight(Core *core, Job *job, int64_t weight) {
    if (job->weight != weight && job_is_started(job))
        list_append(&core->changed_jobs, &job->changed);
    job->weight = (uint16_t)weight;
}

void job_update_weight(Core *core, Job *job) {
    if (job->ties && job->ties->lodging.host)
        return;
    int64_t weight = job_own_weight(core, job);
    if (job->terms.service)
        weight = service_weight(core, job);
    else if (job->backfilled || job->guest == WHY_SLOTS_IDLE)
        weight = WEIGHT_IDLE;
    else if (job_action(job) == ACTION_RUN && !job->progress.seated)
        weight = MIN(weight, core->policy.yield_weight);
    job_set_weight(core, job, weight);
}

void job_update_redress(Core *core, Job *job, usec_t now) {
    bool applies = core->policy.placement == PLACE_BERG && job_is_started(job);
    job->redress = applies ? berg_redress(job, now) : 0;
    job_update_weight(core, job);
}

void order_scale_weight(Order *order, Job *job, double factor) {
    job->weight_factor = (float)factor;
    job_update_weight(order->core, job);
}
