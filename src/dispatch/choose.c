/* Which host a job goes to. */
#include "base/memory.h"
#include "core/lineup.h"
#include "dispatch/candidates.h"

static bool has_just_failed(const Dispatcher *self, const Job *job, const Failure *last) {
    uint32_t round = self->core->round;
    return last->round + 1 == round && self->anew_round != round && last->need == job->need &&
           last->priority == job->terms.priority && last->is_plain == !job_need_window(job);
}

static bool has_run_out(Dispatcher *self, usec_t until, usec_t now) {
    if (until > now)
        self->retry_at = MIN(self->retry_at, until);
    return until <= now;
}

bool host_is_usable(Dispatcher *self, const Host *host, const FleetJob *job, usec_t now) {
    if (job->planned_speed > 0 && job->planned_speed != host->pool.terms.speed)
        return false;
    const Refusal *refusal = job_refusal(job, host);
    return host_misfit(host, job) == MISFIT_NONE && (!refusal || has_run_out(self, refusal->until, now));
}

int64_t host_memory_lack(const Host *host, const FleetJob *job) {
    return MAX(limit_lack(&host->pool.memory, job->job->terms.memory_bytes), 0);
}

/* The rest are only for a host that the job may use. */
int64_t host_resource_lack(const Host *host, const ResourceWant *want) {
    const Stock *stock = host_stock(host, want->name);
    return MAX(stock->used + want->count - stock->declared.count, 0);
}

static int64_t resources_lack(const Host *host, const FleetJob *job) {
    int64_t lack = 0;
    for (size_t i = 0; i < job->want_count; i++)
        lack += host_resource_lack(host, &job->wants[i]);
    return lack;
}

/* Displacing a job frees neither of these. */
bool host_lacks_holdings(const Host *host, const FleetJob *job) {
    return host_memory_lack(host, job) > 0 || resources_lack(host, job) > 0;
}

static const FleetJob *kept_for(const Dispatcher *self, const Host *host) {
    return host->kept_round == self->core->round ? host->kept_for : NULL;
}

static bool takes_kept_holdings(const Dispatcher *self, const Host *host, const FleetJob *job) {
    const FleetJob *ahead = kept_for(self, host);
    if (!ahead)
        return false;
    for (size_t i = 0; i < ahead->want_count; i++)
        for (size_t k = 0; k < job->want_count; k++)
            if (streq(ahead->wants[i].name, job->wants[k].name))
                return true;
    int64_t memory_bytes = job->job->terms.memory_bytes, kept_bytes = ahead->job->terms.memory_bytes;
    const Limit *memory = &host->pool.memory;
    return memory_bytes > 0 && kept_bytes > 0 && memory_bytes > memory->capacity - memory->used - kept_bytes;
}

/* Slots are kept only for a job that lacks nothing else. */
static int64_t open_slots(const Dispatcher *self, const Host *host) {
    const FleetJob *ahead = kept_for(self, host);
    int64_t free_slots = host_free_slots(host);
    return ahead && !host_lacks_holdings(host, ahead) ? MIN(free_slots, 0) : free_slots;
}

static bool lacks_only_slots(Dispatcher *self, const Host *host, const FleetJob *job, usec_t now) {
    return host_is_usable(self, host, job, now) && !host_lacks_holdings(host, job) &&
           !takes_kept_holdings(self, host, job);
}

bool host_lets_wait(Dispatcher *self, const Host *host, const FleetJob *job, usec_t now) {
    return !kept_for(self, host) && lacks_only_slots(self, host, job, now);
}

static bool score_alike(const Pool *a, const Pool *b) {
    return a->terms.speed == b->terms.speed && a->terms.memory_bytes == b->terms.memory_bytes &&
           a->terms.bandwidth == b->terms.bandwidth && a->terms.price == b->terms.price &&
           (a->terms.price == 0 || (a->terms.slots == b->terms.slots && a->slots.used == b->slots.used));
}

