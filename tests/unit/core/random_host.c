/* The part of the agent and of the jobs' processes. */
#include "base/memory.h"
#include "core/array.h"
#include "random_events.h"

/* A dispatch that takes as many rounds as the core allows has not settled. */
#define ROUNDS_MAX 8

World world;
const char *const account_names[ACCOUNTS] = {NULL, "acme", "bolt"};
const char *const subject_names[SUBJECTS] = {"s0", "s1", "s2", "s3"};

static Allowance allowance_of(const void *userdata, uint32_t uid) {
    return world.setup.allowances[uid - UID];
}

void host_bound(void) {
    const Setup *setup = &world.setup;
    core->frozen_max = setup->frozen_max;
    core->frozen_memory_max_bytes = setup->frozen_memory_max_bytes;
    core->backfill_max = setup->backfills && setup->pool_count == 1 ? 2 * setup->slots : 0;
    core_set_bounds(
        core, &(Bounds){setup->slots, setup->memory_bytes, allowance_of, NULL, setup->stocks, STOCKS}, now);
}

static void depend(const Actor *actor) {
    array_follow(actor);
    Job *earlier = core_find_earlier(core, actor->after);
    if (earlier)
        core_depend(core, actor->job, earlier, actor->dependency, now);
}

static void restore_model(const SavedModel *model, void *predictor) {
    if (model->data)
        predictor_restore(predictor, model);
}

/* As agent/jobs/progress.c does it. A pool keeps its number for as long as it exists. */
static void restore_job(Actor *actor) {
    JobRequest request = actor->request;
    JobProgress *stored = &actor->stored;
    request.terms.submitted_at = MIN(request.terms.submitted_at, now);
    request.indices = actor->indices;
    stored->since = MIN(stored->since, now);
    stored->pool = stored->pool ?: request.pool;
    if (stored->pool > core->pool_count ||
        (!request.terms.pinned && stored->state == JOB_QUEUED && core->pool_count > 1))
        stored->pool = 0;
    actor->was_guest = stored->why == WHY_ON_LOAN || stored->why == WHY_IN_PIPELINE;
    actor->job = core_restore_job(core, &request, stored, now);
    actor->retry_at = stored->retry_at;
    times_follow(actor);
    actor->price = stored->pool > 0 ? actor->price : actor->job->progress.price;
    depend(actor);
    if (actor->detached)
        core_set_detached(core, actor->job, true, now);
}

static void forget_ended(void) {
    size_t kept = 0;
    each_actor (actor) {
        Job *job = actor->job;
        if (!job_is_ended(job)) {
            world.actors[kept++] = *actor;
            continue;
        }
        Window *open = job->window && job->window->own && job->window->proximity != PROXIMITY_CLOSED
                           ? job->window
                           : NULL;
        world.billed_usec += job->progress.run_usec;
        core_forget(core, job, now);
        if (open)
            core_drop_window(core, open);
    }
    world.count = kept;
}

void host_start(void) {
    forget_ended();
    for (size_t i = 0; i < world.cleanup_count; i++)
        world.cleanups[i].ends_at = MIN(world.cleanups[i].ends_at, now + world.scale_usec);
    waits_untell();
    Core *old = core;
    core = core_new(&world.policy, 1);
    core->wall_offset_usec = world.wall_offset_usec;
    core_set_pools(core, world.setup.pools, world.setup.pool_count);
    host_bound();
    core_set_draining(core, world.setup.draining, now);
    world.setup.pressed = false;
    if (old)
        predictor_visit_changes(old->predictor, restore_model, core->predictor);
    predictor_mark_saved(core->predictor);
    list_foreach (Subject, subject, old ? &old->out_subjects : &(List){}, out) {
        core_restore_subject(core, subject->user->uid, subject->name, PROXIMITY_OUT,
                             MIN(subject->since, now));
    }
    for (uint32_t user = 0; user < USERS; user++) {
        for (size_t i = 0; old && i < SUBJECTS; i++) {
            const Subject *subject = core_find_subject(old, UID + user, subject_names[i]);
            if (subject && subject->proximity < PROXIMITY_DISTANT)
                core_restore_subject(core, UID + user, subject->name, subject->proximity,
                                     MIN(subject->since, now));
        }
        for (size_t i = 1; i < ACCOUNTS; i++)
            core_set_account(core, UID + user, account_names[i], world.setup.accounts[user][i], now);
    }
    core_free(old);
    each_actor (actor)
        restore_job(actor);
    for (const Cleanup *cleanup = world.cleanups; cleanup < world.cleanups + world.cleanup_count; cleanup++)
        core_restore_lease(core, cleanup->request.id, cleanup->request.uid, &cleanup->request.resources,
                           cleanup->indices);
}

JobId host_take_id(void) {
    GROW(world.ends, world.last_id);
    world.ends[world.last_id] = JOB_QUEUED;
    return ++world.last_id;
}

Actor *host_submit(const Actor *wanted) {
    Actor *actor = &world.actors[world.count++];
    *actor = *wanted;
    actor->request.id = host_take_id();
    actor->job = core_submit(core, &actor->request, now);
    actor->stored = actor->job->progress;
    actor->retry_at = 0;
    times_follow(actor);
    depend(actor);
    return actor;
}

