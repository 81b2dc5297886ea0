/* The core's tables: what it holds, and how things enter and leave. */
#include "base/memory.h"
#include "core/internal.h"
#include "core/start_time.h"
#include "core/ties.h"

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

static bool spare_before(const void *first, const void *second) {
    const Job *a = first, *b = second;
    return (job_compare_level(a, b) ?: COMPARE(b->id, a->id)) > 0;
}

static void create_order(Core *core) {
    core->order = core->policy.order->create(&core->policy);
    *core->order = (Order){.type = core->policy.order, .core = core};
}

Core *core_new(const Policy *policy, uint32_t slots) {
    Core *core = NEW(Core);
    *core = (Core){
        .policy = *policy,
        .slots = slots,
        .jobs = {.compare = job_compare},
        .arrays = {.compare = job_compare},
        .users = {.compare = user_compare},
        .subjects = {.compare = subject_compare},
        .accounts = {.compare = account_compare},
        .resources = {.compare = index_compare_text},
        .bounds = {slots, NO_LIMIT},
        .memory = {NO_LIMIT, .why = WHY_HOST_MEMORY},
        .wait_queues = {.compare = wait_queue_compare},
        .alarms = HEAP_INIT(Job, alarm_place, alarm_before),
        .early = early_heap_new(),
        .spare = HEAP_INIT(Job, spare_place, spare_before),
        .predictor = predictor_new(),
        .frozen_max = frozen_max_for(slots),
        .frozen_memory_max_bytes = INT64_MAX,
    };
    core_set_pools(core, &(PoolTerms){DEFAULT_POOL, .speed = 1}, 1);
    create_order(core);
    return core;
}

/* Each tie is undone from its job's side, or else from its waiter's. */
static void release_ties(void *job, void *core) {
    ties_release(core, job, true);
}

static void user_free(void *user) {
    heap_clear(&((User *)user)->awaited_line);
    free(user);
}

void core_free(Core *core) {
    if (!core)
        return;
    core->order->type->destroy(core->order);
    list_foreach (Lease, lease, &core->leases, of_core) {
        lease_end(core, lease);
    }
    index_visit(&core->jobs, release_ties, core);
    index_visit(&core->arrays, release_ties, core);
    free(core->marks);
    free(core->pools);
    free(core->jobs_by_id.places);
    heap_clear(&core->alarms);
    heap_clear(&core->early);
    heap_clear(&core->spare);
    index_clear(&core->wait_queues, wait_queue_free);
    index_clear(&core->jobs, job_free);
    index_clear(&core->arrays, array_free);
    index_clear(&core->subjects, subject_free);
    index_clear(&core->accounts, account_free);
    index_clear(&core->resources, free);
    index_clear(&core->users, user_free);
    predictor_free(core->predictor);
    free(core);
}

Job *core_find_job(const Core *core, JobId id) {
    Job probe;
    probe.id = id;
    return id_table_find(&core->jobs_by_id, id) ?: index_find(&core->jobs, &probe);
}

User *core_find_user(const Core *core, uint32_t uid) {
    return index_find(&core->users, &(User){.uid = uid});
}

static void user_bound(User *user, const Bounds *bounds) {
    Allowance allowance =
        bounds->allowance ? bounds->allowance(bounds->userdata, user->uid) : (Allowance){NO_LIMIT, NO_LIMIT};
    user->slots.capacity = user->plain_slots.capacity = allowance.slots;
    user->memory.capacity = allowance.memory_bytes;
}

User *user_obtain(Core *core, uint32_t uid) {
    User *user = core_find_user(core, uid);
    if (!user) {
        user = NEW(User);
        *user = (User){uid, .slots = {.why = WHY_USER_SLOTS, .seats = true}, .memory.why = WHY_USER_MEMORY};
        user->awaited_line = ready_line_new();
        user->plain_slots.why = WHY_USER_SLOTS;
        user->accounts.own = account_of_user(user);
        user_bound(user, &core->bounds);
        index_add(&core->users, user);
    }
    return user;
}

void job_bind_terms(Core *core, Job *job, const JobRequest *request, usec_t now) {
    job->account = account_obtain(core, job->user, request->account);
    job->account->holders++;
    account_count(job, JOB_DONE, job->progress.state, now);
    job->holdings = holdings_new(core, &request->resources);
}

void job_unbind_terms(Core *core, Job *job, usec_t now) {
    holdings_free(TAKE(job->holdings));
    account_count(job, job->progress.state, JOB_DONE, now);
    job->account->holders--;
    account_collect(core, TAKE(job->account));
}

