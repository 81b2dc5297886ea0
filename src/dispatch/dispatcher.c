/* The fleet's jobs: how they enter and leave, and what their hosts report and are told. */
#include <assert.h>

#include "base/memory.h"
#include "dispatch/internal.h"

/* The pause after a refusal doubles so many times. */
#define REFUSAL_PAUSE_USEC USEC_PER_SEC
#define REFUSAL_DOUBLINGS_MAX 5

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

static void fleet_job_free(void *item, void *userdata) {
    FleetJob *job = ((Job *)item)->fleet;
    free(job->pin);
    free(job->wants);
    free(job->refusals);
    free(job);
}

void dispatcher_free(Dispatcher *self) {
    if (!self)
        return;
    index_visit(&self->core->jobs, fleet_job_free, NULL);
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
    self->hosts_changed = true;
}

/* The core knows nothing of resources, which belong to hosts. */
static JobRequest prepare_request(Dispatcher *self, const FleetRequest *request) {
    assert(!request->job.terms.service && !request->job.terms.pinned);
    user_obtain(self->core, request->job.uid)->slots.seats = false;
    JobRequest plain = request->job;
    plain.resources.count = 0;
    return plain;
}

static FleetJob *fleet_job_new(Job *job, const FleetRequest *request) {
    const ResourceWants *wants = &request->job.resources;
    FleetJob *self = job->fleet = NEW(FleetJob);
    *self = (FleetJob){job, string_copy(request->host), .want_count = wants->count,
                       .userdata = request->userdata};
    if (wants->count > 0)
        self->wants =
            memcpy(NEW_ARRAY(ResourceWant, wants->count), wants->items, wants->count * sizeof(ResourceWant));
    return self;
}

Job *dispatcher_submit(Dispatcher *self, const FleetRequest *request, usec_t now) {
    JobRequest plain = prepare_request(self, request);
    return fleet_job_new(core_submit(self->core, &plain, now), request)->job;
}

Job *dispatcher_restore(Dispatcher *self, const FleetRequest *request, const JobProgress *progress,
                        Host *host, uint32_t number, bool confirmed, usec_t now) {
    JobRequest plain = prepare_request(self, request);
    FleetJob *job = fleet_job_new(core_restore_job(self->core, &plain, progress, now), request);
    assert(job_is_started(job->job) == (host != NULL));
    job->number = number;
    if (!host)
        return job->job;
    job->told_host = true;
    job->told_need = PROXIMITY_COUNT;
    job->confirmed = confirmed;
    job->has_slots = progress->seated;
    host_add_job(host, job);
    host_count_slots(self, job, progress->seated);
    self->has_new_starts |= confirmed;
    return job->job;
}

void dispatcher_forget(Dispatcher *self, Job *job, usec_t now) {
    assert(!job->fleet->host);
    line_leave(job->fleet);
    list_remove(&self->misfits, &job->fleet->misfit);
    fleet_job_free(job, NULL);
    core_forget(self->core, job, now);
}

void *fleet_job_userdata(const Job *job) {
    return job->fleet->userdata;
}

Host *fleet_job_host(const Job *job) {
    return job->fleet->host;
}

static void add_attempts(Job *job, int count) {
    array_count(job, -1);
    job->progress.attempt += (uint32_t)count;
    array_count(job, 1);
}

/* It counts as running at once, so that shares and caps hold within a round. But it has had no attempt until
 * its host says so. */
void job_bind(Dispatcher *self, FleetJob *job, Host *host, usec_t now) {
    job->number++;
    job->confirmed = job->told_host = job->told_stop = false;
    job->has_slots = true;
    job->displaced_by = 0;
    host_add_job(host, job);
    host_count_slots(self, job, true);
    job_seat(self->core, job->job, now);
    add_attempts(job->job, -1);
}

static FleetJob *find_bound(const Dispatcher *self, Binding binding) {
    const Job *job = core_find_job(self->core, binding.job);
    return job && job->fleet->host && job->fleet->number == binding.number ? job->fleet : NULL;
}

static void follow_report(Dispatcher *self, FleetJob *job, usec_t now) {
    Core *core = self->core;
    job->displaced_by = 0;
    host_count_slots(self, job, job->has_slots);
    if (!job->has_slots) {
        job_stand_aside(core, job->job, now);
        job_reconsider(core, job->job, now);
    } else if (!job->job->progress.seated && job_could_run(core, job->job)) {
        job_seat(core, job->job, now);
    }
}

