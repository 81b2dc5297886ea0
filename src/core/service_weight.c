#include "core/internal.h"
#include "core/ties.h"

/* Services that together want less than this are in nobody's way, and divide their weight only in part. */
#define LIGHT_CPUS 0.25

/* One that waits for a lock may have its holder for a guest, whose CPU time is not measured with its own. */
static double cpus_wanted(const Job *job) {
    const Tie *first = list_first(job_awaited_ties(job), Tie, of_waiter);
    bool is_known = job->measured && !(first && first->kind == TIE_LOCK);
    return MAX((double)job->demand.cpus, is_known ? 0 : 1);
}

static bool users_compete(const Core *core) {
    const Job *service = list_first(&core->services.running, Job, of_services);
    if (!service)
        return false;
    list_foreach (Job, job, &core->started, started) {
        if (job->progress.state == JOB_RUNNING && job->user != service->user)
            return true;
    }
    return false;
}

void services_survey(Core *core) {
    list_foreach (User, user, &core->services.users, services.of_core) {
        user->services.load = (ServiceLoad){};
    }
    list_foreach (Job, job, &core->services.running, of_services) {
        ServiceLoad *load = &job->user->services.load;
        int64_t weight = core->policy.rows[job->need].weight;
        double cpus = cpus_wanted(job);
        load->nearest_weight = MAX(load->nearest_weight, weight);
        load->weight = (double)load->nearest_weight;
        load->cpus += cpus;
        load->busiest = MAX(load->busiest, MIN(cpus, 1));
        load->claims += MIN(cpus, 1) * (double)weight;
    }
    core->services.compete = users_compete(core);
}

double service_load_divide(ServiceLoad *load, double weight, double slots, double jobs_weight) {
    if (load->nearest_weight == 0)
        return weight;
    double part = (double)load->nearest_weight / ((double)load->nearest_weight + jobs_weight);
    load->weight = weight * part;
    return weight * (1 - MIN(part, service_load_slots(load) / slots));
}

/* Without eBPF a service's waiting for a CPU is not seen, so each counts by how it compares with the busiest.
 * A weight under the least becomes idle: hundreds that were rounded up would outweigh their user's share. */
int64_t service_weight(const Core *core, const Job *job) {
    const ServiceLoad *load = &job->user->services.load;
    int64_t own = core->policy.rows[job->need].weight;
    if (!core->services.compete || job->progress.state != JOB_RUNNING || load->nearest_weight == 0)
        return own;
    double claims = load->cpus > 0 ? load->claims / load->busiest * MIN(load->cpus / LIGHT_CPUS, 1) : 0;
    return (int64_t)MIN(load->weight * (double)own / MAX(claims, (double)own), WEIGHT_MAX);
}

void services_weigh(Core *core) {
    list_foreach (Job, job, &core->services.running, of_services) {
        job_update_weight(core, job);
    }
}
