/* Ties each job that waits for a file lock to those that hold it.
 *
 * A holder is in the way if it has no slots, or if it is behind: another running job of its user has a nearer
 * need, and so more weight. There are surveys only while such a job may have a lock, or a tie has yet to be
 * undone. They are made on a thread, one at a time. */
#include "agent/exec/run.h"
#include "agent/state/module.h"
#include "agent/state/offload.h"
#include "base/memory.h"
#include "core/need.h"
#include "host/lock_survey.h"

#define INTERVAL_USEC (250 * USEC_PER_MSEC)
/* While jobs run without slots, and none has a lock. */
#define LOCKLESS_INTERVAL_USEC USEC_PER_SEC
/* After a costly survey, the next waits this many times its CPU time, within a bound. */
#define COST_FACTOR 50
#define INTERVAL_MAX_USEC (3 * USEC_PER_SEC)
/* A job that is behind still runs, so there is less haste. Surveys for the sake of the job ahead begin when
 * that has run for the first of these, and grow rarer as it ages. */
#define AHEAD_INTERVAL_MIN_USEC USEC_PER_SEC
#define AHEAD_INTERVAL_MAX_USEC (5 * USEC_PER_SEC)
/* For a job that is thawed to ask for its lock again. */
#define THAW_USEC (100 * USEC_PER_MSEC)

typedef struct TiedWait {
    LockWait wait;
    Tie *tie;
} TiedWait;

typedef struct Locks {
    LockSurvey *last; /* NULL before the first, and while one is being made */
    bool is_surveying;
    usec_t surveyed_at;
    TiedWait *ties; /* in the order of the findings */
    size_t tie_count;
} Locks;

typedef struct Task {
    Agent *agent;
    LockSurvey *survey;
} Task;

/* Among one user's running jobs. */
typedef struct NeedRange {
    const User *user;
    Proximity nearest, furthest; /* the second of those that can be behind */
} NeedRange;

typedef struct NeedRanges {
    NeedRange *items;
    size_t count;
} NeedRanges;

static void need_ranges_clear(NeedRanges *ranges) {
    free(ranges->items);
}

static NeedRange *find_range(const NeedRanges *ranges, const Job *job) {
    for (size_t i = 0; job->progress.state == JOB_RUNNING && i < ranges->count; i++)
        if (ranges->items[i].user == job->user)
            return &ranges->items[i];
    return NULL;
}

/* A service that is awake has all that a slot would give it. */
static bool is_at_full_speed(const Job *job) {
    return job->progress.seated || (job->terms.service && job->progress.state == JOB_RUNNING);
}

static bool can_be_behind(const Job *job) {
    return job->progress.seated && job->terms.preempt != PREEMPT_REQUEUE;
}

static NeedRanges measure_ranges(const Core *core) {
    NeedRanges ranges = {};
    list_foreach (Job, job, &core->started, started) {
        if (job->progress.state != JOB_RUNNING)
            continue;
        NeedRange *range = find_range(&ranges, job);
        if (!range) {
            GROW(ranges.items, ranges.count);
            range = &ranges.items[ranges.count++];
            *range = (NeedRange){job->user, job->need, PROXIMITY_IN};
        }
        range->nearest = MIN(range->nearest, job->need);
        if (can_be_behind(job))
            range->furthest = MAX(range->furthest, job->need);
    }
    return ranges;
}

static bool is_behind(const NeedRanges *ranges, const Job *job) {
    const NeedRange *range = find_range(ranges, job);
    return range && can_be_behind(job) && job->need > range->nearest;
}

static bool is_tied_holder(const Job *job) {
    list_foreach (Tie, tie, job_waiter_ties(job), of_job) {
        if (tie->kind == TIE_LOCK)
            return true;
    }
    return false;
}

/* Any other tie would change nothing, and keep the surveys frequent. */
static bool is_worth_tying(const Job *waiter, const Job *holder) {
    return !is_at_full_speed(holder) || is_tied_holder(holder) ||
           (waiter->user == holder->user && waiter->need < holder->need);
}

static Job *find_attempt(const Core *core, AttemptId id) {
    Job *job = core_find_job(core, id.job);
    return job && job->progress.attempt == id.number ? job : NULL;
}

static int compare_waits(const LockWait *a, const LockWait *b) {
    return COMPARE(a->waiter.job, b->waiter.job) ?: COMPARE(a->holder.job, b->holder.job);
}

static void follow_findings(Agent *agent, const LockFindings *findings) {
    Locks *self = agent->locks;
    TiedWait *ties = NEW_ARRAY(TiedWait, findings->wait_count);
    size_t count = 0, old = 0;
    for (size_t i = 0; i < findings->wait_count; i++) {
        const LockWait *wait = &findings->waits[i];
        Job *waiter = find_attempt(agent->core, wait->waiter),
            *holder = find_attempt(agent->core, wait->holder);
        if (!waiter || !holder || !is_worth_tying(waiter, holder))
            continue;
        while (old < self->tie_count && compare_waits(&self->ties[old].wait, wait) < 0)
            old++;
        const Tie *kept = old < self->tie_count ? self->ties[old].tie : NULL;
        bool stands = kept && kept->waiter == waiter && kept->job == holder;
        ties[count++] = (TiedWait){*wait, stands ? TAKE(self->ties[old].tie)
                                                 : core_tie(agent->core, TIE_LOCK, waiter, holder)};
    }
    for (size_t i = 0; i < self->tie_count; i++)
        core_untie(agent->core, self->ties[i].tie);
    free(self->ties);
    self->ties = ties;
    self->tie_count = count;
}

