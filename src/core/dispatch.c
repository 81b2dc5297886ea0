/* Gives out the slots, as the order directs, and then the CPU time that their holders leave unused. */
#include "base/memory.h"
#include "core/internal.h"
#include "core/lineup.h"
#include "core/pipeline.h"
#include "core/ties.h"

/* Need that a round gives to holders takes another, and that can uncover more. */
#define ROUNDS_MAX 8
#define ROUNDS_PAUSE_USEC (100 * USEC_PER_MSEC)

/* Among so few started jobs, a pass for each victim is quicker than a lineup. */
#define LINEUP_LEAST_JOBS 64

typedef struct Round {
    uint32_t calm_rounds; /* of this dispatch, since a need last changed */
    size_t victims_found;
    Lineup lineup;
} Round;

/* A waiting job, and the one whose turn it takes: usually itself. */
typedef struct Turn {
    Job *job;
    const Job *of;
    Round *round;
} Turn;

static bool are_plain_peers(const Job *a, const Job *b) {
    return a->user == b->user && !job_need_window(a) && !job_need_window(b);
}

/* A user's plain job does not start while another of theirs waits to go on, or one slot would interleave
 * them. An order that gives turns does so on purpose. */
static Turn turn_of(const Core *core, Job *next, Round *round) {
    Turn turn = {next, next, round};
    if (job_need_window(next) || job_is_started(next) || next->user->plain_resuming == 0 ||
        core->order->type->shares_slot)
        return turn;
    list_foreach (Job, job, &core->started, started) {
        if (job->waiting && are_plain_peers(job, next) &&
            (turn.job == next || job->terms.priority > turn.job->terms.priority))
            turn.job = job;
    }
    return turn;
}

/* Among a user's plain jobs --priority only chooses the next start, which is the next turn where there are
 * turns. */
static bool displaces(Core *core, Turn turn, const Job *seated, usec_t now) {
    const OrderType *type = core->order->type;
    if (job_relies_on(turn.job, seated) || (turn.job->is_ahead && !job_is_started(turn.job)))
        return false;
    if (are_plain_peers(turn.of, seated) && turn.of->terms.priority > seated->terms.priority &&
        !(type->shares_slot && type->shares_slot(core->order, seated)))
        return false;
    bool would = type->displaces(core->order, turn.of, seated, now);
    /* A job that takes another's turn is of the same user. */
    bool is_kept = would && job_keeps_slots_from(seated, turn.job);
    core->never_refused |= is_kept;
    return would && !is_kept;
}

typedef struct Victims {
    Job **jobs;
    size_t count;
} Victims;

/* Keeps the first so many. */
static void victims_truncate(Victims *victims, size_t count) {
    while (victims->count > count)
        victims->jobs[--victims->count]->is_victim = false;
}

static void victims_clear(Victims *victims) {
    victims_truncate(victims, 0);
    free(victims->jobs);
}

/* Of that limit, or else of the host's slots. */
static int64_t held_by(Core *core, const Job *job, const Limit *limit) {
    return limit ? job_held_of(core, job, limit) : job_host_slots(core, job);
}

/* Sparing the jobs just seated makes every dispatch end, whatever the order says. */
static bool is_candidate(Core *core, Turn turn, const Limit *limit, const Job *job) {
    return job->progress.seated && core->round - job->round > turn.round->calm_rounds &&
           held_by(core, job, limit) > 0;
}

static Job *scan_for_victim(Core *core, Turn turn, const Limit *limit, usec_t now) {
    Job *victim = NULL;
    list_foreach (Job, job, &core->started, started) {
        if (is_candidate(core, turn, limit, job) && (!victim || job_yields_before(core, job, victim, now)) &&
            displaces(core, turn, job, now) && !job->is_victim)
            victim = job;
    }
    return victim;
}

static Job *next_in_lineup(Core *core, Turn turn, const Limit *limit, usec_t now) {
    for (Job *job; (job = lineup_next(&turn.round->lineup));)
        if (is_candidate(core, turn, limit, job) && displaces(core, turn, job, now) && !job->is_victim)
            return job;
    return NULL;
}

/* A job that has started only changes places with its victims, and takes no more memory. Other users' victims
 * count against their own shares: a full share must not keep its user's jobs on the slots. */
