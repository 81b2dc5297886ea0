#include "rig.h"

#include "base/memory.h"
#include "core/array.h"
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
    for (JobId id = 1; id <= rig.last; id++)
        if (rig.jobs[id].host)
            member_release(TAKE(rig.jobs[id].host)->core, &rig.jobs[id].member, rig.now);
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

static void release(JobId id) {
    Core *core = TAKE(rig.jobs[id].host)->core;
    member_release(core, &rig.jobs[id].member, rig.now);
}

/* It counts as an attempt, since nobody can know that it did not start. */
static void lose(JobId id) {
    rig.jobs[id].starts = rig.jobs[id].attempt;
    release(id);
}

void rig_cut_off(RigHost *host, bool is_cut_off) {
    host->is_mute = host->is_cut_off = is_cut_off;
    for (JobId id = 1; is_cut_off && id <= rig.last; id++)
        if (rig.jobs[id].host == host && rig.jobs[id].may_retry)
            lose(id);
    dispatcher_set_reachable(rig.dispatcher, dispatcher_find_host(rig.dispatcher, host->name), !is_cut_off,
                             rig.now);
    rig_settle();
}

void rig_use(RigHost *host, LocalUse use) {
    host->use = use;
    dispatcher_set_local_use(rig.dispatcher, dispatcher_find_host(rig.dispatcher, host->name), &use);
    rig_settle();
}

