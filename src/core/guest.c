#include "core/guest.h"

#include "base/memory.h"
#include "core/internal.h"
#include "core/pipeline.h"
#include "core/ties.h"

/* The jobs that cannot start which a caller looks past, for one that can. */
#define REFUSALS_MAX 16

typedef struct Arrangement {
    Core *core;
    usec_t now;
    Link *spread; /* the last of Core.lodgings that has brought in its guests; NULL before the first */
    Link *first;  /* that this arrangement has taken in; those before it have lost their part */
    bool has_changed_order;
} Arrangement;

static Lodging *lodging_of(const Job *job) {
    return &job->ties->lodging;
}

static bool is_lodged(const Core *core, const Job *job) {
    return job->ties && lodging_of(job)->host && lodging_of(job)->arrangement == core->arrangement;
}

static void set_lender(Job *job, Job *lender) {
    Lodging *lodging = lodging_of(job);
    if (lodging->lender == lender)
        return;
    if (lodging->lender)
        list_remove(&lodging_of(lodging->lender)->borrowers, &lodging->of_lender);
    lodging->lender = lender;
    if (lender)
        list_append(&lodging_of(lender)->borrowers, &lodging->of_lender);
}

static Lodging *lodge(Arrangement *self, Job *job, Job *host, uint32_t slots) {
    Core *core = self->core;
    Lodging *lodging = &ties_obtain(job)->lodging;
    lodging->host = host;
    lodging->sponsor = NULL;
    lodging->arrangement = core->arrangement;
    lodging->slots = slots;
    lodging->lends = false;
    list_remove(&core->lodgings, &lodging->of_core);
    list_append(&core->lodgings, &lodging->of_core);
    self->first = self->first ?: &lodging->of_core;
    return lodging;
}

static void lodge_host(Arrangement *self, Job *job) {
    lodge(self, job, job, job->terms.service ? 0 : job_slots(self->core, job));
    set_lender(job, NULL);
}

static void set_guest(Arrangement *self, Job *job, Why why, JobId other, bool content) {
    Lodging *lodging = lodging_of(job);
    if (job->guest == why && job->progress.other == other && lodging->content == content &&
        job->progress.state == JOB_RUNNING)
        return;
    self->has_changed_order |= content == job->waiting || !job_is_started(job);
    lodging->content = content;
    job_set_guest(self->core, job, why, other, self->now);
}

/* The job runs for the sake of `by`, which is lodged. `other` is whom its reason names. */
static void take_in(Arrangement *self, Job *job, Job *by, Why why, const Job *other) {
    Lodging *bringer = lodging_of(by);
    uint32_t wanted = job_slots(self->core, job);
    uint32_t slots = why == WHY_ON_LOAN ? MIN(wanted, bringer->slots) : 1;
    lodge(self, job, bringer->host, slots);
    set_lender(job, why == WHY_ON_LOAN ? by : NULL);
    const Job *host = bringer->host;
    bool is_level = job->user == host->user && job->class <= host->class && host->guest != WHY_SLOTS_IDLE;
    bool content = is_level && (why == WHY_HOLDS || (why == WHY_ON_LOAN && slots == wanted));
    set_guest(self, job, why, other->user == job->user ? other->id : 0, content);
}

static bool is_free(const Core *core, const Job *job) {
    return !job->progress.seated && !job->terms.service && !is_lodged(core, job);
}

/* Whatever its context. */
static bool may_thaw(const Core *core, const Job *holder) {
    return job_is_started(holder) && is_free(core, holder) && !holder->progress.paused &&
           holder->progress.stop == STOP_NONE;
}

static Job *find_frozen_holder(Core *core, const Limit *limit) {
    list_foreach (Job, job, &core->started, started) {
        bool is_cap = limit == job_cap(job, CAP_ACCOUNT) || limit == job_cap(job, CAP_ARRAY);
        if (may_thaw(core, job) && (is_cap || job_held_of(core, job, limit) > 0))
            return job;
    }
    return NULL;
}

