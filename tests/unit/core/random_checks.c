/* What must hold after every dispatch. It is worked out from the requests and the setup, and not with the
 * core's limits. */
#include <stdio.h>

#include "core/array.h"
#include "core/ties.h"
#include "random_events.h"

/* All that is bounded, as one array. */
enum {
    HOST_SLOTS,
    USER_SLOTS,
    POOL_SLOTS = USER_SLOTS + USERS,
    /* From here on a job holds its part while it is started, and not only while it has slots. */
    PLAIN_SLOTS = POOL_SLOTS + POOLS,
    ACCOUNT_JOBS = PLAIN_SLOTS + USERS,
    ARRAY_JOBS = ACCOUNT_JOBS + USERS * ACCOUNTS,
    HOST_MEMORY = ARRAY_JOBS + ARRAYS,
    USER_MEMORY,
    POOL_MEMORY = USER_MEMORY + USERS,
    STOCK_UNITS = POOL_MEMORY + POOLS,
    MEASURES = STOCK_UNITS + STOCKS,
};

typedef struct Amounts {
    int64_t of[MEASURES];
} Amounts;

static Amounts capacity, used, of_services;

static void print_actor(const Actor *actor) {
    const Job *job = actor->job;
    const JobRequest *request = &actor->request;
    printf("%4d user %d/%d %-9s why %-2d %-7s %-7s priority %-2d cpus %d memory %d pool %d%s after %d%s%s%s",
           (int)job->id, actor->user, actor->account, job_state_names[job->progress.state], job->progress.why,
           is_service(actor) ? "service"
           : job->window     ? proximity_names[job->progress.proximity]
                             : "plain",
           preempt_names[job->terms.preempt], job->terms.priority, job->terms.cpus,
           (int)(job->terms.memory_bytes >> 30), job->progress.pool, job->terms.pinned ? " pinned" : "",
           (int)actor->after, job->progress.seated ? " seated" : "", job->waiting ? " waiting" : "",
           actor->watched ? " watched" : "");
    printf(" dependency %d array %d", actor->dependency, (int)request->array);
    printf(" need %s other %d%s%s", proximity_names[job->need], (int)job->progress.other,
           job->idle ? " idle" : "", actor->blocked ? " blocked" : "");
    for (size_t i = 0; i < request->resources.count; i++)
        printf(" %s=%d", request->resources.items[i].name, request->resources.items[i].count);
    printf("\n");
}

void complain(const Actor *culprit, const char *format, ...) {
    printf("At %.6f s under %s, with at most %d frozen. Used of each bound:", usec_to_seconds(now),
           world.policy.name, (int)core->frozen_max);
    for (int i = 0; i < MEASURES; i++) {
        int shift = i >= HOST_MEMORY && i < STOCK_UNITS ? 30 : 0;
        if (capacity.of[i] != NO_LIMIT)
            printf(" [%d] %d/%d", i, (int)(used.of[i] >> shift), (int)(capacity.of[i] >> shift));
    }
    printf("\n");
    each_actor (actor)
        print_actor(actor);
    each_wait(wait) {
        static const char *const kinds[] = {"person", "call", "lock", "pipe"};
        printf("%4d waits for %d: %s%s%s\n", (int)wait->waiter, (int)wait->job, kinds[wait->kind],
               wait->tie ? "" : ", unknown to the core", wait->muted ? ", muted" : "");
    }
    printf("Job %d: ", culprit ? (int)culprit->request.id : 0);
    va_list arguments;
    va_start(arguments, format);
    vprintf(format, arguments);
    va_end(arguments);
    printf("\n");
    fflush(stdout);
    fail();
}