static Job *add_job(Core *core, const JobRequest *request, const JobProgress *progress, usec_t now) {
    Job *job = NEW(Job);
    *job = (Job){
        .id = request->id,
        .user = user_obtain(core, request->uid),
        .kind = predictor_hold_kind(core->predictor, request->uid, request->kind ?: ""),
        .weight_factor = 1,
        .terms = request->terms,
        .progress = *progress,
    };
    job->user->jobs[progress->state]++;
    job->user->hosted[progress->state] += job->terms.hosted;
    if (request->array > 0)
        array_join(core, job, request->array);
    job_bind_terms(core, job, request, now);
    pools_count_queued(core, job, 1);
    service_count(core, job, 1);
    if (request->subject && !job->terms.service)
        window_open(core, job, subject_obtain(core, job->user, request->subject), request->own_window);
    index_add(&core->jobs, job);
    id_table_add(&core->jobs_by_id, job, core->jobs.count);
    start_time_follow(core, job);
    return job;
}

Job *core_submit(Core *core, const JobRequest *request, usec_t now) {
    Job *job = add_job(core, request,
                       &(JobProgress){.state = JOB_QUEUED, .since = now, .paused = request->is_paused}, now);
    job->progress.proximity = job->window ? job_proximity_from(job, job->window->proximity) : PROXIMITY_NEAR;
    job->need = job->progress.proximity;
    if (request->is_awaited && job->need == PROXIMITY_OUT)
        need_withhold_verdict(core, job);
    if (job->terms.pinned || core->pool_count == 1)
        job_admit(core, job, job->terms.pinned ? request->pool : 1);
    if (job->window)
        predictor_learn_window(core->predictor, job->window, PROXIMITY_DISTANT, now);
    job_reconsider(core, job, now);
    return job;
}

void core_report_progress(Core *core, Job *job) {
    job_changed(core, job);
}

/* For one that ran without slots. A guest's ties come back with the commands that made them. */
static bool keeps_running(const Job *job) {
    Why why = job->progress.why;
    return why == WHY_ON_LOAN || why == WHY_IN_PIPELINE || why == WHY_FLEET_WAIT ||
           (job->holdings && why != WHY_BACKFILL && why != WHY_SLOTS_IDLE);
}

Job *core_restore_job(Core *core, const JobRequest *request, const JobProgress *progress, usec_t now) {
    Job *job = add_job(core, request, progress, now);
    job->progress.seated = false;
    /* The pools may have changed. */
    if (progress->pool == 0 && (job_is_started(job) || (!job->terms.pinned && core->pool_count == 1)))
        job_admit(core, job, 1);
    job->need = progress->proximity;
    job->held = job->terms.service && progress->state == JOB_QUEUED;
    if (job->need >= PROXIMITY_OUT && !job->terms.service)
        need_withhold_verdict(core, job);
    job->class = job_class(core, job);
    if (job->window && (job->window->own || progress->proximity == PROXIMITY_CLOSED)) {
        job->window->proximity = progress->proximity;
        job->window->since = now;
    }
    if (job_is_started(job)) {
        list_append(&core->started, &job->started);
        limits_count(core, job, false, 1);
        holdings_take(job->holdings, request->indices);
        job_hold_slots(core, job, progress->seated, now);
        job->yields = !progress->seated && progress->state == JOB_RUNNING && keeps_running(job);
        frozen_follow(core, job);
        job_changed(core, job);
    }
    job_reconsider(core, job, now);
    return job;
}

void core_mute_tie(Core *core, Tie *tie) {
    tie->muted = true;
    if (tie->job)
        need_follow_tie(core, tie);
}

void core_settle_needs(Core *core, usec_t now) {
    need_settle(core, now);
}

/* Nothing may still take its need from the job. */
static void untangle(Core *core, Job *job, usec_t now) {
    if (!job->ties)
        return;
    ties_release(core, job, true);
    /* Those of a job that is taken back are taken back too. */
    for (TieKind kind; ties_take_dependent(core, job, &kind);)
        continue;
    list_remove(&core->unsettled, &job->ties->unsettled);
    ready_leave(job);
    need_settle(core, now);
}

