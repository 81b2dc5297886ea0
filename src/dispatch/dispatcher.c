/* The fleet's jobs: how they enter and leave, and what their users change. */
#include <assert.h>

#include "base/memory.h"
#include "dispatch/internal.h"

Dispatcher *dispatcher_new(const Policy *policy) {
    Dispatcher *self = NEW(Dispatcher);
    Core *core = self->core = core_new(policy, 1);
    core->driver_times_out = core->driver_learns_runs = core->driver_weighs = core->driver_passes_need = true;
    self->bounds = core->bounds;
    self->retry_at = USEC_NEVER;
    self->hosts_by_name.compare = index_compare_text;
    self->lines_by_key.compare = line_compare;
    self->scale = (Core){.predictor = core->predictor, .pools = self->scale_pools, .pool_count = SCALE_POOLS};
    return self;
}

static void revision_free(Revision *revision) {
    if (!revision)
        return;
    free(revision->kind);
    free(revision->account);
    free(revision->host);
    free(revision);
}

static void fleet_job_free(void *item, void *core) {
    FleetJob *job = ((Job *)item)->fleet;
    core_untie(core, job->person);
    revision_free(job->revision);
    free(job->pin);
    free(job->wants);
    free(job->refusals);
    free(job);
}

void dispatcher_free(Dispatcher *self) {
    if (!self)
        return;
    index_visit(&self->core->jobs, fleet_job_free, self->core);
    core_free(self->core);
    index_clear(&self->hosts_by_name, host_free);
    index_clear(&self->lines_by_key, line_free);
    free(self);
}

Core *dispatcher_core(const Dispatcher *self) {
    return self->core;
}

void dispatcher_set_allowance(Dispatcher *self, Allowance (*allowance)(const void *userdata, uint32_t uid),
                              const void *userdata) {
    self->bounds.allowance = allowance;
    self->bounds.userdata = userdata;
    self->hosts_changed = self->caps_changed = true;
}

/* The core knows nothing of resources, which belong to hosts. */
static JobRequest prepare_request(Dispatcher *self, const FleetRequest *request) {
    assert(!request->job.terms.service && !request->job.terms.pinned);
    user_obtain(self->core, request->job.uid)->slots.seats = false;
    self->widest_cpus = MAX(self->widest_cpus, request->job.terms.cpus);
    JobRequest plain = request->job;
    plain.resources.count = 0;
    return plain;
}

static void set_wishes(FleetJob *job, const FleetRequest *request) {
    const ResourceWants *wants = &request->job.resources;
    free(job->pin);
    free(TAKE(job->wants));
    job->pin = string_copy(request->host);
    job->want_count = wants->count;
    if (wants->count > 0)
        job->wants =
            memcpy(NEW_ARRAY(ResourceWant, wants->count), wants->items, wants->count * sizeof(ResourceWant));
}

static FleetJob *fleet_job_new(Job *job, const FleetRequest *request) {
    FleetJob *self = job->fleet = NEW(FleetJob);
    *self = (FleetJob){job, .userdata = request->userdata};
    set_wishes(self, request);
    return self;
}

Job *dispatcher_submit(Dispatcher *self, const FleetRequest *request, usec_t now) {
    JobRequest plain = prepare_request(self, request);
    FleetJob *job = fleet_job_new(core_submit(self->core, &plain, now), request);
    plan_offer(self, job);
    return job->job;
}

/* A change of context need not be stored with each job that it reaches. */
static Proximity restored_proximity(const Core *core, const JobRequest *request, Proximity stored) {
    if (!request->subject)
        return PROXIMITY_NEAR;
    if (request->own_window || stored == PROXIMITY_CLOSED)
        return stored;
    const Subject *subject = core_find_subject(core, request->uid, request->subject);
    Proximity proximity = subject ? subject->proximity : PROXIMITY_DISTANT;
    return request->terms.must_finish ? MIN(proximity, PROXIMITY_DISTANT) : proximity;
}