static void read_capacity(void) {
    const Setup *setup = &world.setup;
    capacity.of[HOST_SLOTS] = setup->pool_count == 1 ? setup->slots : NO_LIMIT;
    capacity.of[HOST_MEMORY] = setup->memory_bytes;
    for (int user = 0; user < USERS; user++) {
        capacity.of[USER_SLOTS + user] = capacity.of[PLAIN_SLOTS + user] = setup->allowances[user].slots;
        capacity.of[USER_MEMORY + user] = setup->allowances[user].memory_bytes;
        for (int i = 0; i < ACCOUNTS; i++)
            capacity.of[ACCOUNT_JOBS + user * ACCOUNTS + i] = setup->accounts[user][i].running_max;
    }
    for (size_t i = 0; i < POOLS; i++) {
        bool exists = i < setup->pool_count;
        capacity.of[POOL_SLOTS + i] = exists && setup->pool_count > 1 ? setup->pools[i].slots : NO_LIMIT;
        capacity.of[POOL_MEMORY + i] = exists ? setup->pools[i].memory_bytes ?: NO_LIMIT : NO_LIMIT;
    }
    for (int i = 0; i < ARRAYS; i++)
        capacity.of[ARRAY_JOBS + i] = world.arrays[i].running_max ?: NO_LIMIT;
    for (int i = 0; i < STOCKS; i++)
        capacity.of[STOCK_UNITS + i] = setup->stocks[i].count;
}

static int stock_of(const ResourceWant *want) {
    return streq(want->name, world.setup.stocks[0].name) ? 0 : 1;
}

/* What the job takes in that pool, if any, by having slots and by being started. */
static Amounts takes(const Actor *actor, int pool, bool seated, bool started) {
    const JobRequest *request = &actor->request;
    int64_t cpus = seated ? request->terms.cpus : 0, memory_bytes = started ? request->terms.memory_bytes : 0;
    Amounts amounts = {};
    amounts.of[HOST_SLOTS] = amounts.of[USER_SLOTS + actor->user] = cpus;
    const Lodging *loan = actor->job->ties ? &actor->job->ties->lodging : &(Lodging){};
    amounts.of[ACCOUNT_JOBS + actor->user * ACCOUNTS + actor->account] =
        started && !loan->place_from[CAP_ACCOUNT];
    amounts.of[ARRAY_JOBS + actor->array] = started && actor->array > 0 && !loan->place_from[CAP_ARRAY];
    amounts.of[PLAIN_SLOTS + actor->user] =
        started && !request->subject && !loan->uncounted ? request->terms.cpus : 0;
    amounts.of[HOST_MEMORY] = amounts.of[USER_MEMORY + actor->user] = memory_bytes;
    if (pool > 0) {
        amounts.of[POOL_SLOTS + pool - 1] = cpus;
        amounts.of[POOL_MEMORY + pool - 1] = memory_bytes;
    }
    if (is_service(actor))
        memset(amounts.of, 0, HOST_MEMORY * sizeof(amounts.of[0]));
    for (size_t i = 0; started && i < request->resources.count; i++)
        amounts.of[STOCK_UNITS + stock_of(&request->resources.items[i])] = request->resources.items[i].count;
    return amounts;
}

static void count_services(void) {
    of_services = (Amounts){};
    each_actor (actor) {
        if (!is_service(actor) || !job_is_started(actor->job))
            continue;
        Amounts amounts = takes(actor, actor->job->progress.pool, false, true);
        for (int i = 0; i < MEASURES; i++)
            of_services.of[i] += amounts.of[i];
    }
}

static bool is_crowded_out(const Actor *actor, int pool) {
    Amounts amounts = takes(actor, pool, false, true);
    for (int i = HOST_MEMORY; i < MEASURES; i++)
        if (amounts.of[i] > 0 && of_services.of[i] > capacity.of[i] - MIN(amounts.of[i], capacity.of[i]))
            return true;
    return false;
}

static void count_used(void) {
    count_services();
    used = (Amounts){};
    for (size_t i = 0; i < world.cleanup_count; i++) {
        const ResourceWants *wants = &world.cleanups[i].request.resources;
        for (size_t j = 0; j < wants->count; j++)
            used.of[STOCK_UNITS + stock_of(&wants->items[j])] += wants->items[j].count;
    }
    each_actor (actor) {
        const Job *job = actor->job;
        if (!job_is_started(job))
            continue;
        Amounts amounts = takes(actor, job->progress.pool, job->progress.seated, true);
        for (int i = 0; i < MEASURES; i++)
            used.of[i] += amounts.of[i];
    }
}