static bool share_takes_victims(const Core *core, const Job *waiting, const Victims *victims) {
    Frozen more = {};
    for (size_t i = 0; i < victims->count && !job_is_started(waiting); i++) {
        const Job *victim = victims->jobs[i];
        if (victim->user != waiting->user || victim->progress.stop != STOP_NONE ||
            victim->terms.preempt == PREEMPT_REQUEUE)
            continue;
        more.jobs++;
        more.memory_bytes += frozen_part(victim).memory_bytes;
    }
    return more.jobs == 0 || !frozen_past_share_with(core, waiting->user, more);
}

/* Adds victims until they free what is lacking of that limit, or else of the host's slots. */
static bool choose_victims(Core *core, Turn turn, const Limit *limit, int64_t lacking, Victims *victims,
                           usec_t now) {
    for (size_t i = 0; i < victims->count; i++)
        lacking -= held_by(core, victims->jobs[i], limit);
    if (lacking > 0 && !core->order->type->displaces)
        return false;
    for (bool is_lined_up = false; lacking > 0; turn.round->victims_found++) {
        /* Most rounds want one victim, or find that there is none. */
        if (!is_lined_up && turn.round->victims_found > 0 && core->started.count >= LINEUP_LEAST_JOBS) {
            lineup_rewind(&turn.round->lineup);
            is_lined_up = true;
        }
        Job *victim = (is_lined_up ? next_in_lineup : scan_for_victim)(core, turn, limit, now);
        if (!victim)
            return false;
        victim->is_victim = true;
        GROW(victims->jobs, victims->count);
        victims->jobs[victims->count++] = victim;
        lacking -= held_by(core, victim, limit);
    }
    if (share_takes_victims(core, turn.job, victims))
        return true;
    core->frozen_refused = true;
    turn.job->user->frozen.refused_round = core->round;
    turn.job->user->frozen.refused_sweep = core->sweep;
    return false;
}

static bool has_room_in(Core *core, Turn turn, Pool *pool, Victims *victims, usec_t now) {
    const Job *job = turn.job;
    if (pool_barrier(core, job, pool))
        return false;
    int64_t lacking = limit_lack(&pool->slots, job->terms.cpus);
    if (!victims)
        return lacking <= 0;
    size_t before = victims->count;
    if (choose_victims(core, turn, &pool->slots, lacking, victims, now))
        return true;
    victims_truncate(victims, before);
    return false;
}

/* A free slot anywhere is better than displacing a job. Returns the pool's number, or 0. */
static uint8_t choose_pool(Core *core, Turn turn, Victims *victims, usec_t now) {
    uint8_t numbers[POOLS_MAX];
    size_t count = job_rank_pools(core, turn.job, numbers);
    for (int displacing = 0; displacing < 2; displacing++)
        for (size_t i = 0; i < count; i++)
            if (has_room_in(core, turn, &core->pools[numbers[i] - 1], displacing ? victims : NULL, now))
                return numbers[i];
    return 0;
}

/* For a job that no pool has room for. NULL if it lacks only slots. */
static Limit *first_pool_barrier(Core *core, const Job *job) {
    uint8_t numbers[POOLS_MAX];
    size_t count = job_rank_pools(core, job, numbers);
    Limit *barrier = NULL;
    for (size_t i = 0; i < count && !barrier; i++)
        barrier = pool_barrier(core, job, &core->pools[numbers[i] - 1]);
    return barrier;
}

/* Seats the job, or takes it out of the order to wait for something else. False if it lacks only slots of the
 * host, or of every pool. */