void core_forget(Core *core, Job *job, usec_t now) {
    job_stand_aside(core, job, now);
    untangle(core, job, now);
    if (core->order->type->forget && !job->terms.service)
        core->order->type->forget(core->order, job);
    frozen_leave(core, job);
    job->user->jobs[job->progress.state]--;
    job->user->hosted[job->progress.state] -= job->terms.hosted;
    pools_count_queued(core, job, -1);
    service_count(core, job, -1);
    if (job_is_started(job)) {
        limits_count(core, job, false, -1);
        holdings_mark(job->holdings, false);
        guest_leave(core, job);
    }
    job_unbind_terms(core, job, now);
    array_leave(core, job);
    heap_remove(&core->alarms, job);
    heap_remove(&core->early, job);
    list_remove(&core->started, &job->started);
    list_remove(&core->changed_jobs, &job->changed);
    index_remove(&core->jobs, job);
    id_table_remove(&core->jobs_by_id, job, core->jobs.count);
    if (job->window)
        window_lose_job(core, job->window);
    else
        predictor_release_kind(core->predictor, job->kind);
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

static void job_leave_order(void *item, void *userdata) {
    Job *job = item;
    Core *core = userdata;
    if (job->terms.service)
        return;
    wait_queue_leave(core, job, false);
    job->class = job_class(core, job);
    job->waiting = job->backfilled = false;
    job->weight_factor = 1;
    job->queue_place = job->spare_place = 0;
    job->rank = 0;
    job->order_data = NULL;
}

static void user_leave_order(void *item, void *userdata) {
    User *user = item;
    user->order_data = NULL;
    user->plain_resuming = 0;
}

static bool orders_alike(const Policy *a, const Policy *b) {
    bool alike = a->order == b->order;
    for (size_t i = 0; i < POLICY_PARAMETERS_MAX; i++)
        alike &= a->parameters[i] == b->parameters[i];
    for (size_t i = 0; i < PROXIMITY_COUNT; i++)
        alike &= a->rows[i].class == b->rows[i].class;
    return alike;
}

static bool treats_alike(const Policy *a, const Policy *b) {
    bool alike =
        a->yield_weight == b->yield_weight && a->backfill == b->backfill && a->placement == b->placement;
    for (size_t i = 0; i < PROXIMITY_COUNT; i++)
        alike &= a->rows[i].treatment == b->rows[i].treatment && a->rows[i].weight == b->rows[i].weight;
    return alike;
}

static void replace_order(Core *core, usec_t now) {
    core->order->type->destroy(core->order);
    heap_clear(&core->spare);
    core->backfilled = 0;
    core->waiting = 0;
    index_visit(&core->jobs, job_leave_order, core);
    index_visit(&core->users, user_leave_order, NULL);
    create_order(core);
    list_foreach (Job, job, &core->started, started) {
        if (job->progress.seated && core->order->type->seat)
            core->order->type->seat(core->order, job, now);
    }
}

void core_set_policy(Core *core, const Policy *policy, usec_t now) {
    need_settle(core, now);
    bool keeps_order = orders_alike(&core->policy, policy), keeps_rest = treats_alike(&core->policy, policy);
    core->policy = *policy;
    if (!keeps_order)
        replace_order(core, now);
    if (!keeps_order || !keeps_rest)
        index_visit(&core->jobs, reconsider_one, &(Sweep){core, now});
}

void core_set_draining(Core *core, bool draining, usec_t now) {
    if (core->draining == draining)
        return;
    core->draining = draining;
    index_visit(&core->jobs, reconsider_one, &(Sweep){core, now});
}

void core_set_pressed(Core *core, bool pressed, usec_t now) {
    if (core->pressed == pressed)
        return;
    core->pressed = pressed;
    index_visit(&core->jobs, reconsider_one, &(Sweep){core, now});
}

static void bound_one(void *user, void *bounds) {
    user_bound(user, bounds);
}

static void follow_bounds(void *job, void *userdata) {
    const Sweep *sweep = userdata;
    job_follow_bounds(sweep->core, job, sweep->now);
}

void jobs_follow_bounds(Core *core, usec_t now) {
    index_visit(&core->jobs, follow_bounds, &(Sweep){core, now});
}

/* A job that is wider than the host holds all the slots, so it gives them back and takes the new number. */
static void set_slots(Core *core, uint32_t slots, usec_t now) {
    CLEANUP(freep) Job **wide = NULL;
    size_t count = 0;
    list_foreach (Job, job, &core->started, started) {
        if (!job->progress.seated || job_slots(core, job) == MIN(job->terms.cpus, slots))
            continue;
        GROW(wide, count);
        wide[count++] = job;
        job_hold_slots(core, job, false, now);
    }
    core->slots = slots;
    for (size_t i = 0; i < count; i++)
        job_hold_slots(core, wide[i], true, now);
}

void core_set_bounds(Core *core, const Bounds *bounds, usec_t now) {
    core->bounds = *bounds;
    core->memory.capacity = bounds->memory_bytes;
    resources_declare(core, bounds->resources, bounds->resource_count);
    index_visit(&core->users, bound_one, &core->bounds);
    set_slots(core, bounds->slots, now);
    jobs_follow_bounds(core, now);
}

usec_t core_advance(Core *core, usec_t now) {
    need_settle(core, now);
    usec_t next_grace = subjects_expire(core, now);
    start_times_release(core, now);
    Job *job;
    while (!core->driver_times_out && (job = heap_top(&core->alarms)) && job->alarm_at <= now)
        core_time_out(core, job, now);
    usec_t next_turn = core_dispatch(core, now);
    /* They get a dispatch of their own, so that the driver starts them after the jobs that they waited for.
     */
    if (starts_tell_dependents(core, now))
        next_turn = now;
    usec_t next = MIN(next_grace, next_turn);
    job = core->driver_times_out ? NULL : heap_top(&core->alarms);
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