/* Whether jobs that wait for others would pass the bound by themselves. */
static bool is_standstill(int measure) {
    int64_t held = 0;
    each_actor (actor) {
        if (job_is_started(actor->job) && actor_waits(actor))
            held += takes(actor, 0, false, true).of[measure];
    }
    return held > capacity.of[measure];
}

/* Lowered bounds take nothing away, so a bound is checked when a job gains by it. A job that is larger than a
 * bound may have it alone. */
static void check_bounds(const Actor *actor) {
    const Job *job = actor->job;
    bool seats = job->progress.seated && !actor->was_seated,
         starts = job_is_started(job) && !actor->was_started;
    if (!seats && !starts)
        return;
    Amounts gained = takes(actor, job->progress.pool, seats, starts);
    for (int i = 0; i < MEASURES; i++)
        if (gained.of[i] > 0 && used.of[i] > MAX(capacity.of[i], i < STOCK_UNITS ? gained.of[i] : 0) &&
            !(actor->pipeline > 0 && i >= PLAIN_SLOTS && i < HOST_MEMORY && is_standstill(i)))
            complain(actor, "it exceeds bound %d", i);
}

static void check_indices(void) {
    uint32_t taken[STOCKS] = {};
    for (const Cleanup *cleanup = world.cleanups; cleanup < world.cleanups + world.cleanup_count; cleanup++) {
        const ResourceWants *wants = &cleanup->request.resources;
        for (size_t i = 0, unit = 0; i < wants->count; i++)
            for (size_t end = unit + wants->items[i].count; unit < end; unit++)
                taken[stock_of(&wants->items[i])] |= 1U << cleanup->indices[unit];
    }
    each_actor (actor) {
        const ResourceWants *wants = &actor->request.resources;
        for (size_t i = 0, unit = 0; job_is_started(actor->job) && i < wants->count; i++) {
            int stock = stock_of(&wants->items[i]);
            for (size_t end = unit + wants->items[i].count; unit < end; unit++) {
                uint16_t index = actor->job->holdings->indices[unit];
                require(index == actor->indices[unit], actor);
                require(actor->was_started || index < world.setup.stocks[stock].count, actor);
                require(!(taken[stock] >> index & 1), actor);
                taken[stock] |= 1U << index;
            }
        }
    }
}

static bool may_use_pool(const Actor *actor, int pool) {
    const Job *job = actor->job;
    if (!job_is_started(job) && is_crowded_out(actor, pool))
        return false;
    if (job->progress.pool > 0 || job->terms.pinned)
        return pool == job->progress.pool;
    return job->terms.cpus <= capacity.of[POOL_SLOTS + pool - 1] &&
           job->terms.memory_bytes <= capacity.of[POOL_MEMORY + pool - 1] &&
           (!world.setup.pools[pool - 1].reserve || job->need == PROXIMITY_IN);
}

bool is_stranded(const Actor *actor) {
    if (actor->job->progress.state != JOB_QUEUED)
        return false;
    const ResourceWants *wants = &actor->request.resources;
    for (size_t i = 0; i < wants->count; i++)
        if (wants->items[i].count > world.setup.stocks[stock_of(&wants->items[i])].count)
            return true;
    for (int pool = 1; pool <= (int)world.setup.pool_count; pool++)
        if (may_use_pool(actor, pool))
            return false;
    return true;
}

bool pipeline_fits(JobId pipeline) {
    read_capacity();
    count_services();
    for (int pool = 1; pool <= (int)world.setup.pool_count; pool++) {
        Amounts sum = of_services;
        each_actor (actor) {
            Amounts amounts = actor->pipeline == pipeline ? takes(actor, pool, true, true) : (Amounts){};
            for (int i = 0; i < MEASURES; i++)
                sum.of[i] += amounts.of[i];
        }
        for (int i = USER_SLOTS; i < MEASURES; i++)
            if (sum.of[i] > capacity.of[i] && (i < POOL_SLOTS || i >= PLAIN_SLOTS))
                return false;
    }
    return true;
}

static bool may_start(const Actor *actor) {
    return dependency_is_met(actor) && !actor->detached && !actor->is_early && !actor->job->held &&
           !world.setup.draining && !world.setup.pressed;
}