Job *dispatcher_restore(Dispatcher *self, const FleetRequest *request, const JobProgress *progress,
                        BindingState binding, usec_t now) {
    JobRequest plain = prepare_request(self, request);
    JobProgress restored = *progress;
    restored.proximity = restored_proximity(self->core, &plain, progress->proximity);
    restored.stop = binding.host ? progress->stop : STOP_NONE;
    restored.seated = binding.host && (progress->seated || !binding.confirmed);
    restored.state = !binding.host                                   ? JOB_QUEUED
                     : restored.seated || restored.stop != STOP_NONE ? JOB_RUNNING
                                                                     : JOB_FROZEN;
    FleetJob *job = fleet_job_new(core_restore_job(self->core, &plain, &restored, now), request);
    job->number = binding.number;
    if (!binding.host) {
        plan_offer(self, job);
        return job->job;
    }
    job->told = (Told){.job = true, .terms = true};
    job->earlier_frozen_usec = progress->frozen_usec;
    job->confirmed = binding.confirmed;
    job->may_retry = binding.may_retry;
    job->has_slots = restored.seated;
    host_add_job(binding.host, job);
    host_count_slots(self, job, restored.seated);
    self->has_new_starts |= binding.confirmed;
    return job->job;
}

/* Out of the places where it waits for a host that suits it as it was. */
static void job_withdraw(Dispatcher *self, FleetJob *job) {
    line_leave(job);
    plan_drop(self, job);
    holders_leave(self, job);
    list_remove(&self->misfits, &job->misfit);
}

void dispatcher_forget(Dispatcher *self, Job *job, usec_t now) {
    assert(!job->fleet->host);
    job_withdraw(self, job->fleet);
    fleet_job_free(job, self->core);
    core_forget(self->core, job, now);
}

void *fleet_job_userdata(const Job *job) {
    return job->fleet->userdata;
}

Host *fleet_job_host(const Job *job) {
    return job->fleet->host;
}

BindingState fleet_job_binding(const Job *job) {
    const FleetJob *self = job->fleet;
    return (BindingState){self->host, self->number, self->host && self->confirmed,
                          self->host && self->may_retry};
}

JobState fleet_job_state(const Job *job) {
    return job->fleet->host && !job->fleet->confirmed ? JOB_QUEUED : job->progress.state;
}

void dispatcher_revise(Dispatcher *self, Job *job, const FleetRequest *request, Renewal renewal, usec_t now) {
    if (job_is_ended(job))
        return;
    FleetJob *fleet_job = job->fleet;
    JobRequest plain = prepare_request(self, request);
    renewal.place = false;
    fleet_job->refusal_count = 0;
    if (fleet_job->host) {
        revision_free(fleet_job->revision);
        fleet_job->revision = NEW(Revision);
        *fleet_job->revision = (Revision){string_copy(plain.kind), string_copy(plain.account),
                                          string_copy(request->host), plain.terms, request->job.resources};
        fleet_job->told.terms = fleet_job->told.need = false;
        plain.terms.cpus = job->terms.cpus;
        plain.terms.memory_bytes = job->terms.memory_bytes;
    } else {
        job_withdraw(self, fleet_job);
        set_wishes(fleet_job, request);
    }
    core_revise(self->core, job, &plain, renewal, now);
}

void job_apply_revision(Dispatcher *self, FleetJob *job, usec_t now) {
    Revision *revision = TAKE(job->revision);
    if (!revision)
        return;
    FleetRequest request = {{.id = job->job->id,
                             .uid = job->job->user->uid,
                             .kind = revision->kind,
                             .account = revision->account,
                             .resources = revision->resources,
                             .terms = revision->terms},
                            revision->host};
    dispatcher_revise(self, job->job, &request, (Renewal){}, now);
    revision_free(revision);
}

void dispatcher_requeue(Dispatcher *self, Job *job, bool hold, usec_t now) {
    if (job_is_ended(job))
        return;
    if (job->fleet->refusal_count > 0 && !job->fleet->host) {
        job_withdraw(self, job->fleet);
        job_reconsider(self->core, job, now);
    }
    job->fleet->refusal_count = 0;
    core_requeue(self->core, job, now);
    if (hold)
        core_set_paused(self->core, job, true, now);
}

void dispatcher_set_awaited(Dispatcher *self, Job *job, bool awaited) {
    Tie **person = &job->fleet->person;
    if (!awaited)
        *person = core_untie(self->core, *person);
    else if (!*person && !job_is_ended(job))
        *person = core_tie(self->core, TIE_PERSON, NULL, job);
}