/* A loan may have come through jobs of other accounts or arrays. */
static Job *find_place_lender(Job *lender, const Job *job, Cap cap) {
    const Limit *limit = job_cap(job, cap);
    if (!limit || limit->capacity == NO_LIMIT)
        return NULL;
    while (lender && (job_cap(lender, cap) != limit || lodging_of(lender)->place_to[cap]))
        lender = lodging_of(lender)->lender;
    return lender;
}

/* The host's, or else the best whose memory suffices. Returns the limit that bars it, if none does. */
static Limit *choose_pool(Core *core, const Job *job, const Job *host, uint8_t *ret) {
    uint8_t numbers[POOLS_MAX];
    Limit *barrier = NULL;
    *ret = 0;
    for (size_t i = job_rank_pools(core, job, numbers); i > 0 && (*ret == 0 || *ret != host->progress.pool);
         i--) {
        Limit *memory = &core->pools[numbers[i - 1] - 1].memory;
        if (limit_lack(memory, job->terms.memory_bytes) <= 0)
            *ret = numbers[i - 1];
        else
            barrier = memory;
    }
    return *ret > 0 ? NULL : barrier;
}

/* Gives a queued job what it holds from its start, or returns the limit that bars it. It passes the jobs that
 * wait there, since they may be waiting for its host to end. */
static Limit *prepare_start(Core *core, Job *job, Job *by, Job *lender, usec_t now) {
    Job *place_from[CAP_COUNT];
    for (Cap cap = 0; cap < CAP_COUNT; cap++)
        place_from[cap] = find_place_lender(lender, job, cap);
    Claims needs = job_needs(core, job);
    for (size_t i = 0; i < needs.count; i++) {
        Limit *limit = needs.limits[i];
        if (limit->seats || (lender && limit == &job->user->plain_slots) ||
            (place_from[CAP_ACCOUNT] && limit == job_cap(job, CAP_ACCOUNT)) ||
            (place_from[CAP_ARRAY] && limit == job_cap(job, CAP_ARRAY)))
            continue;
        /* Callers may hold every place, so a pipeline on loan does not wait until it has enough. */
        bool counts = limit_counts_jobs(limit);
        if (limit_lack(limit, counts ? job_held_of(core, job, limit) : needs.amounts[i]) > 0 &&
            !(counts && job_is_piped(job) && pipeline_may_pass(core, job, limit)))
            return limit;
    }
    uint8_t pool = job->progress.pool;
    Limit *barrier = pool > 0 ? NULL : choose_pool(core, job, lodging_of(by)->host, &pool);
    if (barrier)
        return barrier;
    job_stand_aside(core, job, now);
    if (job->progress.pool == 0)
        job_admit(core, job, pool);
    Lodging *lodging = &ties_obtain(job)->lodging;
    lodging->uncounted = lender != NULL;
    for (Cap cap = 0; cap < CAP_COUNT; cap++) {
        lodging->place_from[cap] = place_from[cap];
        if (place_from[cap])
            lodging_of(place_from[cap])->place_to[cap] = job;
    }
    return NULL;
}

/* Takes in the job or, if it cannot start, a frozen one that holds what it lacks. Returns which, or NULL. */
static Job *bring_in(Arrangement *self, Job *job, Job *by, Why why) {
    Core *core = self->core;
    if (!is_free(core, job) || !job_could_run(core, job))
        return NULL;
    Limit *barrier =
        job_is_started(job) ? NULL : prepare_start(core, job, by, why == WHY_ON_LOAN ? by : NULL, self->now);
    if (!barrier) {
        take_in(self, job, by, why, why == WHY_ON_LOAN ? by : lodging_of(by)->host);
        return job;
    }
    /* One that is waiting for something itself may never end without the next. */
    Job *first = find_frozen_holder(core, barrier);
    for (Job *holder = first; holder;) {
        take_in(self, holder, by, WHY_HOLDS, job);
        holder = job_may_host(holder) ? find_frozen_holder(core, barrier) : NULL;
    }
    return first;
}