static bool may_run(const Job *job) {
    return !job->progress.paused &&
           (job->terms.service || world.policy.rows[job->need].treatment == TREAT_RUN);
}

static void check_state(const Actor *actor) {
    const Job *job = actor->job;
    JobState end = world.ends[job->id - 1];
    require(job_is_ended(job) ? end == job->progress.state : !state_is_ended(end), actor);
    require(actor->action == job_action(job), actor);
    require(!job->progress.seated || job->progress.state == JOB_RUNNING, actor);
    if (job_is_started(job)) {
        require(actor->weight == job->weight, actor);
        require(actor->was_started || (may_start(actor) && (may_run(job) || world.has_told_start)), actor);
    }
    if (actor->action != ACTION_RUN)
        return;
    require(!job->progress.paused, actor);
    require(is_service(actor) || job->terms.preempt == PREEMPT_WEIGHT ||
                job->terms.preempt == PREEMPT_NEVER || job->guest == WHY_HOLDS ||
                (may_run(job) && (job->progress.seated || job->backfilled || job_is_guest(job) ||
                                  ((actor->was_guest || job->holdings) && job->yields) ||
                                  (job->holdings && job->terms.preempt == PREEMPT_FREEZE))),
            actor);
    require(job->terms.timeout_usec == 0 ||
                (actor->attempt_usec < job->terms.timeout_usec &&
                 next_alarm <= now + job->terms.timeout_usec - actor->attempt_usec),
            actor);
}

/* A bill is each attempt's time at the price that it started with. */
static void check_bill(const Actor *actor) {
    const JobProgress *progress = &actor->job->progress;
    require(progress->attempt == actor->attempts, actor);
    require(progress_run_usec(progress, now) == actor->run_usec, actor);
    require(progress_frozen_usec(progress, now) == actor->frozen_usec, actor);
    if (!job_is_started(actor->job))
        return;
    require(job_attempt_usec(actor->job, now) == actor->attempt_usec, actor);
    require(progress->pool > 0 && progress->price == actor->price, actor);
}

/* The core's running totals, which prices and shares are worked out from. */
static void check_totals(void) {
    int64_t queued = 0, slots = 0;
    size_t started = 0, waiting = 0, backfilled = 0;
    usec_t run_usec = world.billed_usec;
    each_actor (actor) {
        const Job *job = actor->job;
        const Pool *pool = job_pool(core, job);
        queued += job->progress.state == JOB_QUEUED && !is_service(actor) ? job->terms.cpus : 0;
        slots += job->progress.seated && !pool->terms.reserve ? MIN(job->terms.cpus, world.setup.slots) : 0;
        started += job_is_started(job);
        waiting += job->waiting;
        backfilled += job->backfilled;
        run_usec += progress_run_usec(&job->progress, now);
        require(job->user->slots.used == used.of[USER_SLOTS + actor->user], actor);
        require(job->user->plain_slots.used == used.of[PLAIN_SLOTS + actor->user], actor);
        require(!job->array || job->array->running.used == used.of[ARRAY_JOBS + actor->array], actor);
        require(job->user->memory.used == used.of[USER_MEMORY + actor->user], actor);
        require(job->account->running.used == used.of[ACCOUNT_JOBS + actor->user * ACCOUNTS + actor->account],
                actor);
    }
    for (size_t i = 0; i < core->pool_count; i++) {
        queued -= core->pools[i].queued;
        require(core->pools[i].slots.used == used.of[POOL_SLOTS + i], NULL);
        require(core->pools[i].memory.used == used.of[POOL_MEMORY + i], NULL);
    }
    require(core->unplaced == queued && core->slots_held == slots, NULL);
    require(core->memory.used == used.of[HOST_MEMORY], NULL);
    require(core->started.count == started && core->waiting == waiting, NULL);
    require(core->backfilled == backfilled && backfilled <= core->backfill_allowed, NULL);
    require(core->leases.count == world.cleanup_count, NULL);
    require(run_usec == world.busy_usec, NULL);
}

