/* What users, administrators and the host may do. Each world has only some features, since one with all of
 * them is seldom in a state that shows the fault of any. */
#include "random_events.h"

#define GIB (INT64_C(1) << 30)

static void bounds_draw(void) {
    Setup *setup = &world.setup;
    setup->slots = setup->pool_count == 1 ? 1 + pick(5) : 0;
    for (size_t i = 0; i < setup->pool_count && setup->pool_count > 1; i++)
        setup->slots += setup->pools[i].reserve ? 0 : (uint32_t)setup->pools[i].slots;
    setup->memory_bytes = (one_in(2) ? 1000 : 3 + pick(6)) * GIB;
    setup->frozen_max = one_in(3) ? 1 + pick(4) : frozen_max_for(setup->slots);
    setup->frozen_memory_max_bytes = one_in(4) ? (1 + pick(3)) * GIB / 2 : INT64_MAX;
    setup->backfills = one_in(2);
    for (size_t i = 0; i < USERS; i++)
        setup->allowances[i] =
            (Allowance){one_in(4) ? 1 + pick(3) : NO_LIMIT, one_in(5) ? (2 + pick(4)) * GIB : NO_LIMIT};
    setup->stocks[0] = (ResourceWant){"gpu", (uint16_t)(1 + pick(4))};
    setup->stocks[1] = (ResourceWant){"deploy", (uint16_t)pick(3)};
}

void setup_draw(void) {
    Setup *setup = &world.setup;
    setup->pool_count = one_in(3) ? 2 + pick(POOLS - 1) : 1;
    for (size_t i = 0; i < setup->pool_count; i++)
        setup->pools[i] = (PoolTerms){{(char)('a' + i)},
                                      .slots = 1 + pick(3),
                                      .speed = 0.5 * (1 + pick(4)),
                                      .price = pick(20),
                                      .memory_bytes = one_in(3) ? (2 + pick(3)) * GIB : 0,
                                      .reserve = i == POOLS - 1 && one_in(2)};
    bounds_draw();
}

static bool has(Feature feature, uint32_t odds) {
    return (world.features >> feature & 1) && one_in(odds);
}

Actor actor_draw(void) {
    static const char *const kinds[] = {"short", "middling", "long"};
    uint32_t kind = pick(COUNT_OF(kinds));
    Actor actor = {
        .user = has(FEATURE_USERS, 1) ? (int)pick(USERS) : 0,
        .account = has(FEATURE_ACCOUNTS, 1) ? (int)pick(ACCOUNTS) : 0,
        .work_usec = pick_usec(world.scale_usec >> (4 - 2 * kind)),
    };
    JobRequest *request = &actor.request;
    *request = (JobRequest){
        .uid = UID + (uint32_t)actor.user, .kind = kinds[kind], .account = account_names[actor.account]};
    request->subject = one_in(2) ? subject_names[pick(SUBJECTS)] : NULL;
    request->own_window = request->subject && one_in(6);
    for (size_t i = 0; i < STOCKS; i++) {
        if (!has(FEATURE_RESOURCES, 4))
            continue;
        ResourceWant *want = &request->resources.items[request->resources.count++];
        *want = world.setup.stocks[i];
        want->count = (uint16_t)(1 + one_in(3));
    }
    JobTerms *terms = &request->terms;
    terms->submitted_at = now;
    terms->cpus = has(FEATURE_WIDTH, 4) ? (uint16_t)(2 + pick(3)) : 1;
    terms->memory_bytes = has(FEATURE_MEMORY, 2) ? (1 + pick(3)) * GIB : 0;
    terms->priority = (int16_t)(has(FEATURE_PRIORITIES, 2) ? (int)pick(3) - 1 : 0);
    terms->preempt = has(FEATURE_PREEMPT, 1) ? (Preempt)pick(4) : PREEMPT_FREEZE;
    terms->timeout_usec = one_in(6) ? pick_usec(world.scale_usec) : 0;
    terms->estimate_usec = one_in(4) ? pick_usec(world.scale_usec) : 0;
    terms->expect_usec = one_in(4) ? pick_usec(world.scale_usec) : 0;
    terms->retries = one_in(4) ? (uint16_t)pick(3) : 0;
    times_draw(terms);
    terms->sla = (uint8_t)pick(3);
    terms->must_finish = request->subject && one_in(6);
    terms->cleans_up = one_in(3);
    terms->pinned = one_in(5);
    request->pool = terms->pinned ? (uint8_t)(1 + pick(MIN(world.setup.pool_count, POOLS - 1))) : 0;
    return actor;
}

