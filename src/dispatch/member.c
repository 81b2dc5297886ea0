#include "dispatch/member.h"

#include "base/memory.h"

MemberJob member_accept(Core *core, const JobRequest *request, const FleetNeed *need, usec_t estimate_usec,
                        usec_t now) {
    JobRequest local = *request;
    local.subject = need->subject;
    local.own_window = true;
    local.is_paused = false;
    local.array = 0;
    local.terms.retries = 0;
    local.terms.begin_at = 0;
    local.terms.estimate_usec = estimate_usec ?: request->terms.estimate_usec;
    MemberJob member = {core_submit(core, &local, now)};
    member_follow_need(core, &member, request, need, now);
    return member;
}

static bool serves(const Window *window, const char *subject) {
    return window && subject ? streq(window->subject->name, subject) : !window && !subject;
}

void member_follow_need(Core *core, MemberJob *member, const JobRequest *request, const FleetNeed *need,
                        usec_t now) {
    Job *job = member->job;
    if (!serves(job->window, need->subject)) {
        JobRequest local = *request;
        local.subject = need->subject;
        local.own_window = true;
        local.terms = job->terms;
        core_revise(core, job, &local, (Renewal){.window = true}, now);
    }
    if (job->window) {
        core_move_window(core, job->window, need->proximity, now);
        /* The job is ranked by how long its subject has been there, and not by when the news came. */
        job->window->since = need->since;
    }
    job->is_ahead = need->is_ahead;
    if (!need->awaited)
        member->person = core_untie(core, member->person);
    else if (!member->person && !job_is_ended(job))
        member->person = core_tie(core, TIE_PERSON, NULL, job);
}

void member_release(Core *core, MemberJob *member, usec_t now) {
    Job *job = TAKE(member->job);
    Window *window = job->window && job->window->proximity != PROXIMITY_CLOSED ? job->window : NULL;
    member->person = core_untie(core, member->person);
    core_forget(core, job, now);
    if (window)
        core_drop_window(core, window);
}