void host_exit(Actor *actor, Outcome outcome, usec_t ended_at) {
    bool was_started = job_is_started(actor->job);
    actor->action = actor_has_processes(actor) ? ACTION_WAIT : actor->action;
    JobProgress before = actor->job->progress;
    core_exited(core, actor->job, outcome, ended_at, now);
    times_note_exit(actor, &before);
    if (!was_started || !job_is_ended(actor->job) || !actor->request.terms.cleans_up ||
        actor->request.resources.count == 0)
        return;
    Cleanup *cleanup = &world.cleanups[world.cleanup_count++];
    *cleanup = (Cleanup){actor->request, .ends_at = now + pick_usec(world.scale_usec / 8)};
    memcpy(cleanup->indices, actor->indices, sizeof(cleanup->indices));
}

void host_move_window(const Actor *actor, Proximity proximity) {
    if (actor->job->window->proximity != proximity)
        waits_hear(actor, proximity);
    core_move_window(core, actor->job->window, proximity, now);
}

static void end_cleanups(void) {
    for (size_t i = world.cleanup_count; i-- > 0;) {
        if (world.cleanups[i].ends_at > now)
            continue;
        core_end_lease(core, world.cleanups[i].request.id);
        world.cleanups[i] = world.cleanups[--world.cleanup_count];
    }
}

static void apply(Actor *actor, const Decision *decision) {
    const Job *job = actor->job;
    if (job_is_started(job) && !actor_has_processes(actor)) {
        actor->attempts++;
        actor->attempt_usec = 0;
        actor->left_usec = actor->work_usec;
        actor->price = job->progress.price;
        if (job->holdings)
            memcpy(actor->indices, job->holdings->indices, holdings_units(job->holdings) * sizeof(uint16_t));
    }
    require(job_is_started(job) || !actor_has_processes(actor), actor);
    if (decision->action == ACTION_STOP && actor->action != ACTION_STOP)
        actor->left_usec = MIN(actor->left_usec, pick_usec(world.scale_usec / 8));
    actor->action = decision->action;
    actor->weight = job->weight;
    if (decision->progressed)
        actor->stored = job->progress;
    if (decision->action == ACTION_RETIRE && !state_is_ended(world.ends[job->id - 1]))
        world.ends[job->id - 1] = job->progress.state;
}

void host_flush(void) {
    waits_review();
    times_release();
    each_actor (actor) {
        actor->was_frozen = actor->job->progress.state == JOB_FROZEN;
        actor->was_seated = actor->job->progress.seated;
        actor->was_stopping = actor->job->progress.stop == STOP_CANCEL;
        actor->awaited_start = actor->job->blockers > 0 && actor->dependency == DEPENDENCY_START;
        actor->was_in_line = !job_need_window(actor->job);
        actor->was_started = job_is_started(actor->job);
    }
    /* A job that was frozen just as its time ran out is due as soon as it is thawed. */
    int left = LIVE_MAX;
    size_t start_ties = core->start_ties;
    do {
        uint32_t round = core->round;
        next_alarm = core_advance(core, now);
        require(core->round - round < ROUNDS_MAX, NULL);
    } while (next_alarm <= now && left-- > 0);
    require(next_alarm > now, NULL);
    world.has_told_start = core->start_ties < start_ties;
    for (Decision decision; core_take_decision(core, &decision);) {
        Actor *actor = world.actors;
        while (actor->job != decision.job)
            actor++;
        apply(actor, &decision);
    }
    waits_block();
    check_all();
    /* While the store cannot be written, events still reach jobs that have ended. */
    if (world.forgets_late)
        return;
    core_release_subjects(core);
    forget_ended();
}

static bool is_working(const Actor *actor) {
    return actor->action == ACTION_RUN || actor->action == ACTION_STOP;
}

usec_t host_next(void) {
    usec_t next = MIN(next_alarm, waits_next());
    next = MIN(next, times_next());
    each_actor (actor)
        next = is_working(actor) && !actor->blocked ? MIN(next, now + actor->left_usec) : next;
    for (size_t i = 0; i < world.cleanup_count; i++)
        next = MIN(next, world.cleanups[i].ends_at);
    return next;
}

static Outcome outcome_of(const Actor *actor) {
    if (actor->action == ACTION_STOP && !one_in(8))
        return OUTCOME_STOPPED;
    return one_in(5) ? OUTCOME_FAILURE : OUTCOME_SUCCESS;
}

void host_leap(usec_t to) {
    usec_t from = now;
    now = to;
    end_cleanups();
    waits_pass(to - from);
    each_actor (actor) {
        actor->frozen_usec += actor->action == ACTION_FREEZE ? to - from : 0;
        if (!is_working(actor))
            continue;
        usec_t worked = actor->blocked ? to - from : MIN(to - from, actor->left_usec);
        world.busy_usec += worked;
        actor->run_usec += worked;
        actor->attempt_usec += worked;
        actor->left_usec -= actor->blocked ? 0 : worked;
        if (actor->left_usec == 0)
            host_exit(actor, outcome_of(actor), from + worked);
    }
}
