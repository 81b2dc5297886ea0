#include "dispatch/member.h"

Job *member_accept(Core *core, const JobRequest *request, const Directive *directive, usec_t now) {
    JobRequest local = *request;
    local.subject = directive->subject;
    local.own_window = true;
    local.array = 0;
    local.terms.retries = 0;
    local.terms.begin_at = 0;
    Job *job = core_submit(core, &local, now);
    member_follow_need(core, job, directive, now);
    return job;
}

void member_follow_need(Core *core, Job *job, const Directive *directive, usec_t now) {
    if (!job->window)
        return;
    core_move_window(core, job->window, directive->need, now);
    /* The job is ranked by how long its subject has been there, and not by when the news came. */
    if (directive->subject)
        job->window->since = directive->since;
}

void member_release(Core *core, Job *job, usec_t now) {
    Window *window = job->window && job->window->proximity != PROXIMITY_CLOSED ? job->window : NULL;
    core_forget(core, job, now);
    if (window)
        core_drop_window(core, window);
}