static void make_survey(void *task) {
    lock_survey_run(((Task *)task)->survey);
}

static void take_survey(void *userdata) {
    CLEANUP(freep) Task *task = userdata;
    Locks *self = task->agent->locks;
    self->last = task->survey;
    self->is_surveying = false;
    self->surveyed_at = agent_now();
    follow_findings(task->agent, lock_survey_findings(self->last));
}

static SurveyedJob describe(const Run *run, usec_t now) {
    const Job *job = run->job;
    return (SurveyedJob){
        .id = run_attempt(run),
        .is_holder = !is_at_full_speed(job) || is_tied_holder(job),
        .is_running = job->progress.state == JOB_RUNNING && now - job->progress.since >= THAW_USEC,
        .freeze = job_true_state(job) == JOB_FROZEN ? run->applied.freeze_asked_at : 0,
    };
}

static int compare_runs(const void *a, const void *b) {
    return COMPARE((*(Run *const *)a)->job->id, (*(Run *const *)b)->job->id);
}

static LockSurvey *plan_survey(Agent *agent, LockSurvey *earlier, usec_t now) {
    CLEANUP(freep) Run **runs = NEW_ARRAY(Run *, runs_all(agent)->count);
    size_t count = 0;
    list_foreach (Run, run, runs_all(agent), of_agent) {
        if (run_cgroup(run))
            runs[count++] = run;
    }
    qsort(runs, count, sizeof(Run *), compare_runs);
    LockSurvey *survey = lock_survey_new();
    CLEANUP(need_ranges_clear) NeedRanges ranges = measure_ranges(agent->core);
    for (size_t i = 0; i < count; i++) {
        SurveyedJob job = describe(runs[i], now);
        job.is_behind = is_behind(&ranges, runs[i]->job);
        lock_survey_add(survey, job, runs[i]->applied.cgroup, earlier);
    }
    return survey;
}

/* Short of descriptors or threads, the ties stay as they are until the next try. */
static void begin_survey(Agent *agent, usec_t now) {
    Locks *self = agent->locks;
    Task *task = NEW(Task);
    *task = (Task){agent, plan_survey(agent, self->last, now)};
    lock_survey_free(TAKE(self->last));
    self->surveyed_at = now;
    self->is_surveying = lock_survey_open(task->survey, keeper_link_info(agent->keeper)->tree) >= 0 &&
                         offload(agent->event, make_survey, take_survey, task) >= 0;
    if (self->is_surveying)
        return;
    lock_survey_free(task->survey);
    free(task);
}

static usec_t due_for_jobs_ahead(const Agent *agent, usec_t cost_usec) {
    CLEANUP(need_ranges_clear) NeedRanges ranges = measure_ranges(agent->core);
    usec_t due_at = USEC_NEVER, surveyed_at = agent->locks->surveyed_at;
    list_foreach (Job, job, &agent->core->started, started) {
        const NeedRange *range = find_range(&ranges, job);
        if (!range || job->need >= range->furthest)
            continue;
        usec_t from = MAX(surveyed_at, job->progress.since);
        usec_t interval_usec = MAX((from - job->progress.since) / 2, cost_usec * COST_FACTOR);
        interval_usec = CLAMP(interval_usec, AHEAD_INTERVAL_MIN_USEC, AHEAD_INTERVAL_MAX_USEC);
        due_at = MIN(due_at, from + interval_usec);
    }
    return due_at;
}

static usec_t survey_due_at(const Agent *agent, usec_t now) {
    const Locks *self = agent->locks;
    if (self->is_surveying)
        return USEC_NEVER;
    LockFindings last = self->last ? *lock_survey_findings(self->last) : (LockFindings){};
    bool has_running = false, is_urgent = self->tie_count > 0, has_unknown = false;
    unsigned needs = 0; /* a bit for each that a running job has */
    list_foreach (Job, job, &agent->core->started, started) {
        has_running |= job->progress.state == JOB_RUNNING;
        needs |= (unsigned)(job->progress.state == JOB_RUNNING) << job->need;
        if (is_at_full_speed(job) || !job->run)
            continue;
        if (job->progress.state == JOB_RUNNING)
            has_unknown = true;
        else
            is_urgent |= lock_survey_count_known(self->last, describe(job->run, now)) != 0;
    }
    if (!has_running || agent->core->started.count < 2)
        return USEC_NEVER;
    if (!is_urgent && !has_unknown)
        return __builtin_popcount(needs) > 1 ? due_for_jobs_ahead(agent, last.cost_usec) : USEC_NEVER;
    usec_t interval_usec = is_urgent || last.has_locks ? INTERVAL_USEC : LOCKLESS_INTERVAL_USEC;
    return self->surveyed_at + CLAMP(last.cost_usec * COST_FACTOR, interval_usec, INTERVAL_MAX_USEC);
}

static usec_t locks_settle(Agent *agent, usec_t now) {
    usec_t due_at = survey_due_at(agent, now);
    if (due_at > now)
        return due_at;
    begin_survey(agent, now);
    return survey_due_at(agent, now);
}

static void locks_free(Agent *agent) {
    follow_findings(agent, &(LockFindings){});
    free(agent->locks->ties);
    lock_survey_free(agent->locks->last);
}

const Module locks_module = {
    .state = {offsetof(Agent, locks), sizeof(Locks)},
    .free = locks_free,
    .settle = locks_settle,
};