static void submit_some(void) {
    for (uint32_t left = one_in(8) ? 8 : 1; left > 0 && world.count < LIVE_MAX / 2; left--) {
        Actor actor = actor_draw();
        earlier_draw(&actor, 6);
        host_submit(&actor);
    }
}

static Actor *submit_as(const Actor *model) {
    Actor actor = actor_draw();
    actor.user = model->user;
    actor.request.uid = model->request.uid;
    earlier_draw(&actor, 8);
    if (!one_in(4)) {
        actor.account = model->account;
        actor.request.account = model->request.account;
    }
    return host_submit(&actor);
}

/* Returns the first member. */
static Actor *submit_pipeline_as(const Actor *model) {
    Actor *members = world.actors + world.count;
    size_t count = 2 + pick(PIPELINE_MAX - 1);
    submit_as(model);
    for (size_t i = 1; i < count; i++)
        pipeline_join(&members[i - 1], submit_as(model));
    return members;
}

static Actor *pick_actor(bool (*fits)(const Actor *actor)) {
    Actor *chosen = NULL;
    uint32_t seen = 0;
    each_actor (actor)
        chosen = !job_is_ended(actor->job) && fits(actor) && one_in(++seen) ? actor : chosen;
    return chosen;
}

static bool may_get_reader(const Actor *actor) {
    size_t members = 0;
    each_actor (other)
        members += other->pipeline > 0 && other->pipeline == actor->pipeline;
    return members < PIPELINE_MAX && !is_service(actor) && actor->array == 0 && !actor->blocked &&
           actor->job->progress.stop == STOP_NONE;
}

/* The first member of a real pipeline has often started before the second arrives. */
static void extend_pipeline(void) {
    Actor *writer = has(FEATURE_PIPES, 1) && world.count < LIVE_MAX / 2 ? pick_actor(may_get_reader) : NULL;
    if (writer)
        pipeline_join(writer, submit_as(writer));
}

static void submit_pipeline(void) {
    Actor model = actor_draw();
    if (has(FEATURE_PIPES, 1) && world.count < LIVE_MAX / 2)
        submit_pipeline_as(&model);
}

static void come(Actor *actor) {
    if (has(FEATURE_PEOPLE, 1))
        wait_begin((Wait){TIE_PERSON, .job = actor->request.id});
}

static void stop_waiting(void) {
    Wait *wait = world.wait_count > 0 ? &world.waits[pick(world.wait_count)] : NULL;
    if (wait && wait->kind != TIE_PIPE)
        wait_end(wait);
}

static bool may_block(const Actor *actor) {
    return actor->action == ACTION_RUN && job_is_started(actor->job);
}

/* `nigh run`, a pipeline of those, or `nigh wait` for any job, from inside a job. */
static void call(void) {
    const Actor *caller = has(FEATURE_CALLS, 1) ? pick_actor(may_block) : NULL;
    if (!caller || world.count >= LIVE_MAX / 2)
        return;
    const Actor *first, *end;
    if (one_in(3)) {
        first = &world.actors[pick(world.count)];
        end = first + 1;
    } else {
        first = has(FEATURE_PIPES, 4) ? submit_pipeline_as(caller) : submit_as(caller);
        end = world.actors + world.count;
    }
    for (const Actor *callee = first; callee < end; callee++)
        if (callee != caller && callee->user == caller->user)
            wait_begin((Wait){TIE_CALL, caller->request.id, callee->request.id});
}