/* A whole pipeline comes in before the next, so that only one goes past a bound to end a standstill. */
/* NOLINTNEXTLINE(misc-no-recursion): no deeper than the pipeline is long */
static void bring_in_pipeline(Arrangement *self, Job *job) {
    list_foreach (Tie, tie, job_awaited_ties(job), of_waiter) {
        if (tie->kind != TIE_PIPE && tie->kind != TIE_LOCK)
            break;
        bool is_new = tie->kind == TIE_PIPE && !job_is_started(tie->job);
        if (tie->kind == TIE_PIPE && bring_in(self, tie->job, job, WHY_IN_PIPELINE) == tie->job && is_new)
            bring_in_pipeline(self, tie->job);
    }
}

static bool lend_to(Arrangement *self, Job *lender, Job *job) {
    const Job *borrower = bring_in(self, job, lender, WHY_ON_LOAN);
    if (!borrower)
        return false;
    lodging_of(lender)->slots -= lodging_of(borrower)->slots;
    lodging_of(lender)->lends = true;
    return true;
}

/* To the jobs that the caller waits for. That is usually the lender itself. */
static void lend_to_ready(Arrangement *self, Job *lender, Ties *caller) {
    Job *refused[REFUSALS_MAX];
    size_t count = 0;
    for (Ties *next;
         lodging_of(lender)->slots > 0 && count < REFUSALS_MAX && (next = heap_top(&caller->ready));) {
        if (lend_to(self, lender, next->job))
            continue;
        heap_remove(TAKE(next->ready_in), next);
        refused[count++] = next->job;
    }
    while (count > 0)
        ready_follow(self->core, refused[--count]);
}

static void bring_in_guests(Arrangement *self, Job *job) {
    Ties *ties = job->ties;
    bring_in_pipeline(self, job);
    list_foreach (Tie, tie, &ties->awaited, of_waiter) {
        if (tie->kind != TIE_PIPE && tie->kind != TIE_LOCK)
            break;
        if (tie->kind == TIE_LOCK && may_thaw(self->core, tie->job))
            take_in(self, tie->job, job, WHY_HOLDS, job);
    }
    if (ties->calls == 0 && !job->idle)
        return;
    list_foreach (Ties, borrower, &ties->lodging.borrowers, lodging.of_lender) {
        bool is_called = borrower->flows[FLOW_CALLED].level > 0;
        if (ties->lodging.slots == 0 || !is_called || !lend_to(self, job, borrower->job))
            set_lender(borrower->job, NULL);
    }
    lend_to_ready(self, job, ties);
}

static void spread(Arrangement *self) {
    for (Link *link; (link = self->spread ? self->spread->next : self->first);) {
        self->spread = link;
        bring_in_guests(self, CONTAINER_OF(link, Ties, lodging.of_core)->job);
    }
}

/* A job of the waiter's user that is needed no more than it is, or one that already runs for their sake. */
static Job *find_host_for(const Core *core, const Job *waiter) {
    list_foreach (Job, job, &core->started, started) {
        if (job->progress.seated ? job->user == waiter->user && job->class <= waiter->class
                                 : is_lodged(core, job) && lodging_of(job)->sponsor == waiter->user)
            return job;
    }
    return NULL;
}

/* Need does not pass between users, so such a holder runs on the waiter's share. One for each limit is
 * enough, and takes less of that. */
