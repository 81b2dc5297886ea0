/* New terms for a job that is already in the core. */
#include "base/memory.h"
#include "core/internal.h"
#include "core/start_time.h"
#include "core/ties.h"

/* The hold on a job's kind is its window's, if it has one. Returns the window that it has given up, or NULL.
 */
static Window *rebind(Core *core, Job *job, const JobRequest *request, bool new_window, usec_t now) {
    Kind *kind = predictor_hold_kind(core->predictor, job->user->uid, request->kind ?: "");
    Window *old = new_window ? TAKE(job->window) : NULL;
    if (old) {
        old->subject->jobs--;
        old->job = NULL;
    } else {
        predictor_release_kind(core->predictor, job->kind);
    }
    job->kind = kind;
    if (job->window) {
        job->window->kind = kind;
    } else if (new_window && request->subject && !job->terms.service) {
        window_open(core, job, subject_obtain(core, job->user, request->subject), request->own_window);
        predictor_learn_window(core->predictor, job->window, PROXIMITY_DISTANT, now);
    }
    if (!job->terms.service)
        job->progress.proximity =
            job->window ? job_proximity_from(job, job->window->proximity) : PROXIMITY_NEAR;
    return old;
}

static void take_terms(Core *core, Job *job, const JobRequest *request, bool new_place) {
    JobTerms terms = request->terms;
    terms.submitted_at = job->terms.submitted_at;
    terms.service = job->terms.service;
    if (!new_place)
        terms.pinned = job->terms.pinned;
    pools_count_queued(core, job, -1);
    job->terms = terms;
    pools_count_queued(core, job, 1);
    if (new_place)
        job_admit(core, job, terms.pinned ? request->pool : core->pool_count == 1);
}

void core_revise(Core *core, Job *job, const JobRequest *request, Renewal renewal, usec_t now) {
    if (job_is_ended(job))
        return;
    /* One with a slot stays seated, or each change would begin a new turn for it. */
    if (!job->progress.seated)
        job_stand_aside(core, job, now);
    if (!job_is_started(job)) {
        job_unbind_terms(core, job, now);
        job_bind_terms(core, job, request, now);
    }
    take_terms(core, job, request, renewal.place);
    if (renewal.start)
        job->progress.retry_at = 0;
    start_time_follow(core, job);
    /* A plain job counts at a limit at which one with a window does not. */
    if (job_is_started(job))
        limits_count(core, job, false, -1);
    Window *old = rebind(core, job, request, renewal.window, now);
    if (!job->ties)
        job->need = job->progress.proximity;
    ready_follow(core, job);
    if (job_is_started(job))
        limits_count(core, job, false, 1);
    if (core->order->type->restate && !job->terms.service)
        core->order->type->restate(core->order, job, now);
    job_changed(core, job);
    need_renew_ties(core, job);
    need_follow_job(core, job, now);
    /* Other jobs may have served that window. */
    need_settle(core, now);
    if (old)
        core_drop_window(core, old);
}