static bool may_hold_lock(const Actor *actor) {
    return actor_has_processes(actor) && job_is_started(actor->job);
}

static void want_lock(void) {
    const Actor *waiter = pick_actor(may_block), *holder = pick_actor(may_hold_lock);
    bool hidden = has(FEATURE_HIDDEN_LOCKS, 3);
    if (waiter && waiter != holder && (hidden || has(FEATURE_LOCKS, 1)))
        wait_begin((Wait){TIE_LOCK, waiter->request.id, holder->request.id,
                          .held_usec = pick_usec(world.scale_usec / 2), .hidden = hidden});
}

static Proximity proximity_draw(void) {
    return one_in(12) ? PROXIMITY_CLOSED : (Proximity)pick(PROXIMITY_CLOSED);
}

static void tell_context(void) {
    uint32_t uid = UID + (has(FEATURE_USERS, 1) ? pick(USERS) : 0);
    const char *subject = subject_names[pick(SUBJECTS)];
    Proximity proximity = proximity_draw();
    each_actor (actor) {
        if (actor->request.uid == uid && actor->request.subject == subject && !actor->request.own_window)
            waits_hear(actor, proximity);
    }
    core_set_proximity(core, uid, subject, proximity, now);
}

static void set_account(void) {
    uint32_t user = pick(USERS), account = 1 + pick(ACCOUNTS - 1);
    AccountTerms *terms = &world.setup.accounts[user][account];
    terms->weight = 1 + pick(3);
    terms->running_max = one_in(2) ? 1 + pick(2) : NO_LIMIT;
    core_set_account(core, UID + user, account_names[account], *terms, now);
}

static void set_draining(void) {
    core_set_draining(core, world.setup.draining = one_in(4), now);
}

static void set_pressed(void) {
    core_set_pressed(core, world.setup.pressed = one_in(4), now);
}

static void set_backfill(void) {
    core->backfill_allowed = pick(4);
}

static void set_bounds(void) {
    bounds_draw();
    host_bound();
}

static void set_policy(void) {
    world.policy = world.policies[one_in(3) ? pick(world.policy_count) : world.home];
    core_set_policy(core, &world.policy, now);
}

static void reload(void) {
    host_flush();
    const Order *order = core->order;
    size_t wait_queues = core->wait_queues.count, waiting = core->waiting;
    host_bound();
    core_set_policy(core, &world.policy, now);
    require(core->order == order && core->wait_queues.count == wait_queues && core->waiting >= waiting, NULL);
}

static void fail_store(void) {
    world.forgets_late = one_in(3);
}

/* The machine sleeps, or the agent is stopped for a while. */
static void step_clock(void) {
    host_flush();
    host_leap(now + pick_usec(one_in(2) ? 20 * USEC_PER_MINUTE : world.scale_usec));
}

/* What an attempt ran since its last stored change is lost with it. */
static void lose_attempts(void) {
    each_actor (actor) {
        if (!job_is_started(actor->job))
            continue;
        host_exit(actor, OUTCOME_LOST, actor->job->progress.since);
        usec_t lost_usec = actor->run_usec - actor->job->progress.run_usec;
        require(lost_usec >= 0, actor);
        world.busy_usec -= lost_usec;
        actor->run_usec -= lost_usec;
        actor->frozen_usec = actor->job->progress.frozen_usec;
    }
}

static void restart(void) {
    host_flush();
    bool reboots = one_in(4);
    world.wall_offset_usec += now;
    if (reboots)
        now = pick_usec(MIN(now, USEC_PER_MINUTE)) - 1;
    world.wall_offset_usec -= now;
    if (one_in(3))
        setup_draw();
    host_start();
    if (reboots)
        lose_attempts();
    /* Clients take a moment to come back. */
    if (one_in(2))
        host_flush();
    waits_review();
    waits_tell();
}

static void pause_job(Actor *actor) {
    core_set_paused(core, actor->job, one_in(2), now);
}