static void thaw_for_other_users(Arrangement *self) {
    Core *core = self->core;
    list_foreach (Job, holder, &core->started, started) {
        Limit *limit = NULL;
        const Job *waiter = may_thaw(core, holder) ? holder_foreign_waiter(core, holder, &limit) : NULL;
        if (!waiter || limit->arrangement == core->arrangement)
            continue;
        limit->arrangement = core->arrangement;
        Job *host = find_host_for(core, waiter);
        if (host && !is_lodged(core, host))
            lodge_host(self, host);
        if (host) {
            take_in(self, holder, host, WHY_HOLDS, waiter);
            continue;
        }
        Lodging *lodging = lodge(self, holder, holder, 1);
        set_lender(holder, NULL);
        lodging->sponsor = waiter->user;
        lodging->weight = (uint16_t)core->policy.rows[MAX(waiter->need, PROXIMITY_NEAR)].weight;
        set_guest(self, holder, WHY_HOLDS, 0, false);
    }
}

/* A job that runs as a last resort may not get anywhere without its own guests. */
static void lodge_last_resorts(Arrangement *self) {
    list_foreach (Job, job, &self->core->started, started) {
        if (job->guest != WHY_SLOTS_IDLE || !job_may_host(job) || is_lodged(self->core, job))
            continue;
        lodge_host(self, job);
        lodging_of(job)->weight = WEIGHT_IDLE;
        spread(self);
    }
}

static bool has_called_job_at_work(const Core *core, const User *user) {
    list_foreach (Job, job, &core->started, started) {
        if (job->user == user && job->ties && job->ties->flows[FLOW_CALLED].level > 0 && !job_may_host(job) &&
            !job->idle && (job->progress.seated || is_lodged(core, job)))
            return true;
    }
    return false;
}

/* A job that several wait for is among the ready ones of only one, which may have nothing to lend. So when
 * none of a user's callers is getting anywhere, they lend to each other's. So does an idle job, which may
 * have been lent the slot. */
static void lend_across(Arrangement *self) {
    Core *core = self->core;
    list_foreach (Ties, caller, &core->callers, of_callers) {
        if (caller->ready.count == 0)
            continue;
        for (Link *link = self->first; link; link = link->next) {
            Ties *lender = CONTAINER_OF(link, Ties, lodging.of_core);
            if (lender == caller || lender->job->user != caller->job->user || lender->lodging.slots == 0 ||
                (lender->calls == 0 && !lender->job->idle))
                continue;
            if (has_called_job_at_work(core, caller->job->user))
                break;
            lend_to_ready(self, lender->job, caller);
            spread(self);
        }
    }
}

/* The tie of a `nigh run` is a job's first, and so stays the source. */
static Job *caller_to_thaw(const Core *core, const Job *job) {
    const Tie *tie = job->ties ? job->ties->flows[FLOW_CALLED].source : NULL;
    Job *caller = tie && tie->kind == TIE_CALL ? tie->waiter : NULL;
    return caller && caller->user == job->user && may_thaw(core, caller) && job_could_run(core, caller)
               ? caller
               : NULL;
}

/* A job's caller may be what reads its output. That runs as if it had lent the slot. True if there was one.
 */
static bool thaw_callers(Arrangement *self) {
    Core *core = self->core;
    bool has_thawed = false;
    list_foreach (Job, job, &core->started, started) {
        Job *caller = is_free(core, job) ? NULL : caller_to_thaw(core, job);
        if (!caller)
            continue;
        if (!is_lodged(core, job))
            lodge_host(self, job);
        lodge(self, caller, lodging_of(job)->host, 0)->lends = true;
        set_lender(caller, NULL);
        set_guest(self, caller, WHY_HOLDS, job->id, false);
        has_thawed = true;
    }
    return has_thawed;
}

bool job_may_host(const Job *job) {
    const Tie *first = job->ties ? list_first(&job->ties->awaited, Tie, of_waiter) : NULL;
    return first && (job->ties->calls > 0 || first->kind == TIE_LOCK || first->kind == TIE_PIPE);
}

