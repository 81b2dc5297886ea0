/* Jobs that are sent ahead of a host's free slots. Refilling a slot takes a trip to the dispatcher and back,
 * which costs more than a very short job does. So a host that runs only such jobs gets a few more.
 *
 * One that waits there counts against caps and memory, but holds no slot and uses up no share. Which of them
 * has taken a slot that came free is presumed, until the host says. */
#include "core/predict/models.h"
#include "dispatch/internal.h"

/* A job is brief if its kind has succeeded so often, and no more than this part of its runs take longer. */
#define BRIEF_RUNS_LEAST 8
#define BRIEF_USEC (100 * USEC_PER_MSEC)
#define LONGER_PART_MAX 0.1f

/* The most that waits on a host. If it dies, these wait for its return as its running jobs do. */
#define AHEAD_USEC_PER_SLOT (80 * USEC_PER_MSEC)
#define AHEAD_JOBS_PER_SLOT 6
#define AHEAD_JOBS_MAX 32

/* A brief job that has had its slot for so long is not brief after all, or its host is silent. */
#define OVERDUE_USEC (2 * BRIEF_USEC)

usec_t job_brief_usec(const FleetJob *job, const Host *host) {
    const Forecast *forecast = predict_forecast(job->job->kind);
    float speed = (float)MIN(host->pool.terms.speed, 1), most = BRIEF_USEC * speed;
    if (job->job->terms.cpus > 1 || job->job->terms.estimate_usec > BRIEF_USEC ||
        forecast->runs < BRIEF_RUNS_LEAST || curve_longer(&forecast->run, most) > LONGER_PART_MAX)
        return 0;
    /* The mean without the tail, which is mostly the prior's. */
    return MAX((usec_t)((curve_beyond(&forecast->run, 0) - curve_beyond(&forecast->run, most)) / speed), 1);
}

static bool waits_ahead(const FleetJob *job) {
    return job->is_ahead && !job->has_slots;
}

static bool ends_soon(const FleetJob *job, usec_t now) {
    return job->brief_usec > 0 && job->counted && now - job->admitted_at <= OVERDUE_USEC;
}

/* The work that would wait there for each slot, with this job; or USEC_NEVER if the host takes no more. */
static usec_t backlog_with(const Host *host, const FleetJob *job, usec_t now) {
    int64_t slots = host->pool.terms.slots;
    if (host->local_slots > 0 || host_free_slots(host) > 0 ||
        (int64_t)host->jobs.count >= slots + MIN(slots * AHEAD_JOBS_PER_SLOT, AHEAD_JOBS_MAX))
        return USEC_NEVER;
    usec_t work_usec = 0;
    list_foreach (FleetJob, other, &host->jobs, of_host) {
        if (waits_ahead(other))
            work_usec += other->brief_usec;
        else if (!ends_soon(other, now))
            return USEC_NEVER;
    }
    usec_t brief_usec = job_brief_usec(job, host);
    work_usec = (work_usec + brief_usec) / slots;
    return brief_usec > 0 && work_usec <= AHEAD_USEC_PER_SLOT ? work_usec : USEC_NEVER;
}

/* Waiting jobs must not hold what a nearer one may come for: the last place under a cap, or much memory. */
static bool leaves_caps(Core *core, const Job *job) {
    Claims needs = job_needs(core, job);
    for (size_t i = 0; i < needs.count; i++)
        if (limit_lack(needs.limits[i], 2 * needs.amounts[i]) > 0)
            return false;
    return true;
}

static bool leaves_memory(const Host *host, const Job *job) {
    const Limit *memory = &host->pool.memory;
    return job->terms.memory_bytes == 0 || job->terms.memory_bytes <= memory->capacity / 2 - memory->used;
}

Host *choose_host_ahead(Dispatcher *self, const FleetJob *job, usec_t now) {
    if (self->unplaced_round == self->core->round || job->job->need == PROXIMITY_IN || job->want_count > 0 ||
        predict_forecast(job->job->kind)->runs < BRIEF_RUNS_LEAST || !leaves_caps(self->core, job->job))
        return NULL;
    Host *best = NULL;
    usec_t least_usec = USEC_NEVER;
    list_foreach (Host, host, &self->brisk, brisk) {
        usec_t usec = backlog_with(host, job, now);
        if (usec < least_usec && leaves_memory(host, job->job) && host_lets_wait(self, host, job, now)) {
            best = host;
            least_usec = usec;
        }
    }
    return best;
}

static bool may_pass(Core *core, const Host *host, const Job *job, usec_t now) {
    int64_t slots = host_free_slots(host);
    bool has_ahead = false;
    list_foreach (FleetJob, other, &host->jobs, of_host) {
        has_ahead |= other->is_ahead;
        if (!other->counted || other->job->class >= job->class)
            continue;
        if (ends_soon(other, now) || (core->order->type->displaces && other->job->progress.seated &&
                                      job_displaces(core, job, other->job, now)))
            slots += other->job->terms.cpus;
    }
    return has_ahead && slots >= job->terms.cpus;
}

Host *pass_jobs_ahead(Dispatcher *self, const FleetJob *job, usec_t now) {
    list_foreach (Host, host, &self->brisk, brisk) {
        if (may_pass(self->core, host, job->job, now) && host_lets_wait(self, host, job, now))
            return host;
    }
    return NULL;
}

void job_wait_ahead(Dispatcher *self, FleetJob *job, usec_t now) {
    job->is_ahead = true;
    job->has_slots = false;
    host_count_slots(self, job, false);
    job_stand_aside(self->core, job->job, now);
    job->job->yields = job->job->terms.preempt == PREEMPT_REQUEUE;
}

void host_follow_ahead(Dispatcher *self, Host *host, usec_t now) {
    bool is_brisk = false;
    list_foreach (FleetJob, job, &host->jobs, of_host) {
        is_brisk |= job->brief_usec > 0;
        if (!job->is_ahead)
            continue;
        if (job->counted && host_free_slots(host) < 0) {
            job_wait_ahead(self, job, now);
        } else if (!job->has_slots && host_free_slots(host) > 0 && !job->suspended &&
                   job_could_run(self->core, job->job)) {
            job->has_slots = true;
            job_follow_report(self, job, now);
            job_set_attempt_time(job, 0, now);
        }
    }
    if (!is_brisk)
        list_remove(&self->brisk, &host->brisk);
}