static bool offer(Core *core, Turn turn, usec_t now) {
    Job *job = turn.job;
    core->never_refused = false;
    if (frozen_holds_back(core, job)) {
        job_hold_back(core, job, now);
        return true;
    }
    CLEANUP(victims_clear) Victims victims = {};
    uint32_t refused_sweep = job->user->frozen.refused_sweep;
    Claims needs = job_needs(core, job);
    Limit *barrier = job_barrier(core, job, &needs);
    for (size_t i = 0; i < needs.count && !barrier; i++)
        if (!choose_victims(core, turn, needs.limits[i], limit_lack(needs.limits[i], needs.amounts[i]),
                            &victims, now))
            barrier = needs.limits[i];
    uint8_t pool = barrier ? 0 : job->progress.pool ?: choose_pool(core, turn, &victims, now);
    if (!barrier && pool == 0)
        barrier = first_pool_barrier(core, job);
    if (barrier) {
        job->user->frozen.refused_sweep = refused_sweep; /* it holds up none of its user's from there */
        job_park(core, job, barrier, now);
        return true;
    }
    int64_t lacking =
        core->pool_count > 1 ? 0 : (int64_t)core->slots_held + job_slots(core, job) - core->slots;
    if (pool == 0 || !choose_victims(core, turn, NULL, lacking, &victims, now))
        return false;
    for (size_t i = 0; i < victims.count; i++)
        job_displace(core, victims.jobs[i], job, now);
    core->sweep += victims.count > 0;
    if (job->progress.pool == 0)
        job_admit(core, job, pool);
    job_seat(core, job, now);
    /* In an order that gives turns, each one moves all the others. */
    if (core->order->type->shares_slot) {
        lineup_clear(&turn.round->lineup);
        turn.round->victims_found = 0;
    }
    if (job_may_host(job))
        guests_arrange(core, now);
    return true;
}

static void backfill(Core *core, usec_t now) {
    uint32_t allowed = core->policy.backfill ? MIN(core->backfill_allowed, core->backfill_max) : 0;
    for (Link *link = core->started.last; link && core->backfilled > allowed;) {
        Job *job = CONTAINER_OF(link, Job, started);
        link = link->previous;
        job_end_backfill(core, job, now);
    }
    for (Job *job; core->backfilled < allowed && (job = heap_top(&core->spare));) {
        bool has_room = job_is_started(job) ||
                        (!job->is_ahead && !frozen_past_share_with(core, job->user, frozen_part(job)));
        if (has_room && job_may_borrow(core, job))
            job_backfill(core, job, now);
        else
            heap_remove(&core->spare, job);
    }
}

static void wake(Core *core, usec_t now) {
    frozen_wake(core, now);
    do
        limits_wake(core, now);
    while (services_start_next(core, now));
}

/* True if it has changed who could have a slot. */
static bool dispatch_round(Core *core, uint32_t calm_rounds, usec_t now) {
    Order *order = core->order;
    const OrderType *type = order->type;
    core->round++;
    core->sweep++;
    core->frozen_refused = false;
    accounts_advance_all(core, now);
    need_settle(core, now);
    if (core->limit_ties > 0 && holders_follow(core))
        need_settle(core, now);
    guests_arrange(core, now);
    wake(core, now);
    if (type->begin)
        type->begin(order, now);
    Round round = {calm_rounds, .lineup = {core, now}};
    /* Unless the order says so, nobody passes a job that does not fit yet: narrow jobs would starve a wide
     * one. */
    for (Job *job; (job = type->first(order, now)); wake(core, now))
        if (!offer(core, turn_of(core, job, &round), now) &&
            (!type->pass_over || !type->pass_over(order, job, now)))
            break;
    lineup_clear(&round.lineup);
    bool has_changed_order = guests_arrange(core, now);
    return holders_follow(core) || has_changed_order || core->unsettled.count > 0;
}

usec_t core_dispatch(Core *core, usec_t now) {
    bool unsettled = true;
    for (uint32_t i = 0, calm_rounds = 0; unsettled && i < ROUNDS_MAX; i++) {
        unsettled = dispatch_round(core, calm_rounds, now) || pipelines_end_standstill(core, now) ||
                    guests_dismiss(core, now) || guests_follow_idleness(core, now);
        calm_rounds = core->unsettled.count > 0 ? 0 : calm_rounds + 1;
    }
    if (unsettled) {
        need_settle(core, now);
        guests_dismiss(core, now);
    }
    backfill(core, now);
    services_survey(core);
    usec_t next = core->order->type->end ? core->order->type->end(core->order, now) : USEC_NEVER;
    services_weigh(core);
    guests_weigh(core);
    return unsettled ? MIN(next, now + ROUNDS_PAUSE_USEC) : next;
}