Host *choose_roomy_host(Dispatcher *self, const FleetJob *job, usec_t now) {
    self->scale.policy.placement = self->core->policy.placement;
    self->scale.unplaced = self->core->pools[0].queued;
    self->scale_pools[0] = self->scale_pools[1];
    Host *best = NULL;
    double best_score = 0;
    Candidates candidates = CANDIDATES(self, job, roomy, roomy);
    for (Host *host; (host = candidates_next(&candidates));) {
        if (open_slots(self, host) < job->job->terms.cpus || !lacks_only_slots(self, host, job, now))
            continue;
        const Pool *pool = &host->pool;
        double score =
            best && score_alike(pool, &best->pool) ? best_score : pool_score(&self->scale, pool, job->job);
        /* Of equals, the emptier. */
        if (!best || (COMPARE(score, best_score)
                          ?: COMPARE(pool->slots.used * best->pool.terms.slots,
                                     best->pool.slots.used * pool->terms.slots)) < 0) {
            best = host;
            best_score = score;
        }
    }
    return best;
}

static bool could_give_way(const FleetJob *job) {
    return job->confirmed && job->counted && job->job->progress.seated && !job->is_victim &&
           job->job->progress.stop == STOP_NONE;
}

/* Among a user's plain jobs, --priority only chooses the next start. */
bool job_displaces(Core *core, const Job *waiting, const Job *seated, usec_t now) {
    const OrderType *type = core->order->type;
    if (waiting->user == seated->user && !job_need_window(waiting) && !job_need_window(seated) &&
        waiting->terms.priority > seated->terms.priority &&
        !(type->shares_slot && type->shares_slot(core->order, seated)))
        return false;
    return !job_keeps_slots_from(seated, waiting) && type->displaces(core->order, waiting, seated, now);
}

/* Of those that the waiting job displaces, or with NULL of all. */
static FleetJob *find_weakest(Core *core, const Host *host, const Job *waiting, usec_t now) {
    FleetJob *weakest = NULL;
    list_foreach (FleetJob, job, &host->jobs, of_host) {
        if (could_give_way(job) && (!weakest || job_yields_before(core, job->job, weakest->job, now)) &&
            (!waiting || job_displaces(core, waiting, job->job, now)))
            weakest = job;
    }
    return weakest;
}

/* Spares a look at the jobs of most hosts. */
static const FleetJob *weakest_of(Core *core, Host *host, usec_t now) {
    if (host->is_stale || (host->weakest && !could_give_way(host->weakest)))
        host->weakest = find_weakest(core, host, NULL, now);
    host->is_stale = false;
    return host->weakest;
}

/* Marks victims until the job has its slots. Returns the strongest of them, or NULL if there are too few. */
static const FleetJob *mark_victims(Dispatcher *self, const Host *host, FleetJob *job, usec_t now) {
    FleetJob *victim = NULL;
    for (int64_t lack = job->job->terms.cpus - open_slots(self, host); lack > 0;
         lack -= victim->job->terms.cpus) {
        if (!(victim = find_weakest(self->core, host, job->job, now)))
            return NULL;
        victim->is_victim = true;
    }
    return victim;
}

static void unmark_victims(const Host *host) {
    list_foreach (FleetJob, job, &host->jobs, of_host) {
        job->is_victim = false;
    }
}

