#include "core/pipeline.h"

#include "base/memory.h"
#include "core/internal.h"
#include "core/ties.h"

typedef struct Jobs {
    Job **items;
    size_t count;
} Jobs;

static void jobs_clear(Jobs *jobs) {
    free(jobs->items);
}

static bool jobs_contain(const Jobs *jobs, const Job *job) {
    for (size_t i = 0; i < jobs->count; i++)
        if (jobs->items[i] == job)
            return true;
    return false;
}

static void jobs_append(Jobs *jobs, Job *job) {
    GROW(jobs->items, jobs->count);
    jobs->items[jobs->count++] = job;
}

/* Adds the jobs at the other ends of its pipes. */
static void add_peers(Jobs *jobs, const Job *job) {
    list_foreach (Tie, tie, job_awaited_ties(job), of_waiter) {
        if (tie->kind != TIE_PIPE && tie->kind != TIE_LOCK)
            break;
        if (tie->kind == TIE_PIPE && !jobs_contain(jobs, tie->job))
            jobs_append(jobs, tie->job);
    }
}

/* The job comes first. */
static Jobs members_of(const Job *job) {
    Jobs members = {};
    jobs_append(&members, job->ties->job);
    for (size_t i = 0; i < members.count; i++)
        add_peers(&members, members.items[i]);
    return members;
}

bool job_is_piped(const Job *job) {
    list_foreach (Tie, tie, job_awaited_ties(job), of_waiter) {
        if (tie->kind != TIE_LOCK)
            return tie->kind == TIE_PIPE;
    }
    return false;
}

/* Past CLAIMS_MAX different limits, the rest are left to each member. */
static void claims_add(Claims *claims, Limit *limit, int64_t amount) {
    size_t i = 0;
    while (i < claims->count && claims->limits[i] != limit)
        i++;
    if (i == CLAIMS_MAX)
        return;
    claims->count += i == claims->count;
    claims->limits[i] = limit;
    claims->amounts[i] += amount;
}

void pipeline_add_claims(Core *core, const Job *job, Claims *claims) {
    if (job_is_started(job) || !job_is_piped(job))
        return;
    CLEANUP(jobs_clear) Jobs members = members_of(job);
    for (size_t i = 1; i < members.count; i++)
        if (job_is_started(members.items[i]))
            return;
    for (size_t i = 1; i < members.count; i++) {
        Claims more = job_claims(core, members.items[i]);
        for (size_t j = 0; j < more.count; j++) {
            Limit *limit = more.limits[j];
            if (!limit->seats && limit->capacity != NO_LIMIT &&
                (limit->why != WHY_POOL_MEMORY || job->progress.pool > 0))
                claims_add(claims, limit, more.amounts[j]);
        }
    }
}

void pipeline_reconsider(Core *core, Job *job) {
    if (!job_is_piped(job))
        return;
    CLEANUP(jobs_clear) Jobs members = members_of(job);
    for (size_t i = 0; i < members.count; i++) {
        if (members.items[i]->wait_queue)
            need_mark_stale(core, members.items[i]);
        list_foreach (Tie, tie, job_awaited_ties(members.items[i]), of_waiter) {
            if (tie->kind != TIE_PIPE && tie->kind != TIE_LOCK)
                break;
            need_follow_tie(core, tie);
        }
    }
}

/* The queued members that started ones are waiting for. */
static Jobs find_missing(Core *core) {
    Jobs peers = {};
    list_foreach (Job, job, &core->started, started) {
        if (job->progress.stop == STOP_NONE)
            add_peers(&peers, job);
    }
    size_t kept = 0;
    for (size_t i = 0; i < peers.count; i++)
        if (!job_is_started(peers.items[i]) && job_could_run(core, peers.items[i]))
            peers.items[kept++] = peers.items[i];
    peers.count = kept;
    return peers;
}

/* One of several writers to a pipe is tied to the reader, but not the reader to it. It can end once that has
 * started. */
static bool passes_stall(const Tie *tie) {
    if (!tie->waiter || tie->kind == TIE_LIMIT || tie->waiter->progress.stop != STOP_NONE)
        return false;
    if (tie->kind != TIE_PIPE || !job_is_started(tie->job))
        return true;
    CLEANUP(jobs_clear) Jobs peers = {};
    add_peers(&peers, tie->job);
    return jobs_contain(&peers, tie->waiter);
}

