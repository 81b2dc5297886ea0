/* Under a placement that plans batches, Min-Min chooses among new jobs and the hosts' slots together. A job
 * then waits for a host of the speed that the plan gave it, and is still bound only when one has room. */
#include "base/memory.h"
#include "dispatch/internal.h"
#include "plan/assign.h"

/* Jobs beyond these are placed singly, so that a plan takes a few milliseconds at most. */
#define PLANNED_JOBS_MAX 256
#define CELLS_MAX 32768

typedef struct Slot {
    const Host *host;
    double ready_seconds;
} Slot;

void plan_offer(Dispatcher *self, FleetJob *job) {
    if (placement_plans_batches(self->core->policy.placement) && self->unplanned.count < PLANNED_JOBS_MAX)
        list_append(&self->unplanned, &job->of_plan);
}

void plan_drop(Dispatcher *self, FleetJob *job) {
    list_remove(job->planned_speed > 0 ? &self->planned : &self->unplanned, &job->of_plan);
    job->planned_speed = 0;
}

static void set_speed(Dispatcher *self, FleetJob *job, double speed, usec_t now) {
    plan_drop(self, job);
    job->planned_speed = speed;
    if (speed > 0)
        list_append(&self->planned, &job->of_plan);
    if (!job->line)
        return;
    line_leave(job);
    job_reconsider(self->core, job->job, now);
}

void plans_reopen(Dispatcher *self, usec_t now) {
    list_foreach (FleetJob, job, &self->planned, of_plan) {
        set_speed(self, job, 0, now);
        plan_offer(self, job);
    }
}

/* A plan made of guesses would only keep jobs from free slots. */
static bool can_plan(const Dispatcher *self, const FleetJob *job) {
    if (job->job->terms.cpus > 1 || !job_could_run(self->core, job->job) ||
        predict_known_left_usec(job->job, 0) < 0)
        return false;
    list_foreach (Host, host, &self->hosts, of_all) {
        if (host_is_open(host) && host_misfit(host, job) != MISFIT_NONE)
            return false;
    }
    return true;
}

static double run_seconds(const Dispatcher *self, const Host *host, const Job *job) {
    return usec_to_seconds(pool_run_usec(&self->scale, &host->pool, job));
}

/* The job goes to the first to be ready of the slots that have that speed. */
static void add_backlog(const Dispatcher *self, Slot *slots, size_t count, const FleetJob *job) {
    Slot *first = NULL;
    for (Slot *slot = slots; slot < slots + count; slot++)
        if (slot->host->pool.terms.speed == job->planned_speed &&
            (!first || slot->ready_seconds < first->ready_seconds))
            first = slot;
    if (first)
        first->ready_seconds += run_seconds(self, first->host, job->job);
}

/* Those of the open hosts that their own jobs leave. */
static size_t list_slots(const Dispatcher *self, Slot **ret, usec_t now) {
    Slot *slots = NULL;
    size_t count = 0;
    list_foreach (Host, host, &self->hosts, of_all) {
        size_t next = count;
        for (int64_t i = host->local_slots; host_is_open(host) && i < host->pool.terms.slots; i++) {
            GROW(slots, count);
            slots[count++] = (Slot){host};
        }
        list_foreach (FleetJob, job, &host->jobs, of_host) {
            double left =
                run_seconds(self, host, job->job) - usec_to_seconds(job_attempt_usec(job->job, now));
            for (int i = 0; job->counted && i < job->job->terms.cpus && next < count; i++)
                slots[next++].ready_seconds = MAX(left, 0);
        }
    }
    list_foreach (FleetJob, job, &self->planned, of_plan) {
        add_backlog(self, slots, count, job);
    }
    *ret = slots;
    return count;
}

static void plan_jobs(Dispatcher *self, FleetJob **jobs, size_t job_count, usec_t now) {
    CLEANUP(freep) Slot *slots = NULL;
    size_t slot_count = list_slots(self, &slots, now);
    job_count = slot_count > 0 ? MIN(job_count, CELLS_MAX / slot_count) : 0;
    if (job_count < 2)
        return;
    CLEANUP(matrix_clear) Matrix matrix = {job_count, slot_count, NEW_ARRAY(double, job_count *slot_count)};
    CLEANUP(freep) double *ready = NEW_ARRAY(double, slot_count);
    for (size_t slot = 0; slot < slot_count; slot++) {
        ready[slot] = slots[slot].ready_seconds;
        for (size_t job = 0; job < job_count; job++)
            matrix.times[job * slot_count + slot] = run_seconds(self, slots[slot].host, jobs[job]->job);
    }
    uint32_t plan[PLANNED_JOBS_MAX];
    assign_min_min(&matrix, ready, plan, NULL);
    for (size_t job = 0; job < job_count; job++)
        set_speed(self, jobs[job], slots[plan[job]].host->pool.terms.speed, now);
}

void plans_make(Dispatcher *self, usec_t now) {
    bool speeds_differ = self->scale_pools[1].terms.speed < self->scale_pools[2].terms.speed;
    FleetJob *jobs[PLANNED_JOBS_MAX];
    size_t count = 0;
    list_foreach (FleetJob, job, &self->unplanned, of_plan) {
        plan_drop(self, job);
        if (speeds_differ && self->planned.count + count < PLANNED_JOBS_MAX && can_plan(self, job))
            jobs[count++] = job;
    }
    if (count > 1)
        plan_jobs(self, jobs, count, now);
}