/* Its host has answered, so the jobs that it was to displace are as that host last said. */
static void settle_victims(Dispatcher *self, FleetJob *job, usec_t now) {
    if (job->displaces == 0)
        return;
    job->displaces = 0;
    list_foreach (FleetJob, victim, &job->host->jobs, of_host) {
        if (victim->displaced_by == job->job->id)
            follow_report(self, victim, now);
    }
}

static void confirm(Dispatcher *self, FleetJob *job) {
    if (!job->confirmed)
        add_attempts(job->job, 1);
    self->has_new_starts |= !job->confirmed;
    job->confirmed = true;
}

bool dispatcher_running(Dispatcher *self, Binding binding, bool has_slots, usec_t now) {
    FleetJob *job = find_bound(self, binding);
    if (!job)
        return false;
    if (job->displaces > 0)
        job->host->refusals = 0;
    confirm(self, job);
    settle_victims(self, job, now);
    job->has_slots = has_slots;
    follow_report(self, job, now);
    return true;
}

static void unbind(Dispatcher *self, FleetJob *job, Outcome outcome, usec_t now) {
    settle_victims(self, job, now);
    host_remove_job(self, job);
    if (outcome == OUTCOME_STOPPED && job->job->progress.stop == STOP_NONE)
        core_requeue(self->core, job->job, now);
    core_exited(self->core, job->job, outcome, now, now);
}

bool dispatcher_ended(Dispatcher *self, Binding binding, Outcome outcome, usec_t run_usec, usec_t now) {
    FleetJob *job = find_bound(self, binding);
    if (!job)
        return false;
    confirm(self, job);
    self->scale_pools[0] = job->host->pool;
    unbind(self, job, outcome, now);
    if (run_usec > 0)
        pool_learn_run(&self->scale, job->job, run_usec, outcome == OUTCOME_SUCCESS);
    return true;
}

static usec_t pause_after(uint32_t *refusals) {
    uint32_t doublings = MIN(*refusals, REFUSAL_DOUBLINGS_MAX);
    *refusals = doublings + 1;
    return REFUSAL_PAUSE_USEC << doublings;
}

bool dispatcher_handed_back(Dispatcher *self, Binding binding, bool for_good, usec_t now) {
    FleetJob *job = find_bound(self, binding);
    if (!job || job->confirmed)
        return false;
    Host *host = job->host;
    Refusal *refusal = job_refusal(job, host);
    if (!refusal) {
        GROW(job->refusals, job->refusal_count);
        refusal = &job->refusals[job->refusal_count++];
        *refusal = (Refusal){host->serial};
    }
    refusal->until = for_good ? USEC_NEVER : now + pause_after(&refusal->count);
    JobProgress *progress = &job->job->progress;
    if (job->displaces > 0 && !for_good && progress->stop == STOP_NONE) {
        host->calm_until = now + pause_after(&host->refusals);
        host->refused_need = job->job->need;
    }
    unbind(self, job, OUTCOME_STOPPED, now);
    progress->run_usec = progress->earlier_run_usec;
    return true;
}

/* False if its host knows all that it should. */
static bool next_directive(FleetJob *fleet_job, DirectiveKind *ret) {
    const Job *job = fleet_job->job;
    if (!fleet_job->host) {
        *ret = DIRECT_RETIRE;
        return job_is_ended(job);
    }
    if (!fleet_job->told_host) {
        *ret = DIRECT_ASSIGN;
        fleet_job->told_host = true;
    } else if (job->progress.stop != STOP_NONE) {
        *ret = DIRECT_STOP;
        bool is_news = !fleet_job->told_stop;
        fleet_job->told_stop = true;
        return is_news;
    } else if (fleet_job->told_need != job->need) {
        *ret = DIRECT_NEED;
    } else {
        return false;
    }
    fleet_job->told_need = job->need;
    return true;
}

bool dispatcher_take_directive(Dispatcher *self, Directive *ret) {
    for (Decision decision; core_take_decision(self->core, &decision);) {
        Job *job = decision.job;
        DirectiveKind kind;
        if (!next_directive(job->fleet, &kind))
            continue;
        if (kind == DIRECT_ASSIGN && job->progress.stop != STOP_NONE)
            core_report_progress(self->core, job);
        const Window *window = kind == DIRECT_RETIRE ? NULL : job_need_window(job);
        *ret = (Directive){
            .kind = kind,
            .job = job,
            .host = job->fleet->host,
            .binding = {job->id, job->fleet->number},
            .displaces = job->fleet->displaces,
            .need = job->need,
            .subject = window ? window->subject->name : NULL,
            .since = window ? window->since : 0,
        };
        return true;
    }
    return false;
}