bool guests_arrange(Core *core, usec_t now) {
    bool may_hold = core->wait_queues.count > 0 && core->frozen.jobs > 0;
    if (core->callers.count == 0 && core->lodging_ties == 0 && core->lodgings.count == 0 && !may_hold)
        return false;
    Arrangement self = {core, now};
    core->arrangement++;
    list_foreach (Job, job, &core->started, started) {
        bool serves = job->terms.service && job->progress.state == JOB_RUNNING;
        if ((job->progress.seated || serves) && job_may_host(job))
            lodge_host(&self, job);
    }
    spread(&self);
    if (may_hold)
        thaw_for_other_users(&self);
    spread(&self);
    lend_across(&self);
    while (core->callers.count > 0 && thaw_callers(&self))
        spread(&self);
    if (core->has_last_resort)
        lodge_last_resorts(&self);
    list_foreach (Ties, ties, &core->lodgings, lodging.of_core) {
        if (is_lodged(core, ties->job))
            break;
        set_lender(ties->job, NULL);
        if (ties->lodging.content && job_is_guest(ties->job) && job_could_run(core, ties->job))
            set_guest(&self, ties->job, ties->job->guest, ties->job->progress.other, false);
    }
    return self.has_changed_order;
}

static void unlodge(Core *core, Job *job) {
    Lodging *lodging = lodging_of(job);
    list_remove(&core->lodgings, &lodging->of_core);
    list_foreach (Ties, borrower, &lodging->borrowers, lodging.of_lender) {
        set_lender(borrower->job, NULL);
    }
    set_lender(job, NULL);
    lodging->host = NULL;
    lodging->content = false;
}

bool guests_dismiss(Core *core, usec_t now) {
    int64_t frozen = core->frozen.jobs;
    list_foreach (Ties, ties, &core->lodgings, lodging.of_core) {
        Job *job = ties->job;
        if (is_lodged(core, job))
            break;
        unlodge(core, job);
        if (job_is_guest(job) && job->guest != WHY_SLOTS_IDLE)
            job_set_guest(core, job, WHY_NO_SLOT, 0, now);
        job_update_weight(core, job);
    }
    return core->frozen.jobs < frozen;
}

/* A job that has lent its slots runs on as any that has lost them. */
void guests_weigh(Core *core) {
    list_foreach (Ties, ties, &core->lodgings, lodging.of_core) {
        if (ties->lodging.host == ties->job)
            ties->lodging.sharers = 0;
        lodging_of(ties->lodging.host)->sharers += !ties->lodging.lends;
    }
    list_foreach (Ties, ties, &core->lodgings, lodging.of_core) {
        const Job *host = ties->lodging.host;
        int64_t whole = host->terms.service     ? service_weight(core, host)
                        : host->progress.seated ? job_own_weight(core, host)
                                                : lodging_of(host)->weight;
        int64_t part = ties->lodging.lends ? MIN(whole, core->policy.yield_weight)
                                           : whole / MAX(lodging_of(host)->sharers, 1);
        job_set_weight(core, ties->job, ties->job == host ? MAX(part, MIN(whole, WEIGHT_MIN)) : part);
    }
}

/* The borrower of its place keeps that. */
static void pass_place_on(Job *job, Cap cap) {
    Job *from = TAKE(lodging_of(job)->place_from[cap]), *to = TAKE(lodging_of(job)->place_to[cap]);
    if (from)
        lodging_of(from)->place_to[cap] = to;
    if (to)
        lodging_of(to)->place_from[cap] = from;
    if (to && !from)
        job_cap(to, cap)->used++;
}

void guest_leave(Core *core, Job *job) {
    job->guest = WHY_NO_SLOT;
    core_set_idle(core, job, false);
    if (!job->ties)
        return;
    unlodge(core, job);
    for (Cap cap = 0; cap < CAP_COUNT; cap++)
        pass_place_on(job, cap);
    lodging_of(job)->uncounted = false;
}

bool job_relies_on(const Job *guest, const Job *host) {
    return (guest->guest == WHY_ON_LOAN || guest->guest == WHY_HOLDS) && guest->user == host->user &&
           lodging_of(guest)->host == host;
}
