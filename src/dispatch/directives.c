/* What hosts are told: the difference between what is so of a job, and what its host has heard. */
#include "dispatch/internal.h"

static FleetNeed need_of(const Job *job) {
    const Window *window = job_need_window(job);
    if (!window)
        return (FleetNeed){.proximity = PROXIMITY_NEAR,
                           .awaited = job_is_awaited(job) || job_leads_awaited(job)};
    return (FleetNeed){window->subject->name, job->need, window->since, job_is_awaited(job)};
}

/* These two return whether it is news. */
static bool note_need(Told *told, const Job *job, const FleetNeed *need) {
    const Subject *subject = need->subject ? job_need_window(job)->subject : NULL;
    bool is_news = !told->need || told->subject != subject || told->proximity != need->proximity ||
                   told->awaited != need->awaited;
    told->need = true;
    told->subject = subject;
    told->proximity = need->proximity;
    told->awaited = need->awaited;
    return is_news;
}

static bool note(bool *told) {
    bool is_news = !*told;
    *told = true;
    return is_news;
}

static DirectiveKind next_for_host(FleetJob *job, const Directive *directive) {
    Told *told = &job->told;
    if (!told->job) {
        *told = (Told){.job = true, .pause = true, .terms = true};
        note_need(told, job->job, &directive->need);
        return DIRECT_ASSIGN;
    }
    if (job->job->progress.stop != STOP_NONE)
        return note(&told->stop) ? DIRECT_STOP : DIRECT_RECORD;
    if (note(&told->terms))
        return DIRECT_REVISE;
    if (note_need(told, job->job, &directive->need))
        return DIRECT_NEED;
    if (!note(&told->pause) && told->paused == directive->paused)
        return DIRECT_RECORD;
    told->paused = directive->paused;
    return DIRECT_PAUSE;
}

bool dispatcher_take_directive(Dispatcher *self, Directive *ret) {
    Core *core = self->core;
    Job *job = list_first(&core->changed_jobs, Job, changed);
    if (!job)
        return false;
    FleetJob *fleet_job = job->fleet;
    Host *host = fleet_job->host;
    *ret = (Directive){job_is_ended(job) ? DIRECT_RETIRE : DIRECT_RECORD, job, host,
                       (Binding){job->id, fleet_job->number}};
    if (host) {
        ret->attempt = job->progress.attempt + !fleet_job->confirmed;
        ret->may_retry = fleet_job->may_retry;
        ret->paused = job->progress.paused || fleet_job->suspended;
        ret->displaces = fleet_job->displaces;
        ret->need = need_of(job);
        ret->need.is_ahead = fleet_job->is_ahead && job->need != PROXIMITY_IN;
        ret->kind = next_for_host(fleet_job, ret);
    }
    if (host && ret->kind == DIRECT_ASSIGN && predict_known_left_usec(job, 0) >= 0)
        ret->estimate_usec = MAX(pool_run_usec(&self->scale, &host->pool, job), 1);
    /* The job stays first until its last directive. */
    if (ret->kind == DIRECT_RECORD || ret->kind == DIRECT_RETIRE)
        core_take_decision(core, &(Decision){});
    return true;
}
