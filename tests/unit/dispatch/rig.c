#include "rig.h"

#include "base/memory.h"
#include "format/policyfile.h"

#define ROUNDS_MAX 1000

Rig rig;

void rig_open(const char *policy) {
    rig = (Rig){};
    CLEANUP(freep) char *path = string_format("policies/%s.conf", policy);
    Error error;
    if (policy_load(path, &rig.policy, &error) < 0)
        fail_msg("%s", error.message);
    rig.dispatcher = dispatcher_new(&rig.policy);
}

int rig_close(void **state) {
    for (size_t i = 0; i < rig.host_count; i++)
        core_free(TAKE(rig.hosts[i].core));
    dispatcher_free(TAKE(rig.dispatcher));
    return 0;
}

Job *fleet_job(JobId id) {
    return core_find_job(dispatcher_core(rig.dispatcher), id);
}

Job *local_job(JobId id) {
    return rig.jobs[id].host ? core_find_job(rig.jobs[id].host->core, id) : NULL;
}

const char *seat_of(JobId id) {
    return local_job(id) && local_job(id)->progress.seated ? rig.jobs[id].host->name : "";
}

RigHost *rig_join(HostTerms terms) {
    RigHost *host = &rig.hosts[rig.host_count];
    *host = (RigHost){{(char)('a' + rig.host_count++)}, terms, core_new(&rig.policy, terms.slots)};
    host->terms.speed = terms.speed > 0 ? terms.speed : 1;
    host->terms.userdata = host;
    Bounds bounds = {terms.slots, terms.memory_bytes ?: NO_LIMIT, .resources = terms.resources,
                     .resource_count = terms.resource_count};
    core_set_bounds(host->core, &bounds, rig.now);
    rig_drain(host, terms.draining);
    return host;
}

void rig_drain(RigHost *host, bool draining) {
    host->terms.draining = draining;
    dispatcher_set_host(rig.dispatcher, host->name, &host->terms);
    rig_settle();
}

void rig_leave(RigHost *host) {
    for (JobId id = 1; id <= rig.last; id++)
        if (rig.jobs[id].host == host)
            rig.jobs[id].host = NULL;
    core_free(TAKE(host->core));
    dispatcher_remove_host(rig.dispatcher, dispatcher_find_host(rig.dispatcher, host->name), rig.now);
    rig_settle();
}

static void copy_subject(void *item, void *core) {
    const Subject *subject = item;
    core_restore_subject(core, subject->user->uid, subject->name, subject->proximity, rig.now);
}

static void copy_account(void *item, void *core) {
    const Account *account = item;
    core_set_account(core, account->user->uid, account->name, account_terms(account), rig.now);
}

void rig_rebuild(void) {
    Dispatcher *fresh = dispatcher_new(&rig.policy);
    const Core *old = dispatcher_core(rig.dispatcher);
    dispatcher_set_allowance(fresh, old->bounds.allowance, NULL);
    for (RigHost *host = rig.hosts; host < rig.hosts + rig.host_count; host++)
        if (host->core)
            dispatcher_set_host(fresh, host->name, &host->terms);
    index_visit(&old->subjects, copy_subject, dispatcher_core(fresh));
    index_visit(&old->accounts, copy_account, dispatcher_core(fresh));
    for (JobId id = 1; id <= rig.last; id++) {
        const RigJob *job = &rig.jobs[id];
        if (job->has_ended)
            continue;
        JobProgress progress = fleet_job(id)->progress;
        bool confirmed = job->host && job_is_started(local_job(id));
        if (confirmed)
            progress.seated = local_job(id)->progress.seated;
        BindingState binding = fleet_job_binding(fleet_job(id));
        binding.host = job->host ? dispatcher_find_host(fresh, job->host->name) : NULL;
        dispatcher_restore(fresh, &job->request, &progress, binding, rig.now);
    }
    dispatcher_free(rig.dispatcher);
    rig.dispatcher = fresh;
    rig_settle();
}

static void release(JobId id) {
    Core *core = TAKE(rig.jobs[id].host)->core;
    member_release(core, &rig.jobs[id].member, rig.now);
}

static void end_attempt(JobId id, Outcome outcome) {
    Core *core = rig.jobs[id].host->core;
    Job *job = core_find_job(core, id);
    usec_t run_usec = job_attempt_usec(job, rig.now);
    core_exited(core, job, outcome, rig.now, rig.now);
    release(id);
    assert_true(dispatcher_ended(rig.dispatcher, rig.jobs[id].binding, outcome, run_usec, rig.now));
}