Host *displace_on_host(Dispatcher *self, FleetJob *job, const Failure *last, usec_t now) {
    Core *core = self->core;
    const OrderType *type = core->order->type;
    if (!type->displaces)
        return NULL;
    Host *best = NULL;
    const FleetJob *best_victim = NULL;
    Candidates candidates = has_just_failed(self, job->job, last) ? CANDIDATES(self, job, changed, changed)
                                                                  : CANDIDATES(self, job, hosts, of_all);
    for (Host *host; (host = candidates_next(&candidates));) {
        const FleetJob *weakest = weakest_of(core, host, now);
        if (!weakest || (best && !job_yields_before(core, weakest->job, best_victim->job, now)) ||
            !type->displaces(core->order, job->job, weakest->job, now) ||
            !lacks_only_slots(self, host, job, now) ||
            (job->job->need >= host->refused_need && !has_run_out(self, host->calm_until, now)))
            continue;
        const FleetJob *victim = mark_victims(self, host, job, now);
        unmark_victims(host);
        if (victim && (!best || job_yields_before(core, victim->job, best_victim->job, now))) {
            best = host;
            best_victim = victim;
        }
    }
    if (!best)
        return NULL;
    /* Comparing jobs renews their ranks, so the answer can have changed. */
    const FleetJob *strongest = mark_victims(self, best, job, now);
    list_foreach (FleetJob, victim, &best->jobs, of_host) {
        if (!strongest || !victim->is_victim)
            continue;
        victim->displaced_by = job->job->id;
        host_count_slots(self, victim, false);
        job_stand_aside(core, victim->job, now);
        victim->job->yields = victim->job->terms.preempt == PREEMPT_REQUEUE;
    }
    unmark_victims(best);
    if (!strongest)
        return NULL;
    job->displaces = strongest->job->id;
    core->sweep++;
    return best;
}

Host *displace_local_jobs(Dispatcher *self, const FleetJob *job, usec_t now) {
    if (job->job->need != PROXIMITY_IN || !self->core->order->type->displaces)
        return NULL;
    Candidates candidates = CANDIDATES(self, job, hosts, of_all);
    for (Host *host; (host = candidates_next(&candidates));)
        if (host->distant_slots > 0 && open_slots(self, host) + host->distant_slots >= job->job->terms.cpus &&
            lacks_only_slots(self, host, job, now) && has_run_out(self, host->calm_until, now))
            return host;
    return NULL;
}

static bool is_closer(const Host *a, const Host *b, const FleetJob *job) {
    return (COMPARE(resources_lack(a, job), resources_lack(b, job))
                ?: COMPARE(host_memory_lack(a, job), host_memory_lack(b, job))
                ?: COMPARE(host_free_slots(b), host_free_slots(a))) < 0;
}

bool keep_room(Dispatcher *self, FleetJob *job, Failure *last, usec_t now) {
    bool resumes =
        has_just_failed(self, job->job, last) && (!last->closest || !kept_for(self, last->closest));
    Host *closest = resumes ? last->closest : NULL;
    bool suits_all = resumes ? last->suits_all : !job->pin;
    Candidates candidates =
        resumes ? CANDIDATES(self, job, changed, changed) : CANDIDATES(self, job, hosts, of_all);
    for (Host *host; (host = candidates_next(&candidates));) {
        if (!host_is_open(host))
            continue;
        bool is_usable = host_is_usable(self, host, job, now);
        suits_all = suits_all && is_usable && !host_lacks_holdings(host, job) &&
                    !takes_kept_holdings(self, host, job);
        if (is_usable && !kept_for(self, host) && (!closest || is_closer(host, closest, job)))
            closest = host;
    }
    if (closest) {
        closest->kept_round = self->core->round;
        closest->kept_for = job;
    }
    bool wants_holdings = job->want_count > 0 || job->job->terms.memory_bytes > 0;
    if (wants_holdings && !job->lends_on && (!closest || host_lacks_holdings(closest, job)))
        holders_seek(self, job, resumes && !last->was_lender, now);
    *last = (Failure){.round = self->core->round,
                      .need = job->job->need,
                      .priority = job->job->terms.priority,
                      .is_plain = !job_need_window(job->job),
                      .suits_all = suits_all,
                      .closest = closest,
                      .was_lender = job->lends_on != NULL};
    for (Link *link = self->roomy.first; link && suits_all; link = link->next)
        if (open_slots(self, list_item(link, Host, roomy)) > 0)
            return false;
    return suits_all;
}