static void detach(Actor *actor) {
    core_set_detached(core, actor->job, actor->detached = one_in(3), now);
}

static void cancel(Actor *actor) {
    core_cancel(core, actor->job, WHY_CANCELLED, 0, now);
}

static void give_up(Actor *actor) {
    core_give_up(core, actor->job, true, now);
}

static void requeue(Actor *actor) {
    if (!is_service(actor))
        core_requeue(core, actor->job, now);
}

static void crash(Actor *actor) {
    host_exit(actor, one_in(3) ? OUTCOME_LOST : OUTCOME_FAILURE, now);
}

static void measure(Actor *actor) {
    Demand demand = {0.5f * (float)pick(5)};
    demand.memory_bytes = (float)(pick(4) << 28);
    demand.bandwidth = (float)(pick(3) << 20);
    if (job_is_started(actor->job))
        core_measure(core, actor->job, demand, now);
}

static void move_window(Actor *actor) {
    if (actor->request.own_window)
        host_move_window(actor, proximity_draw());
}

/* Within what agent/jobs/revise.c allows. */
static void revise(Actor *actor) {
    if (job_is_ended(actor->job) || actor->job->progress.stop != STOP_NONE)
        return;
    Actor drawn = actor_draw();
    JobRequest *request = &actor->request, old = *request;
    Renewal renewal = {.window = one_in(2)};
    renewal.start = one_in(2);
    renewal.place = !job_is_started(actor->job) && one_in(2);
    *request = drawn.request;
    request->id = old.id;
    request->uid = old.uid;
    request->array = old.array;
    request->terms.submitted_at = old.terms.submitted_at;
    if (!renewal.window) {
        request->subject = old.subject;
        request->own_window = old.own_window;
    }
    if (old.terms.service)
        request_make_service(request);
    request->terms.must_finish &= request->subject != NULL;
    if (!renewal.place) {
        request->pool = old.pool;
        request->terms.pinned = old.terms.pinned;
        request->terms.cpus = old.terms.cpus;
        request->terms.memory_bytes = old.terms.memory_bytes;
    }
    if (job_is_started(actor->job)) {
        request->account = old.account;
        request->resources = old.resources;
        request->terms.cleans_up = old.terms.cleans_up;
        request->terms.begin_at = old.terms.begin_at;
    } else {
        actor->account = drawn.account;
    }
    core_revise(core, actor->job, request, renewal, now);
    actor->retry_at = renewal.start ? 0 : actor->retry_at;
    times_follow(actor);
}

void event_happen(void) {
    static const struct {
        uint32_t weight;
        void (*to_host)(void);
        void (*to_job)(Actor *actor);
    } events[] = {
        {40, submit_some},
        {12, array_submit},
        {20, tell_context},
        {20, call},
        {8, service_add},
        {16, service_steer},
        {12, want_lock},
        {4, submit_pipeline},
        {8, extend_pipeline},
        {5, stop_waiting},
        {4, set_account},
        {2, set_draining},
        {2, set_pressed},
        {4, set_backfill},
        {2, set_bounds},
        {2, set_policy},
        {2, reload},
        {2, fail_store},
        {2, step_clock},
        {2, times_leap},
        {2, restart},
        {10, .to_job = come},
        {6, .to_job = pause_job},
        {2, .to_job = detach},
        {3, .to_job = cancel},
        {3, .to_job = give_up},
        {3, .to_job = requeue},
        {4, .to_job = crash},
        {10, .to_job = measure},
        {12, .to_job = revise},
        {10, .to_job = move_window},
    };
    uint32_t total = 0, i = 0;
    for (size_t j = 0; j < COUNT_OF(events); j++)
        total += events[j].weight;
    for (uint32_t drawn = pick(total); drawn >= events[i].weight; i++)
        drawn -= events[i].weight;
    if (events[i].to_host)
        events[i].to_host();
    else if (world.count > 0)
        events[i].to_job(&world.actors[pick(world.count)]);
}