static void hand_back(JobId id) {
    release(id);
    assert_true(dispatcher_handed_back(rig.dispatcher, rig.jobs[id].binding, false, rig.now));
}

/* True if it has given up a job, and so must be advanced again. */
static bool advance_host(RigHost *host) {
    bool has_news = false;
    core_advance(host->core, rig.now);
    for (Decision decision; core_take_decision(host->core, &decision);) {
        JobId id = decision.job->id;
        if (decision.action == ACTION_STOP)
            end_attempt(id, OUTCOME_STOPPED);
        else if (decision.action == ACTION_RETIRE)
            hand_back(id);
        else if (decision.action != ACTION_WAIT)
            assert_true(dispatcher_running(rig.dispatcher, rig.jobs[id].binding,
                                           decision.job->progress.seated, rig.now));
        has_news |= decision.action >= ACTION_STOP;
    }
    for (JobId id = 1; id <= rig.last; id++) {
        if (rig.jobs[id].host == host && !job_is_started(local_job(id)) &&
            rig.now - rig.jobs[id].assigned_at >= HAND_BACK_USEC) {
            hand_back(id);
            has_news = true;
        }
    }
    return has_news;
}

static void obey(const Directive *directive) {
    JobId id = directive->job->id;
    RigJob *job = &rig.jobs[id];
    switch (directive->kind) {
    case DIRECT_ASSIGN:
        assert_null(job->host);
        assert_true(directive->binding.number > job->binding.number);
        job->host = host_userdata(directive->host);
        assert_false(job->host->terms.draining);
        job->binding = directive->binding;
        job->displaces = directive->displaces;
        job->assigned_at = rig.now;
        job->member = member_accept(job->host->core, &job->request.job, &directive->need,
                                    directive->estimate_usec, rig.now);
        break;
    case DIRECT_NEED:
        member_follow_need(job->host->core, &job->member, &job->request.job, &directive->need, rig.now);
        break;
    case DIRECT_PAUSE:
        core_set_paused(job->host->core, local_job(id), directive->paused, rig.now);
        break;
    case DIRECT_REVISE:
    case DIRECT_RECORD:
        break;
    case DIRECT_STOP:
        core_cancel(job->host->core, local_job(id), WHY_CANCELLED, 0, rig.now);
        break;
    case DIRECT_RETIRE:
        assert_null(job->host);
        job->has_ended = true;
        job->end = directive->job->progress.state;
        dispatcher_forget(rig.dispatcher, directive->job, rig.now);
        break;
    }
}

void rig_settle(void) {
    for (int round = 0; round < ROUNDS_MAX; round++) {
        bool has_news = false;
        for (RigHost *host = rig.hosts; host < rig.hosts + rig.host_count; host++)
            has_news |= host->core && !host->is_mute && advance_host(host);
        assert_true(dispatcher_round(rig.dispatcher, rig.now) > rig.now);
        for (Directive directive; dispatcher_take_directive(rig.dispatcher, &directive);) {
            has_news |= directive.kind != DIRECT_RECORD;
            obey(&directive);
        }
        core_release_subjects(dispatcher_core(rig.dispatcher));
        if (!has_news)
            return;
    }
    fail_msg("%s: the fleet does not settle", rig.title);
}

JobId rig_queue(FleetRequest request) {
    assert_true(rig.last < RIG_JOBS);
    request.job.id = ++rig.last;
    request.job.terms.cpus = request.job.terms.cpus ?: 1;
    request.job.terms.submitted_at = rig.now;
    rig.jobs[rig.last].request = request;
    dispatcher_submit(rig.dispatcher, &request, rig.now);
    return rig.last;
}

JobId rig_submit(FleetRequest request) {
    JobId id = rig_queue(request);
    rig_settle();
    return id;
}

void rig_context(uint32_t uid, const char *subject, Proximity proximity) {
    core_set_proximity(dispatcher_core(rig.dispatcher), uid, subject, proximity, rig.now);
    rig_settle();
}

void rig_finish(JobId id, Outcome outcome) {
    end_attempt(id, outcome);
    rig_settle();
}

void rig_pass(int seconds) {
    for (; seconds > 0; seconds--) {
        rig.now += USEC_PER_SEC;
        rig_settle();
    }
}
