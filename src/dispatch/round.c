/* A round: the order offers jobs, and each gets a host or a place to wait. */
#include "core/start_time.h"
#include "dispatch/internal.h"

/* Ranks and shares drift without events, so each round takes so many hosts as changed. */
#define ROTATION_HOSTS 16
/* A holder that gains need changes the order, so the jobs are placed again; but only so often in a row. */
#define REPEATS_MAX 4

/* Whether one that has started goes on is for its host to say, unless it is suspended. */
static void offer_bound(Dispatcher *self, FleetJob *fleet_job, usec_t now) {
    Core *core = self->core;
    Job *job = fleet_job->job;
    if (fleet_job->suspended) {
        Suspended others = cap_make_room(self, fleet_job, now);
        if (limit_lack(&job->user->slots, job->terms.cpus) > 0) {
            job_park(core, job, &job->user->slots, now);
            return;
        }
        cap_set_suspended(self, fleet_job, false);
        cap_keep(self, &others, now);
        fleet_job->admitted_at = now;
        job_changed(core, job);
        host_count_slots(self, fleet_job, fleet_job->has_slots);
    }
    (fleet_job->counted ? job_seat : job_stand_aside)(core, job, now);
    host_mark_changed(self, fleet_job->host);
}

static Host *find_host(Dispatcher *self, FleetJob *job, const Failure *last, usec_t now) {
    job->displaces = 0;
    return choose_roomy_host(self, job, now)
               ?: displace_on_host(self, job, last, now) ?: displace_local_jobs(self, job, now) ?: pass_jobs_ahead(self, job, now);
}

/* For a job at its user's cap on slots. */
static bool bind_in_place_of_others(Dispatcher *self, FleetJob *job, const Claims *needs, usec_t now) {
    Suspended others = cap_make_room(self, job, now);
    Host *host = others.count > 0 && !job_barrier(self->core, job->job, needs)
                     ? find_host(self, job, &(Failure){.round = self->core->round}, now)
                     : NULL;
    if (!host) {
        cap_undo(self, &others);
        return false;
    }
    cap_keep(self, &others, now);
    job_bind(self, job, host, now);
    return true;
}

/* False if the job stays first in the order. */
static bool offer(Dispatcher *self, FleetJob *fleet_job, usec_t now) {
    Core *core = self->core;
    Job *job = fleet_job->job;
    if (fleet_job->host) {
        offer_bound(self, fleet_job, now);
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
        if (barrier != &job->user->slots || !bind_in_place_of_others(self, fleet_job, &needs, now))
            job_park(core, job, barrier, now);
        line_wake_next(self, fleet_job, now);
        return true;
    }
    Failure *failure = line_failure(self, fleet_job, now);
    /* Behind a job that had to step aside, its like need not try. */
    if (failure->round != core->round || !failure->stood_aside) {
        Host *host = find_host(self, fleet_job, failure, now);
        Host *ahead = host ? NULL : choose_host_ahead(self, fleet_job, now);
        if (host || ahead) {
            job_bind(self, fleet_job, host ?: ahead, now);
            if (ahead)
                job_wait_ahead(self, fleet_job, now);
            line_wake_next(self, fleet_job, now);
            return true;
        }
        /* Jobs behind it must not be sent ahead, or no slot would come free for it. */
        if (!fleet_job->pin)
            self->unplaced_round = core->round;
        if (keep_room(self, fleet_job, failure, now))
            return false;
    }
    line_join(self, fleet_job, now);
    return true;
}

/* An order ends the round to save up free slots. But keep_room() has seen to that, and any other slots that
 * seem free are taken by the hosts' own jobs. */
static bool pass_over(Core *core, Job *job, usec_t now) {
    const OrderType *type = core->order->type;
    uint32_t held = core->slots_held;
    core->slots_held = MAX(held, core->slots);
    bool goes_on = type->pass_over && type->pass_over(core->order, job, now);
    core->slots_held = held;
    return goes_on;
}

static void follow_hosts(Dispatcher *self, usec_t now) {
    hosts_survey(self, now);
    caps_enforce(self, now);
    plans_reopen(self, now);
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

static usec_t place_jobs(Dispatcher *self, usec_t now) {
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
    if (self->unplanned.count > 0)
        plans_make(self, now);
    mark_changed_hosts(self);
    lines_wake(self, now);
    limits_wake(core, now);
    if (type->begin)
        type->begin(order, now);
    for (Job *job; (job = type->first(order, now)); limits_wake(core, now))
        if (!offer(self, job->fleet, now) && !pass_over(core, job, now))
            break;
    usec_t next = type->end ? type->end(order, now) : USEC_NEVER;
    usec_t next_start = core_next_start(core);
    if (next_start != USEC_NEVER)
        next = MIN(next, next_start - core->wall_offset_usec);
    return MIN(MIN(next, next_grace), self->retry_at);
}

usec_t dispatcher_round(Dispatcher *self, usec_t now) {
    usec_t next = place_jobs(self, now);
    for (int i = 0; i < REPEATS_MAX && holders_lend(self, now); i++)
        next = place_jobs(self, now);
    return next;
}