/* Tallies at each limit what is held by jobs that cannot end before one of these starts. */
static void tally_held(Core *core, const Jobs *missing) {
    CLEANUP(jobs_clear) Jobs stalled = {};
    core->visit++;
    for (size_t i = 0; i < missing->count; i++) {
        missing->items[i]->ties->visit = core->visit;
        jobs_append(&stalled, missing->items[i]);
    }
    for (size_t i = 0; i < stalled.count; i++) {
        const Job *job = stalled.items[i];
        Claims held = job_is_started(job) && !job->terms.service ? job_claims(core, job) : (Claims){};
        for (size_t j = 0; j < held.count; j++)
            *limit_tally(core, held.limits[j]) += held.amounts[j];
        list_foreach (Tie, tie, job_waiter_ties(job), of_job) {
            if (!passes_stall(tie) || tie->waiter->ties->visit == core->visit)
                continue;
            tie->waiter->ties->visit = core->visit;
            jobs_append(&stalled, tie->waiter);
        }
    }
}

static bool tally_bars(Core *core, Limit *limit, int64_t amount) {
    return amount > 0 &&
           *limit_tally(core, limit) + limit->of_services > limit->capacity - MIN(amount, limit->capacity);
}

static bool is_barred(Core *core, const Job *member, bool by_counts) {
    Claims claims = job_claims(core, member);
    for (size_t i = 0; i < claims.count; i++)
        if (!claims.limits[i]->seats && (by_counts || !limit_counts_jobs(claims.limits[i])) &&
            tally_bars(core, claims.limits[i], claims.amounts[i]))
            return true;
    if (member->progress.pool > 0)
        return false;
    uint8_t numbers[POOLS_MAX];
    for (size_t i = job_rank_pools(core, member, numbers); i > 0; i--)
        if (!tally_bars(core, &core->pools[numbers[i - 1] - 1].memory, member->terms.memory_bytes))
            return false;
    return true;
}

/* Leaves the missing members that would not fit even if every job that can end did. */
static void keep_stuck(Core *core, Jobs *missing, bool by_counts) {
    for (size_t before = SIZE_MAX; missing->count > 0 && missing->count < before;) {
        tally_held(core, missing);
        before = missing->count;
        missing->count = 0;
        for (size_t i = 0; i < before; i++)
            if (is_barred(core, missing->items[i], by_counts))
                missing->items[missing->count++] = missing->items[i];
    }
}

bool pipeline_may_pass(Core *core, const Job *member, Limit *limit) {
    CLEANUP(jobs_clear) Jobs stuck = find_missing(core);
    keep_stuck(core, &stuck, true);
    return jobs_contain(&stuck, member) && tally_bars(core, limit, job_held_of(core, member, limit));
}

/* Whether another pipeline could go on without the member's. If not, this one only waits behind others. */
static bool holds_others_up(Core *core, const Jobs *stuck, const Job *member) {
    CLEANUP(jobs_clear) Jobs own = members_of(member), others = {};
    for (size_t i = 0; i < stuck->count; i++)
        if (!jobs_contain(&own, stuck->items[i]))
            jobs_append(&others, stuck->items[i]);
    size_t before = others.count;
    keep_stuck(core, &others, false);
    return others.count < before;
}

static int youngest_first(const void *a, const void *b) {
    return COMPARE((*(Job *const *)b)->id, (*(Job *const *)a)->id);
}

bool pipelines_end_standstill(Core *core, usec_t now) {
    if (core->lodging_ties == 0)
        return false;
    CLEANUP(jobs_clear) Jobs stuck = find_missing(core);
    keep_stuck(core, &stuck, false);
    if (stuck.count == 0)
        return false;
    qsort(stuck.items, stuck.count, sizeof(Job *), youngest_first);
    size_t chosen = 0;
    while (chosen < stuck.count && !holds_others_up(core, &stuck, stuck.items[chosen]))
        chosen++;
    CLEANUP(jobs_clear) Jobs members = members_of(stuck.items[chosen < stuck.count ? chosen : 0]);
    for (size_t i = 0; i < members.count; i++)
        if (members.items[i]->user == members.items[0]->user)
            core_cancel(core, members.items[i], WHY_PIPELINE_UNFIT, 0, now);
    return true;
}