static bool wants_slots(const Actor *actor) {
    const Job *job = actor->job;
    return !job_is_ended(job) && !job->progress.seated && !(is_service(actor) && job_is_started(job)) &&
           job->progress.stop == STOP_NONE && may_run(job) &&
           !(job_is_guest(job) && job->ties && job->ties->lodging.content) &&
           (job_is_started(job) || (may_start(actor) && !is_stranded(actor) && !is_held_back(actor)));
}

static Amounts needs(const Actor *actor, int pool) {
    Amounts amounts = takes(actor, pool, true, !job_is_started(actor->job)), with_pipeline = amounts;
    each_actor (other) {
        if (!are_piped(actor, other))
            continue;
        if (job_is_started(other->job) || job_is_started(actor->job))
            return amounts;
        Amounts more = takes(other, other->job->progress.pool, false, true);
        for (int i = 0; i < MEASURES; i++)
            with_pipeline.of[i] += more.of[i];
    }
    return with_pipeline;
}

static bool lacks(const Amounts *amounts, int measure) {
    int64_t amount = MIN(amounts->of[measure], capacity.of[measure]);
    return amount > 0 && used.of[measure] > capacity.of[measure] - amount;
}

bool lacks_what_is_held(const Actor *wanting, const Actor *holder) {
    if (wanting->job->progress.state != JOB_QUEUED || !job_is_started(holder->job) || is_service(holder))
        return false;
    int pool = holder->job->progress.pool;
    Amounts wanted = needs(wanting, pool), held = takes(holder, pool, false, true);
    held.of[ACCOUNT_JOBS + holder->user * ACCOUNTS + holder->account] = 1; /* though it be on loan */
    held.of[ARRAY_JOBS + holder->array] = holder->array > 0;
    for (int i = PLAIN_SLOTS; i < MEASURES; i++)
        if (held.of[i] > 0 && lacks(&wanted, i))
            return true;
    return false;
}

static bool fits(const Amounts *amounts) {
    for (int i = 0; i < MEASURES; i++)
        if (lacks(amounts, i))
            return false;
    return true;
}

/* Room may be saved up for a job that does not fit yet, so that small ones cannot starve it. Slots are saved
 * for the job that is next, and anything else only against those that need it too. */
static bool is_saved_for(const Actor *other, const Amounts *wanted) {
    const Job *job = other->job;
    if (job->waiting && job->terms.cpus > 1)
        return true;
    if (job->progress.pool == 0)
        return true;
    Amounts amounts = needs(other, job->progress.pool);
    for (int i = HOST_SLOTS + 1; i < MEASURES; i++)
        if (capacity.of[i] != NO_LIMIT && wanted->of[i] > 0 && amounts.of[i] > 0 && !fits(&amounts))
            return true;
    return false;
}

static void check_idleness(const Actor *actor) {
    for (int pool = 1; pool <= (int)world.setup.pool_count && wants_slots(actor); pool++) {
        Amounts wanted = needs(actor, pool);
        if (!may_use_pool(actor, pool) || !fits(&wanted))
            continue;
        each_actor (other) {
            if (other != actor && wants_slots(other) && is_saved_for(other, &wanted))
                return;
        }
        complain(actor, "it could run in pool %d, and nothing is being saved up", pool);
    }
}

/* With several pools, a pipeline's members are placed one by one. One on loan does not wait for a cap. */
static void check_pipeline_start(const Actor *actor) {
    if (!actor->job->progress.seated || actor->was_started || world.setup.pool_count > 1 ||
        (actor->job->ties && actor->job->ties->lodging.uncounted))
        return;
    const Actor *left = NULL;
    each_actor (other) {
        if (!are_piped(actor, other))
            continue;
        if (other->was_started || other->awaited_start || !may_start(other) || !may_run(other->job) ||
            is_stranded(other) || other->job->ties->lodging.uncounted)
            return;
        left = job_is_started(other->job) ? left : other;
    }
    if (left)
        complain(left, "its pipeline has started without it");
}

void check_all(void) {
    read_capacity();
    count_used();
    each_actor (actor) {
        check_state(actor);
        check_dependency(actor);
        check_bounds(actor);
        check_pipeline_start(actor);
        check_bill(actor);
        check_idleness(actor);
    }
    check_indices();
    check_sharing();
    check_need();
    check_services();
    check_times();
    check_totals();
}
