/* A job that waits for memory or resources lends its need to those that hold them, as in core/holders.c, but
 * on one host only. It keeps to that host while that can help, or it would thaw a job on each in turn. */
#include "base/memory.h"
#include "core/ties.h"
#include "dispatch/candidates.h"

/* What a job lacks on a host. */
typedef struct Lack {
    const FleetJob *job;
    int64_t memory_bytes;
    int64_t counts[COUNT_OF((ResourceWants){}.items)]; /* for each of its wants */
} Lack;

static Lack lack_on(const Host *host, const FleetJob *job) {
    Lack lack = {job, host_memory_lack(host, job)};
    for (size_t i = 0; i < job->want_count; i++)
        lack.counts[i] = host_resource_lack(host, &job->wants[i]);
    return lack;
}

static bool is_met(const Lack *lack) {
    for (size_t i = 0; i < lack->job->want_count; i++)
        if (lack->counts[i] > 0)
            return false;
    return lack->memory_bytes <= 0;
}

/* Takes off what the holder's end will free. False if that is of no use. */
static bool lessen(Lack *lack, const FleetJob *holder) {
    bool helps = lack->memory_bytes > 0 && holder->job->terms.memory_bytes > 0;
    lack->memory_bytes -= holder->job->terms.memory_bytes;
    for (size_t i = 0; i < lack->job->want_count; i++) {
        for (size_t k = 0; k < holder->want_count; k++) {
            if (!streq(lack->job->wants[i].name, holder->wants[k].name))
                continue;
            helps |= lack->counts[i] > 0;
            lack->counts[i] -= holder->wants[k].count;
        }
    }
    return helps;
}

/* One that is to be requeued frees what it holds when it gives way. */
static bool gains_need(const Job *waiter, const Job *holder) {
    if (holder->progress.stop != STOP_NONE || holder->terms.preempt == PREEMPT_REQUEUE ||
        !need_would_raise(waiter, holder))
        return false;
    return waiter->user == holder->user || holder->progress.proximity > PROXIMITY_NEAR;
}

typedef enum Prospect {
    PROSPECT_NONE, /* lending is of no use there */
    PROSPECT_FROZEN,
    PROSPECT_RUNNING,
} Prospect;

/* Sets `is_lent_to` for each of the host's jobs. Of other users' jobs, only as many as it takes get any need.
 * Neither a paused job nor the host's own can be hurried, so the rest must hold enough. */
static Prospect mark_holders(const Host *host, const FleetJob *job) {
    const Lack lack = lack_on(host, job);
    Lack after_all = lack, after_marked = lack;
    Prospect prospect = PROSPECT_NONE;
    list_foreach (FleetJob, holder, &host->jobs, of_host) {
        holder->is_lent_to = false;
        Lack whole = lack;
        if (holder->job->progress.paused || !lessen(&whole, holder))
            continue;
        lessen(&after_all, holder);
        if (!gains_need(job->job, holder->job))
            continue;
        holder->is_lent_to = lessen(&after_marked, holder) || holder->job->user == job->job->user;
        if (holder->is_lent_to)
            prospect = MAX(prospect, holder->has_slots ? PROSPECT_RUNNING : PROSPECT_FROZEN);
    }
    return is_met(&after_all) ? prospect : PROSPECT_NONE;
}

/* The ties that the core makes for its caps have a limit. */
static bool is_loan(const Tie *tie) {
    return tie->kind == TIE_LIMIT && !tie->limit;
}

void holders_leave(Dispatcher *self, FleetJob *job) {
    if (!TAKE(job->lends_on))
        return;
    list_remove(&self->lenders, &job->lender);
    list_foreach (Tie, tie, job_awaited_ties(job->job), of_waiter) {
        if (is_loan(tie))
            core_untie(self->core, tie);
    }
}

void holders_forget_host(Dispatcher *self, const Host *host) {
    list_foreach (FleetJob, job, &self->lenders, lender) {
        if (job->lends_on == host)
            holders_leave(self, job);
    }
}

void holders_seek(Dispatcher *self, FleetJob *job, bool only_changed, usec_t now) {
    Host *best = NULL;
    Prospect best_prospect = PROSPECT_NONE;
    Candidates candidates =
        only_changed ? CANDIDATES(self, job, changed, changed) : CANDIDATES(self, job, hosts, of_all);
    for (Host *host; best_prospect < PROSPECT_RUNNING && (host = candidates_next(&candidates));) {
        if (!host_is_usable(self, host, job, now))
            continue;
        if (!host_lacks_holdings(host, job))
            return;
        Prospect prospect = mark_holders(host, job);
        if (prospect > best_prospect) {
            best = host;
            best_prospect = prospect;
        }
    }
    job->lends_on = best;
    if (best)
        list_append(&self->lenders, &job->lender);
}

static void tie_marked(Core *core, const FleetJob *job) {
    list_foreach (Tie, tie, job_awaited_ties(job->job), of_waiter) {
        if (!is_loan(tie))
            continue;
        FleetJob *holder = tie->job->fleet;
        if (!holder->is_lent_to)
            core_untie(core, tie);
        holder->is_lent_to = false;
    }
    list_foreach (FleetJob, holder, &job->lends_on->jobs, of_host) {
        if (holder->is_lent_to)
            core_tie(core, TIE_LIMIT, job->job, holder->job);
    }
}

static void note_held_cap(void *item, void *is_wanted) {
    const Limit *limit = ((const WaitQueue *)item)->limit;
    *(bool *)is_wanted |= !limit->seats && limit->why != WHY_USER_SLOTS;
}

/* The core looks at every started job for this, so it is asked only if a holder could be without slots. */
static bool follow_caps(Core *core) {
    bool is_wanted = core->limit_ties > 0;
    if (!is_wanted && core->frozen.jobs > 0)
        index_visit(&core->wait_queues, note_held_cap, &is_wanted);
    return is_wanted && holders_follow(core);
}

bool holders_lend(Dispatcher *self, usec_t now) {
    Core *core = self->core;
    bool has_left = false;
    list_foreach (FleetJob, job, &self->lenders, lender) {
        if (job_could_run(core, job->job) && host_is_usable(self, job->lends_on, job, now) &&
            mark_holders(job->lends_on, job) != PROSPECT_NONE) {
            tie_marked(core, job);
            continue;
        }
        holders_leave(self, job);
        has_left = true;
    }
    if (has_left)
        self->anew_round = core->round + 1;
    return follow_caps(core) || has_left || core->unsettled.count > 0;
}
