/* A binding, from its beginning to its end, and what its host reports meanwhile. */
#include "base/memory.h"
#include "dispatch/internal.h"

/* The pause after a refusal doubles so many times. */
#define REFUSAL_PAUSE_USEC USEC_PER_SEC
#define REFUSAL_DOUBLINGS_MAX 5

static void add_attempts(Job *job, int count) {
    array_count(job, -1);
    job->progress.attempt += (uint32_t)count;
    array_count(job, 1);
}

/* It counts as running at once, so that shares and caps hold within a round. But it has had no attempt until
 * its host says so. */
void job_bind(Dispatcher *self, FleetJob *job, Host *host, usec_t now) {
    plan_drop(self, job);
    holders_leave(self, job);
    job->number++;
    job->admitted_at = now;
    job->earlier_frozen_usec = job->job->progress.frozen_usec;
    job->confirmed = false;
    job->may_retry = job->job->progress.failures < job->job->terms.retries;
    job->told = (Told){};
    job->has_slots = true;
    job->displaced_by = 0;
    job->brief_usec = job_brief_usec(job, host);
    if (job->brief_usec > 0)
        list_append(&self->brisk, &host->brisk);
    host_add_job(host, job);
    host_count_slots(self, job, true);
    job_seat(self->core, job->job, now);
    add_attempts(job->job, -1);
}

void job_set_attempt_time(FleetJob *job, usec_t run_usec, usec_t now) {
    JobProgress *progress = &job->job->progress;
    progress->run_usec = progress->earlier_run_usec + run_usec;
    progress->frozen_usec = job->earlier_frozen_usec;
    progress->since = job->admitted_at = now;
}

static FleetJob *find_bound(const Dispatcher *self, Binding binding) {
    const Job *job = core_find_job(self->core, binding.job);
    return job && job->fleet->host && job->fleet->number == binding.number ? job->fleet : NULL;
}

void job_follow_report(Dispatcher *self, FleetJob *fleet_job, usec_t now) {
    Core *core = self->core;
    Job *job = fleet_job->job;
    fleet_job->displaced_by = 0;
    host_count_slots(self, fleet_job, fleet_job->has_slots && !fleet_job->suspended);
    if (!fleet_job->counted) {
        job_stand_aside(core, job, now);
        /* Whether it is stopped for that is for its host to say: this may be the report of a past pause. */
        job->yields = job->terms.preempt == PREEMPT_REQUEUE && job->progress.state == JOB_RUNNING;
        job_reconsider(core, job, now);
    } else if (!job->progress.seated && job_could_run(core, job)) {
        job_seat(core, job, now);
    }
}

/* Its host has answered, so the jobs that it was to displace are as that host last said. */
static void settle_victims(Dispatcher *self, FleetJob *job, usec_t now) {
    if (job->displaces == 0)
        return;
    job->displaces = 0;
    list_foreach (FleetJob, victim, &job->host->jobs, of_host) {
        if (victim->displaced_by == job->job->id)
            job_follow_report(self, victim, now);
    }
}

static void confirm(Dispatcher *self, FleetJob *job) {
    if (job->confirmed)
        return;
    add_attempts(job->job, 1);
    job->is_ahead = false;
    job->confirmed = self->has_new_starts = true;
    job_changed(self->core, job->job);
}

bool dispatcher_running(Dispatcher *self, Binding binding, bool has_slots, usec_t now) {
    FleetJob *job = find_bound(self, binding);
    if (!job)
        return false;
    if (job->displaces > 0)
        job->host->refusals = 0;
    if (job->is_ahead && !job->has_slots)
        job_set_attempt_time(job, 0, now);
    confirm(self, job);
    settle_victims(self, job, now);
    job->has_slots = has_slots;
    job_follow_report(self, job, now);
    host_follow_ahead(self, job->host, now);
    return true;
}

