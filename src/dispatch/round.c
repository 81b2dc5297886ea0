/* A round: the order offers jobs, and each gets a host or a place to wait. */
#include "core/start_time.h"
#include "dispatch/internal.h"

/* Ranks and shares drift without events, so each round takes so many hosts as changed. */
#define ROTATION_HOSTS 16

/* False if the job stays first in the order. */
static bool offer(Dispatcher *self, FleetJob *fleet_job, usec_t now) {
    Core *core = self->core;
    Job *job = fleet_job->job;
    /* Whether one that has started goes on is for its host to say. */
    if (fleet_job->host) {
        (fleet_job->counted ? job_seat : job_stand_aside)(core, job, now);
        host_mark_changed(self, fleet_job->host);
        return true;
    }
    line_leave(fleet_job);
    list_remove(&self->misfits, &fleet_job->misfit);
    if (dispatcher_misfit(self, job) != MISFIT_NONE) {
        job_stand_aside(core, job, now);
        list_append(&self->misfits, &fleet_job->misfit);
        line_wake_next(self, fleet_job, now);
        return true;
    }
    Claims needs = job_needs(core, job);
    Limit *barrier = job_barrier(core, job, &needs);
    if (barrier) {
        job_park(core, job, barrier, now);
        line_wake_next(self, fleet_job, now);
        return true;
    }
    Failure *failure = line_failure(self, fleet_job, now);
    /* Behind a job that had to step aside, its like need not try. */
    if (failure->round != core->round || !failure->stood_aside) {
        fleet_job->displaces = 0;
        Host *host =
            choose_roomy_host(self, fleet_job, now) ?: displace_on_host(self, fleet_job, failure, now);
        if (host) {
            job_bind(self, fleet_job, host, now);
            line_wake_next(self, fleet_job, now);
            return true;
        }
        if (keep_room(self, fleet_job, failure, now))
            return false;
    }
    line_join(self, fleet_job, now);
    return true;
}

static void follow_hosts(Dispatcher *self, usec_t now) {
    hosts_survey(self, now);
    list_foreach (FleetJob, job, &self->misfits, misfit) {
        list_remove(&self->misfits, &job->misfit);
        job_reconsider(self->core, job->job, now);
    }
}

static void mark_changed_hosts(Dispatcher *self) {
    for (Host *host;
         (host = list_first(&self->changed, Host, changed)) && self->core->round - host->changed_round > 1;)
        list_remove(&self->changed, &host->changed);
    list_foreach (Job, job, &self->core->changed_jobs, changed) {
        if (job->fleet && job->fleet->host)
            host_mark_changed(self, job->fleet->host);
    }
    for (size_t i = 0; i < MIN(self->rotation.count, ROTATION_HOSTS); i++) {
        Host *host = list_first(&self->rotation, Host, rotation);
        host_mark_changed(self, host);
        list_remove(&self->rotation, &host->rotation);
        list_append(&self->rotation, &host->rotation);
    }
}

usec_t dispatcher_round(Dispatcher *self, usec_t now) {
    Core *core = self->core;
    Order *order = core->order;
    const OrderType *type = order->type;
    core_settle_needs(core, now);
    if (self->hosts_changed || self->retry_at <= now) {
        self->anew_round = core->round + 1;
        self->retry_at = USEC_NEVER;
    }
    if (self->hosts_changed)
        follow_hosts(self, now);
    usec_t next_grace = subjects_expire(core, now);
    start_times_release(core, now);
    if (self->has_new_starts)
        starts_tell_dependents(core, now);
    self->has_new_starts = false;

    core->round++;
    core->sweep++;
    accounts_advance_all(core, now);
    core_settle_needs(core, now);
    mark_changed_hosts(self);
    lines_wake(self, now);
    limits_wake(core, now);
    if (type->begin)
        type->begin(order, now);
    for (Job *job; (job = type->first(order, now)); limits_wake(core, now))
        if (!offer(self, job->fleet, now) && (!type->pass_over || !type->pass_over(order, job, now)))
            break;
    usec_t next = type->end ? type->end(order, now) : USEC_NEVER;
    return MIN(MIN(next, next_grace), self->retry_at);
}
