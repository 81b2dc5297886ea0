/* Windows. One outlasts its job, because whether a result was needed often shows only after it is ready. */
#include "base/memory.h"
#include "core/internal.h"
#include "core/need.h"
#include "core/ties.h"

/* Windows without a job that are followed, for each subject and in all. */
#define SUBJECT_LINGERING_MAX 256
#define LINGERING_MAX 20000

static void stamp(Core *core, Window *window, Proximity proximity, usec_t now) {
    bool first_near = proximity == PROXIMITY_NEAR && window->near_at == USEC_NEVER;
    bool is_hosted = window->job && window->job->terms.hosted;
    if (core->keeps_marks && !is_hosted &&
        (proximity == PROXIMITY_CLOSED || proximity == PROXIMITY_IN || first_near)) {
        GROW(core->marks, core->mark_count);
        core->marks[core->mark_count++] = (WindowMark){window->job_id, proximity, now};
    }
    window->proximity = proximity;
    window->since = now;
    if (proximity <= PROXIMITY_NEAR)
        window->near_at = MIN(window->near_at, now);
    if (proximity == PROXIMITY_IN)
        window->in_at = MIN(window->in_at, now);
}

Proximity job_proximity_from(const Job *job, Proximity window) {
    return job->terms.must_finish ? MIN(window, PROXIMITY_DISTANT)
           : job->abandoned       ? MAX(window, PROXIMITY_OUT)
                                  : window;
}

static void follow_window(Core *core, Job *job, usec_t now) {
    Proximity proximity = job_proximity_from(job, job->window->proximity);
    if (job_is_ended(job) || job->progress.proximity == proximity)
        return;
    job->progress.proximity = proximity;
    job_changed(core, job);
    need_follow_job(core, job, now);
}

void core_set_abandoned(Core *core, Job *job, bool abandoned, usec_t now) {
    job->abandoned = abandoned;
    if (job->window)
        follow_window(core, job, now);
}

bool job_can_be_abandoned(const Job *job) {
    return job && job->window && job->progress.proximity != PROXIMITY_CLOSED && !job_is_ended(job) &&
           !job->terms.must_finish && !job->terms.service;
}

bool core_expire_abandoned(Core *core, Job *job, usec_t now) {
    if (!job_can_be_abandoned(job)) {
        if (!job_is_ended(job))
            core_set_abandoned(core, job, false, now);
        return false;
    }
    core_settle_needs(core, now);
    if (job->need >= PROXIMITY_OUT && core->policy.rows[PROXIMITY_CLOSED].treatment == TREAT_CANCEL)
        core_cancel(core, job, WHY_PROXIMITY, 0, now);
    return true;
}

/* What is said of a window overrides what was known of its job before. */
static void take_news(Core *core, Job *job, Proximity proximity, usec_t now) {
    need_mute_people(core, job, proximity >= PROXIMITY_OUT);
    if (!job->abandoned)
        return;
    core->abandoned_overruled++;
    job->abandoned = false;
    if (job->window->proximity == proximity)
        follow_window(core, job, now);
}

void window_open(Core *core, Job *job, Subject *subject, bool own) {
    Window *window = job->window = NEW(Window);
    *window = (Window){
        .subject = subject,
        .kind = job->kind,
        .job = job,
        .job_id = job->id,
        .opened_at = job->terms.submitted_at,
        .near_at = USEC_NEVER,
        .in_at = USEC_NEVER,
        .own = own,
    };
    if (own)
        stamp(core, window, PROXIMITY_DISTANT, window->opened_at);
    else
        stamp(core, window, subject->proximity, MAX(window->opened_at, subject->since));
    list_append(&subject->windows, &window->of_subject);
    subject->jobs++;
}

void core_drop_window(Core *core, Window *window) {
    Subject *subject = window->subject;
    list_remove(&core->lingering, &window->lingering);
    list_remove(&subject->windows, &window->of_subject);
    predictor_release_kind(core->predictor, window->kind);
    free(window);
    subject_collect(core, subject);
}

void window_lose_job(Core *core, Window *window) {
    Subject *subject = window->subject;
    bool ended = job_is_ended(window->job), hosted = window->job->terms.hosted;
    window->job = NULL;
    subject->jobs--;
    if (window->own && window->proximity != PROXIMITY_CLOSED && !hosted)
        return;
    if (!ended || hosted || window->proximity == PROXIMITY_CLOSED ||
        subject->windows.count - subject->jobs > SUBJECT_LINGERING_MAX) {
        core_drop_window(core, window);
        return;
    }
    list_append(&core->lingering, &window->lingering);
    if (core->lingering.count > LINGERING_MAX)
        core_drop_window(core, list_first(&core->lingering, Window, lingering));
}

void core_move_window(Core *core, Window *window, Proximity proximity, usec_t now) {
    Proximity from = window->proximity;
    if (window->job && from != PROXIMITY_CLOSED && (from != proximity || !window->own))
        take_news(core, window->job, proximity, now);
    if (from == proximity || from == PROXIMITY_CLOSED)
        return;
    /* For a job that must finish, the window begins again. */
    bool reopens = proximity == PROXIMITY_CLOSED && !window->own && window->job &&
                   window->job->terms.must_finish && !job_is_ended(window->job);
    stamp(core, window, proximity, now);
    predictor_learn_window(core->predictor, window, from, now);
    if (reopens) {
        window->opened_at = now;
        window->near_at = window->in_at = USEC_NEVER;
        stamp(core, window, PROXIMITY_DISTANT, now);
        predictor_learn_window(core->predictor, window, PROXIMITY_DISTANT, now);
    }

    if (window->job)
        follow_window(core, window->job, now);
    else if (proximity == PROXIMITY_CLOSED)
        core_drop_window(core, window);
}

void core_close_follower(Core *core, Window *window, usec_t now) {
    bool has_job = window->job;
    core_move_window(core, window, PROXIMITY_CLOSED, now);
    /* That of a job that must finish has begun again. */
    if (has_job)
        core_move_window(core, window, window->subject->proximity, now);
}