void rig_leave(RigHost *host) {
    for (JobId id = 1; id <= rig.last; id++)
        if (rig.jobs[id].host == host)
            lose(id);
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

static void copy_array(void *whole, void *core) {
    const Array *old = ((const Job *)whole)->array;
    Array *array = core_find_array(core, old->whole.id);
    core_set_array_cap(core, array, old->running.capacity);
    if (old->has_failed)
        array_restore_failure(array);
}

static Job *restore(Dispatcher *fresh, JobId id) {
    const RigJob *job = &rig.jobs[id];
    BindingState binding = job->recorded_binding;
    binding.host = job->host ? dispatcher_find_host(fresh, job->host->name) : NULL;
    const JobProgress *recorded = &job->recorded;
    JobProgress progress = {.state = recorded->state,
                            .since = rig.now,
                            .attempt = recorded->attempt,
                            .failures = recorded->failures,
                            .paused = recorded->paused,
                            .retry_at = recorded->retry_at,
                            .stop = recorded->stop,
                            .why = recorded->stop != STOP_NONE ? recorded->why : WHY_NO_SLOT,
                            .seated = recorded->seated,
                            .proximity = job->request.job.own_window ? recorded->proximity : PROXIMITY_IN};
    Job *restored = dispatcher_restore(fresh, &job->request, &progress, binding, rig.now);
    dispatcher_set_awaited(fresh, restored, job->is_awaited);
    return restored;
}

void rig_rebuild(void) {
    Dispatcher *fresh = dispatcher_new(&rig.policy);
    Core *core = dispatcher_core(fresh);
    const Core *old = dispatcher_core(rig.dispatcher);
    dispatcher_set_allowance(fresh, old->bounds.allowance, NULL);
    for (RigHost *host = rig.hosts; host < rig.hosts + rig.host_count; host++)
        if (host->core)
            dispatcher_set_local_use(fresh, dispatcher_set_host(fresh, host->name, &host->terms), &host->use);
    index_visit(&old->subjects, copy_subject, core);
    index_visit(&old->accounts, copy_account, core);
    for (JobId id = 1; id <= rig.last; id++)
        if (fleet_job(id))
            restore(fresh, id);
    index_visit(&old->arrays, copy_array, core);
    for (JobId id = 1; id <= rig.last; id++) {
        const RigJob *job = &rig.jobs[id];
        Job *earlier = core_find_earlier(core, job->earlier);
        if (fleet_job(id) && earlier)
            core_depend(core, core_find_job(core, id), earlier, job->dependency, rig.now);
    }
    for (RigHost *host = rig.hosts; host < rig.hosts + rig.host_count; host++)
        if (host->core)
            dispatcher_set_reachable(fresh, dispatcher_find_host(fresh, host->name), !host->is_cut_off,
                                     rig.now);
    dispatcher_free(rig.dispatcher);
    rig.dispatcher = fresh;
    rig_settle();
}

static void end_attempt(JobId id, Outcome outcome) {
    Core *core = rig.jobs[id].host->core;
    Job *job = core_find_job(core, id);
    usec_t run_usec = job_attempt_usec(job, rig.now);
    if (outcome == OUTCOME_STOPPED)
        assert_true(dispatcher_stopping(rig.dispatcher, rig.jobs[id].binding, job->progress.why, rig.now));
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
        if (job_is_started(decision.job) && !rig.jobs[id].has_started) {
            rig.jobs[id].has_started = true;
            assert_int_equal(++rig.jobs[id].starts, rig.jobs[id].attempt);
        }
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
        job->sent = job->request;
        assert_false(job->host->terms.draining || job->host->is_cut_off);
        job->may_retry = directive->may_retry;
        job->attempt = directive->attempt;
        job->estimate_usec = directive->estimate_usec;
        job->has_started = job->was_revised = false;
        job->binding = directive->binding;
        job->displaces = directive->displaces;
        job->assigned_at = rig.now;
        job->member = member_accept(job->host->core, &job->request.job, &directive->need,
                                    directive->estimate_usec, rig.now);
        break;
    case DIRECT_NEED:
        member_follow_need(job->host->core, &job->member, &job->sent.job, &directive->need, rig.now);
        break;
    case DIRECT_PAUSE:
        core_set_paused(job->host->core, local_job(id), directive->paused, rig.now);
        break;
    case DIRECT_REVISE: {
        JobRequest request = job->sent.job;
        request.terms = local_job(id)->terms;
        request.terms.priority = job->request.job.terms.priority;
        core_revise(job->host->core, local_job(id), &request, (Renewal){}, rig.now);
        break;
    }
    case DIRECT_RECORD:
        job->recorded = directive->job->progress;
        job->recorded_binding = fleet_job_binding(directive->job);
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
    rig.jobs[rig.last].recorded = dispatcher_submit(rig.dispatcher, &request, rig.now)->progress;
    return rig.last;
}

void rig_depend(JobId id, JobId earlier, Dependency dependency) {
    Core *core = dispatcher_core(rig.dispatcher);
    rig.jobs[id].earlier = earlier;
    rig.jobs[id].dependency = dependency;
    core_depend(core, fleet_job(id), core_find_earlier(core, earlier), dependency, rig.now);
}

void rig_await(JobId id, bool awaited) {
    rig.jobs[id].is_awaited = awaited;
    dispatcher_set_awaited(rig.dispatcher, fleet_job(id), awaited);
    rig_settle();
}

void rig_pause(JobId id, bool paused) {
    core_set_paused(dispatcher_core(rig.dispatcher), fleet_job(id), paused, rig.now);
    rig_settle();
}

void rig_revise(JobId id) {
    rig.jobs[id].was_revised = true;
    dispatcher_revise(rig.dispatcher, fleet_job(id), &rig.jobs[id].request, (Renewal){}, rig.now);
    rig_settle();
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

void rig_teach(uint32_t uid, const char *kind, usec_t run_usec) {
    Core *core = dispatcher_core(rig.dispatcher);
    JobId id = rig_queue((FleetRequest){.job = {.uid = uid, .kind = kind, .is_paused = true}});
    for (int i = 0; i < 50; i++)
        predictor_learn_run(core->predictor, fleet_job(id), run_usec, true);
    core_cancel(core, fleet_job(id), WHY_CANCELLED, 0, rig.now);
    rig_settle();
}
