/* The core's tables: what it holds, and how things enter and leave. */
#include "base/memory.h"
#include "core/internal.h"

static int job_compare(const void *a, const void *b) {
    return COMPARE(((const Job *)a)->id, ((const Job *)b)->id);
}

static int user_compare(const void *a, const void *b) {
    return COMPARE(((const User *)a)->uid, ((const User *)b)->uid);
}

static bool alarm_before(const void *first, const void *second) {
    const Job *a = first, *b = second;
    return (COMPARE(a->alarm_at, b->alarm_at) ?: COMPARE(a->id, b->id)) < 0;
}

static void create_order(Core *core) {
    core->order = core->policy.order->create();
    *core->order = (Order){.type = core->policy.order, .core = core};
}

Core *core_new(const Policy *policy, uint32_t slots) {
    Core *core = NEW(Core);
    *core = (Core){
        .policy = *policy,
        .slots = slots,
        .jobs = {.compare = job_compare},
        .users = {.compare = user_compare},
        .subjects = {.compare = subject_compare},
        .alarms = HEAP_INIT(Job, alarm_place, alarm_before),
    };
    create_order(core);
    return core;
}

void core_free(Core *core) {
    if (!core)
        return;
    core->order->type->destroy(core->order);
    heap_clear(&core->alarms);
    index_clear(&core->jobs, job_free);
    index_clear(&core->subjects, subject_free);
    index_clear(&core->users, free);
    free(core);
}

Job *core_find_job(const Core *core, JobId id) {
    Job probe;
    probe.id = id;
    return index_find(&core->jobs, &probe);
}

User *core_find_user(const Core *core, uint32_t uid) {
    return index_find(&core->users, &(User){.uid = uid});
}

User *user_obtain(Core *core, uint32_t uid) {
    User *user = core_find_user(core, uid);
    if (!user) {
        user = NEW(User);
        user->uid = uid;
        index_add(&core->users, user);
    }
    return user;
}

static Job *add_job(Core *core, const JobRequest *request, const JobProgress *progress) {
    Job *job = NEW(Job);
    *job = (Job){
        .id = request->id,
        .user = user_obtain(core, request->uid),
        .terms = request->terms,
        .progress = *progress,
    };
    job->user->jobs[progress->state]++;
    if (request->subject) {
        job->subject = subject_obtain(core, job->user, request->subject);
        list_append(&job->subject->jobs, &job->of_subject);
    }
    index_add(&core->jobs, job);
    return job;
}

Job *core_submit(Core *core, const JobRequest *request, usec_t now) {
    Job *job = add_job(core, request, &(JobProgress){.state = JOB_QUEUED, .since = now});
    job->progress.proximity =
        job->subject ? job_proximity_from(job, job->subject->proximity) : PROXIMITY_NEAR;
    job_reconsider(core, job, now);
    return job;
}

Job *core_restore_job(Core *core, const JobRequest *request, const JobProgress *progress, usec_t now) {
    Job *job = add_job(core, request, progress);
    job->progress.seated = false;
    if (job_is_started(job)) {
        list_append(&core->started, &job->started);
        job_hold_slots(core, job, progress->seated, now);
        job_changed(core, job);
    }
    job_reconsider(core, job, now);
    return job;
}

void core_forget(Core *core, Job *job, usec_t now) {
    job_stand_aside(core, job, now);
    job->user->jobs[job->progress.state]--;
    heap_remove(&core->alarms, job);
    list_remove(&core->started, &job->started);
    list_remove(&core->changed_jobs, &job->changed);
    index_remove(&core->jobs, job);
    if (job->subject) {
        list_remove(&job->subject->jobs, &job->of_subject);
        subject_collect(core, job->subject);
    }
    job_free(job);
}

typedef struct Sweep {
    Core *core;
    usec_t now;
} Sweep;

static void reconsider_one(void *job, void *userdata) {
    const Sweep *sweep = userdata;
    job_reconsider(sweep->core, job, sweep->now);
}

static void leave_order(void *item, void *userdata) {
    Job *job = item;
    job->waiting = false;
    job->queue_place = 0;
}

void core_set_policy(Core *core, const Policy *policy, usec_t now) {
    core->order->type->destroy(core->order);
    index_visit(&core->jobs, leave_order, NULL);
    core->policy = *policy;
    create_order(core);
    index_visit(&core->jobs, reconsider_one, &(Sweep){core, now});
}

void core_set_slots(Core *core, uint32_t slots, usec_t now) {
    /* Seated jobs keep their seats, even if that is too many, but what a seat counts for may change. */
    list_foreach (Job, job, &core->started, started) {
        if (!job->progress.seated)
            continue;
        uint32_t change = MIN(job->terms.cpus, slots) - job_slots(core, job);
        core->slots_held += change;
        job->user->slots_held += change;
    }
    core->slots = slots;
}

void core_set_draining(Core *core, bool draining, usec_t now) {
    if (core->draining == draining)
        return;
    core->draining = draining;
    index_visit(&core->jobs, reconsider_one, &(Sweep){core, now});
}

usec_t core_advance(Core *core, usec_t now) {
    usec_t next = subjects_expire(core, now);
    Job *job;
    while ((job = heap_top(&core->alarms)) && job->alarm_at <= now)
        job_ring_alarm(core, job, now);
    core_dispatch(core, now);
    job = heap_top(&core->alarms);
    return job ? MIN(next, job->alarm_at) : next;
}

Action job_action(const Job *job) {
    switch (job->progress.state) {
    case JOB_QUEUED:
        return ACTION_WAIT;
    case JOB_RUNNING:
        return job->progress.stop == STOP_NONE ? ACTION_RUN : ACTION_STOP;
    case JOB_FROZEN:
        return ACTION_FREEZE;
    case JOB_DONE:
    case JOB_FAILED:
    case JOB_CANCELLED:
    case JOB_LOST:
        break;
    }
    return ACTION_RETIRE;
}

bool core_take_decision(Core *core, Decision *ret) {
    Job *job = list_first(&core->changed_jobs, Job, changed);
    if (!job)
        return false;
    list_remove(&core->changed_jobs, &job->changed);
    *ret = (Decision){
        .job = job, .action = job_action(job), .why = job->progress.why, .progressed = job->progressed};
    job->progressed = false;
    return true;
}
