/* A user's cap on slots. Their frozen jobs count against it, since a host thaws those as it sees fit. So a
 * job gives way under the cap by being suspended: its host pauses it until the dispatcher has room for it. */
#include "base/memory.h"
#include "core/lineup.h"
#include "dispatch/internal.h"

/* For so long after a job has been let under the cap, only a nearer one takes its place. An order can prefer
 * three jobs to each other in a circle. */
#define SPARED_USEC USEC_PER_SEC

void cap_set_suspended(Dispatcher *self, FleetJob *job, bool suspended) {
    if (job->suspended == suspended)
        return;
    Limit *cap = &job->job->user->slots;
    job->suspended = suspended;
    cap->used += (suspended ? -1 : 1) * (int64_t)job->job->terms.cpus;
    limit_mark_dirty(self->core, cap);
}

static bool can_suspend(const FleetJob *job) {
    return !job->suspended && !job->host->unreachable && job->job->progress.stop == STOP_NONE;
}

static bool may_suspend(const FleetJob *job) {
    return can_suspend(job) && (job->job->terms.preempt == PREEMPT_FREEZE || job->job->progress.paused);
}

/* One that cannot run anyway goes first. */
static FleetJob *find_weakest(Core *core, const Job *waiting, usec_t now) {
    Job *weakest = NULL;
    list_foreach (Job, job, &core->started, started) {
        if (job->user != waiting->user || job == waiting || !may_suspend(job->fleet))
            continue;
        if (!job_could_run(core, job))
            return job->fleet;
        if ((now - job->fleet->admitted_at < SPARED_USEC && job->need <= waiting->need) ||
            !core->order->type->displaces)
            continue;
        /* An order compares only jobs that wait or are seated. */
        if (job->progress.seated ? job_displaces(core, waiting, job, now) &&
                                       (!weakest || job_yields_before(core, job, weakest, now))
                                 : job->class < waiting->class) {
            if (!job->progress.seated)
                return job->fleet;
            weakest = job;
        }
    }
    return weakest ? weakest->fleet : NULL;
}

Suspended cap_make_room(Dispatcher *self, const FleetJob *job, usec_t now) {
    Suspended suspended = {};
    while (limit_lack(&job->job->user->slots, job->job->terms.cpus) > 0) {
        FleetJob *victim = find_weakest(self->core, job->job, now);
        if (!victim) {
            cap_undo(self, &suspended);
            break;
        }
        cap_set_suspended(self, victim, true);
        host_count_slots(self, victim, false);
        GROW(suspended.jobs, suspended.count);
        suspended.jobs[suspended.count++] = victim;
    }
    return suspended;
}

void cap_keep(Dispatcher *self, Suspended *suspended, usec_t now) {
    for (size_t i = 0; i < suspended->count; i++) {
        job_follow_report(self, suspended->jobs[i], now);
        job_changed(self->core, suspended->jobs[i]->job);
    }
    self->core->sweep += suspended->count > 0;
    free(suspended->jobs);
    *suspended = (Suspended){};
}

void cap_undo(Dispatcher *self, Suspended *suspended) {
    for (size_t i = 0; i < suspended->count; i++) {
        FleetJob *job = suspended->jobs[i];
        cap_set_suspended(self, job, false);
        host_count_slots(self, job, job->has_slots && job->displaced_by == 0);
    }
    free(suspended->jobs);
    *suspended = (Suspended){};
}

/* Such a job may have been suspended while its user had it paused, which a rebuild does not know. */
static bool may_have_been_suspended(const FleetJob *job) {
    return can_suspend(job) && job->confirmed && !job->has_slots;
}

static void suspend_past_caps(Dispatcher *self, bool (*may)(const FleetJob *job), usec_t now) {
    list_foreach (Job, job, &self->core->started, started) {
        const Limit *cap = &job->user->slots;
        if (cap->used <= cap->capacity || (job->fleet->has_slots && job->fleet->confirmed) ||
            !may(job->fleet))
            continue;
        cap_set_suspended(self, job->fleet, true);
        job_follow_report(self, job->fleet, now);
        job_changed(self->core, job);
    }
}

void caps_enforce(Dispatcher *self, usec_t now) {
    suspend_past_caps(self, may_suspend, now);
    suspend_past_caps(self, may_have_been_suspended, now);
}