bool dispatcher_stopping(Dispatcher *self, Binding binding, Why why, usec_t now) {
    FleetJob *fleet_job = find_bound(self, binding);
    if (!fleet_job)
        return false;
    Job *job = fleet_job->job;
    if (job->progress.stop != STOP_NONE)
        return true;
    fleet_job->told.stop = true;
    bool is_for_good = why == WHY_CANCELLED || why == WHY_NO_ROOM || why == WHY_SHUTDOWN;
    if (why == WHY_TIMEOUT)
        core_time_out(self->core, job, now);
    else if (why == WHY_GIVEN_UP)
        core_give_up(self->core, job, true, now);
    else if (why == WHY_REQUEUED)
        core_requeue(self->core, job, now);
    else if (job->terms.preempt == PREEMPT_REQUEUE && !is_for_good)
        core_restore_stop(self->core, job, STOP_REQUEUE, why, now);
    else
        core_cancel(self->core, job, why, 0, now);
    return true;
}

static void unbind(Dispatcher *self, FleetJob *job, Outcome outcome, usec_t now) {
    settle_victims(self, job, now);
    cap_set_suspended(self, job, false);
    Host *host = job->host;
    host_remove_job(self, job);
    job->is_ahead = false;
    if (outcome == OUTCOME_STOPPED && job->job->progress.stop == STOP_NONE)
        core_requeue(self->core, job->job, now);
    core_exited(self->core, job->job, outcome, now, now);
    job_apply_revision(self, job, now);
    host_follow_ahead(self, host, now);
}

bool dispatcher_ended(Dispatcher *self, Binding binding, Outcome outcome, usec_t run_usec, usec_t now) {
    FleetJob *job = find_bound(self, binding);
    if (!job)
        return false;
    if (job->brief_usec > 0 && !job->confirmed)
        job_set_attempt_time(job, run_usec, now);
    confirm(self, job);
    self->scale_pools[0] = job->host->pool;
    if (run_usec > 0)
        pool_learn_run(&self->scale, job->job, run_usec, outcome == OUTCOME_SUCCESS);
    unbind(self, job, outcome, now);
    return true;
}

bool dispatcher_take_back(Dispatcher *self, Binding binding, usec_t now) {
    FleetJob *job = find_bound(self, binding);
    if (!job || job->confirmed)
        return false;
    JobProgress *progress = &job->job->progress;
    unbind(self, job, OUTCOME_STOPPED, now);
    progress->run_usec = progress->earlier_run_usec;
    progress->frozen_usec = job->earlier_frozen_usec;
    return true;
}

static Refusal *obtain_refusal(FleetJob *job, const Host *host) {
    Refusal *refusal = job_refusal(job, host);
    if (!refusal) {
        GROW(job->refusals, job->refusal_count);
        refusal = &job->refusals[job->refusal_count++];
        *refusal = (Refusal){host->serial};
    }
    return refusal;
}

void dispatcher_restore_refusal(Job *job, const Host *host) {
    obtain_refusal(job->fleet, host)->until = USEC_NEVER;
}

static usec_t pause_after(uint32_t *refusals) {
    uint32_t doublings = MIN(*refusals, REFUSAL_DOUBLINGS_MAX);
    *refusals = doublings + 1;
    return REFUSAL_PAUSE_USEC << doublings;
}

/* Whether the job itself has changed since it was sent, so that its return says nothing of the host. */
static bool was_recalled(const Dispatcher *self, const FleetJob *job) {
    return job->revision || job->suspended || !job_could_run(self->core, job->job);
}

bool dispatcher_handed_back(Dispatcher *self, Binding binding, bool for_good, usec_t now) {
    FleetJob *job = find_bound(self, binding);
    if (!job)
        return false;
    if (job->confirmed)
        add_attempts(job->job, -1);
    job->confirmed = false;
    Host *host = job->host;
    if (for_good && !job->revision) {
        dispatcher_restore_refusal(job->job, host);
    } else if (!was_recalled(self, job) && (!job->is_ahead || job->has_slots)) {
        Refusal *refusal = obtain_refusal(job, host);
        refusal->until = now + pause_after(&refusal->count);
        if (job->displaces > 0 || host_free_slots(host) < 0) {
            host->calm_until = now + pause_after(&host->refusals);
            host->refused_need = job->job->need;
        }
    }
    return dispatcher_take_back(self, binding, now);
}
