/* Who may give way to whom, and the shares of the frozen set: checked after every dispatch. */
#include "core/ties.h"
#include "random_events.h"

/* Of that user, or with -1 of all. */
static Frozen frozen_of(int user) {
    Frozen frozen = {};
    each_actor (actor) {
        const Job *job = actor->job;
        if ((user >= 0 && actor->user != user) || !job_is_started(job) || job->progress.seated ||
            actor->action == ACTION_STOP || is_service(actor))
            continue;
        frozen.jobs++;
        frozen.memory_bytes += (int64_t)job->demand.memory_bytes;
    }
    return frozen;
}

static bool is_past_share(int user) {
    const Setup *setup = &world.setup;
    Frozen all = frozen_of(-1), own = frozen_of(user);
    int64_t sharers = 1;
    for (int other = 0; other < USERS; other++)
        sharers += other != user && frozen_of(other).jobs > 0;
    return (all.jobs > setup->frozen_max && own.jobs > 1 && own.jobs * sharers > setup->frozen_max) ||
           (all.memory_bytes > setup->frozen_memory_max_bytes &&
            own.memory_bytes * sharers > setup->frozen_memory_max_bytes);
}

bool is_held_back(const Actor *actor) {
    return !job_is_started(actor->job) && actor->job->need != PROXIMITY_IN && !is_service(actor) &&
           is_past_share(actor->user);
}

/* A holder can have one waiter in a round of a dispatch, and another in the next. */
static bool stays_in_line(const Actor *actor) {
    return actor && actor->was_in_line && !job_need_window(actor->job) &&
           !(actor->job->ties && actor->job->ties->limit_tie);
}

static void check_displacement(const Actor *actor) {
    const Job *job = actor->job, *by = core_find_job(core, job->progress.other);
    if (!actor->was_seated || job->progress.seated || job->progress.why != WHY_DISPLACED)
        return;
    if (by->user != job->user) {
        require(!job->holdings || actor->action != ACTION_FREEZE, actor);
        return;
    }
    require(job->terms.preempt != PREEMPT_NEVER, actor);
    require(!stays_in_line(actor) || !stays_in_line(actor_find(by->id)) || world.policy.order->shares_slot,
            actor);
    require(job->terms.preempt != PREEMPT_FREEZE || actor->action == ACTION_FREEZE || job->backfilled, actor);
}

static bool is_simply_plain(const Actor *actor) {
    const JobRequest *request = &actor->request;
    return !job_need_window(actor->job) && request->terms.cpus == 1 && request->terms.memory_bytes == 0 &&
           request->resources.count == 0 && !request->terms.pinned && actor->pipeline == 0 &&
           !actor->was_started && !job_is_guest(actor->job);
}

/* Whoever waits for them, a user's plain jobs start in turn under the orders that promise it. */
static void check_line(const Actor *actor) {
    const char *order = world.policy.order->name;
    if (!actor->job->progress.seated || !is_simply_plain(actor) ||
        (actor->job->ties && actor->job->ties->lodging.uncounted) ||
        !(streq(order, "adaptive") || streq(order, "priority") || streq(order, "fifo")))
        return;
    /* One that is in still starts while a full frozen set holds the others back. */
    if (actor->job->need == PROXIMITY_IN && (world.setup.frozen_max < frozen_max_for(world.setup.slots) ||
                                             world.setup.frozen_memory_max_bytes < INT64_MAX))
        return;
    for (const Actor *earlier = world.actors; earlier < actor; earlier++)
        if (earlier->job->account == actor->job->account && is_simply_plain(earlier) &&
            earlier->job->waiting && !job_is_started(earlier->job) && !earlier->awaited_start)
            require(earlier->request.terms.priority < actor->request.terms.priority, actor);
}

static void check_frozen_set(void) {
    Frozen all = frozen_of(-1);
    require(core->frozen.jobs == all.jobs && core->frozen.memory_bytes == all.memory_bytes, NULL);
    for (int user = 0; user < USERS; user++) {
        const User *known = core_find_user(core, UID + (uint32_t)user);
        size_t resuming = 0;
        each_actor (actor) {
            const Job *job = actor->job;
            resuming += actor->user == user && !job_need_window(job) && job_is_started(job) && job->waiting;
        }
        require(!known || frozen_past_share(core, known) == is_past_share(user), NULL);
        require(!known || known->plain_resuming == resuming, NULL);
    }
}

void check_sharing(void) {
    check_frozen_set();
    each_actor (actor) {
        const Job *job = actor->job;
        check_displacement(actor);
        check_line(actor);
        require(job->progress.why != WHY_USER_FROZEN || is_held_back(actor), actor);
        /* No bound cancels a job. */
        require(actor->was_stopping || job->progress.stop != STOP_CANCEL ||
                    job->progress.proximity == PROXIMITY_CLOSED ||
                    (job->progress.why == WHY_PIPELINE_UNFIT && actor->pipeline > 0 &&
                     world.features & (1 << FEATURE_MEMORY | 1 << FEATURE_RESOURCES)),
                actor);
    }
}
