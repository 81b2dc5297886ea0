/* One job's passage through its states. */
#include "base/memory.h"
#include "core/given_up.h"
#include "core/internal.h"
#include "core/pipeline.h"
#include "core/predict/pace.h"
#include "core/service.h"
#include "core/start_time.h"
#include "core/ties.h"

void job_free(void *item) {
    Job *job = item;
    ties_free(job->ties);
    holdings_free(job->holdings);
    free(job->pace);
    free(job);
}

static void update_alarm(Core *core, Job *job) {
    const JobProgress *progress = &job->progress;
    if (job_action(job) != ACTION_RUN || job->terms.timeout_usec == 0) {
        heap_remove(&core->alarms, job);
        return;
    }
    job->alarm_at = progress->since + job->terms.timeout_usec - job_attempt_usec(job, progress->since);
    heap_put(&core->alarms, job);
}

static void close_span(JobProgress *progress, usec_t now) {
    progress->run_usec = progress_run_usec(progress, now);
    progress->frozen_usec = progress_frozen_usec(progress, now);
    progress->since = now;
    progress->freezing = false;
}

void core_set_freezing(Job *job, bool freezing, usec_t now) {
    if (job->progress.freezing && !freezing)
        close_span(&job->progress, now);
    job->progress.freezing = freezing && job->progress.state == JOB_FROZEN;
}

/* The only place where a job's state changes. */
static void set_state(Core *core, Job *job, JobState state, Why why, JobId other, usec_t now) {
    JobProgress *progress = &job->progress;
    if (progress->state != state) {
        close_span(progress, now);
        job->user->jobs[progress->state]--;
        job->user->jobs[state]++;
        job->user->hosted[progress->state] -= job->terms.hosted;
        job->user->hosted[state] += job->terms.hosted;
        account_count(job, progress->state, state, now);
        bool had_started = job_is_started(job);
        pools_count_queued(core, job, -1);
        service_count(core, job, -1);
        array_count(job, -1);
        progress->attempt += state == JOB_RUNNING && !had_started;
        progress->state = state;
        array_count(job, 1);
        service_count(core, job, 1);
        pools_count_queued(core, job, 1);
        if (job_is_started(job) != had_started) {
            limits_count(core, job, false, had_started ? -1 : 1);
            pipeline_reconsider(core, job);
        }
        if (job_is_started(job) && !had_started)
            holdings_take(job->holdings, NULL);
        else if (had_started && !job_is_started(job))
            holdings_mark(job->holdings, false);
        if (had_started && state_is_ended(state) && job->holdings && job->terms.cleans_up)
            lease_begin(core, job);
        if (had_started && !job_is_started(job))
            guest_leave(core, job);
        if (!job_is_started(job))
            ties_release(core, job, state_is_ended(state));
        core_set_idle(core, job, false);
        (job_is_started(job) ? list_append : list_remove)(&core->started, &job->started);
        job->yields = false;
        job_changed(core, job);
    }
    progress->why = why;
    progress->other = other;
    frozen_follow(core, job);
    ready_follow(core, job);
    update_alarm(core, job);
}

void job_hold_slots(Core *core, Job *job, bool seated, usec_t now) {
    if (job->progress.seated == seated)
        return;
    job->progress.seated = seated;
    uint32_t sign = seated ? 1 : (uint32_t)-1;
    core->slots_held += sign * job_host_slots(core, job);
    job->user->slots_held += sign * job_slots(core, job);
    limits_count(core, job, true, seated ? 1 : -1);
    account_seat(job, now);
    frozen_follow(core, job);
    ready_follow(core, job);
    core_set_idle(core, job, false);
    job_changed(core, job);
    void (*tell)(Order *, Job *, usec_t) = seated ? core->order->type->seat : core->order->type->unseat;
    if (tell)
        tell(core->order, job, now);
}

static void revise(Core *core, Job *job, usec_t now) {
    if (job->progress.seated && core->order->type->revise)
        core->order->type->revise(core->order, job, now);
}

static void set_backfilled(Core *core, Job *job, bool backfilled) {
    core->backfilled += (uint32_t)(backfilled - job->backfilled);
    job->backfilled = backfilled;
}

/* At idle weight a job may get no CPU at all, which must not run out its time or hold up its peers; and it
 * must be able to stop for free. */
static bool can_backfill(const Job *job) {
    return job->window && job->terms.cpus == 1 && job->terms.timeout_usec == 0 &&
           job->terms.preempt == PREEMPT_FREEZE && !job->yields && !job_is_guest(job);
}

static void update_spare(Core *core, Job *job) {
    bool spare = job->waiting && !job->backfilled && core->policy.backfill && core->backfill_max > 0 &&
                 can_backfill(job);
    (spare ? heap_put : heap_remove)(&core->spare, job);
}

static void set_waiting(Core *core, Job *job, bool waiting, usec_t now) {
    if (job->waiting == waiting)
        return;
    job->waiting = waiting;
    if (job->terms.service) {
        (waiting ? list_append : list_remove)(&core->services.due, &job->of_services);
        return;
    }
    core->waiting += waiting ? 1 : (size_t)-1;
    if (!job_need_window(job) && job_is_started(job))
        job->user->plain_resuming += waiting ? 1 : (size_t)-1;
    (waiting ? core->order->type->enqueue : core->order->type->dequeue)(core->order, job, now);
    set_backfilled(core, job, false);
    update_spare(core, job);
}

static void cease_waiting(Core *core, Job *job, usec_t now) {
    set_waiting(core, job, false, now);
    wait_queue_leave(core, job, false);
    list_remove(&job->user->frozen.held_back, &job->held_back);
}

void job_stand_aside(Core *core, Job *job, usec_t now) {
    cease_waiting(core, job, now);
    job_hold_slots(core, job, false, now);
}

/* It keeps its slots, so that on one slot the next job does not overlap its clean-up. It is thawed, so that
 * its signal handlers can run. */
static void begin_stop(Core *core, Job *job, Stop stop, Why why, JobId other, usec_t now) {
    cease_waiting(core, job, now);
    job->progress.stop = stop;
    job->guest = WHY_NO_SLOT;
    set_state(core, job, JOB_RUNNING, why, other, now);
    job_changed(core, job);
}

static void mark_ended(Core *core, Job *job, JobState state, Why why, JobId other, usec_t now) {
    job_stand_aside(core, job, now);
    job->progress.stop = STOP_NONE;
    heap_remove(&core->early, job);
    job->progress.retry_at = 0;
    job->held = job->terms.service;
    if (job->terms.service)
        job->progress.proximity = PROXIMITY_NEAR;
    if (state_is_ended(state) || job->terms.service)
        job->need = job->progress.proximity;
    set_state(core, job, state, why, other, now);
    if (core->order->type->hold && !job->terms.service)
        core->order->type->hold(core->order, job, now);
}

static void requalify(Core *core, Job *job, usec_t now);

Why dependency_verdict(Dependency dependency, JobState end) {
    if (dependency == DEPENDENCY_SUCCESS && end != JOB_DONE)
        return WHY_DEPENDENCY_FAILED;
    return dependency == DEPENDENCY_FAILURE && end == JOB_DONE ? WHY_DEPENDENCY_SUCCEEDED : WHY_NO_SLOT;
}

static void unblock(Core *core, Job *job) {
    if (--job->blockers == 0)
        pipeline_reconsider(core, job);
}

static void tell_of_start(Core *core, Job *earlier, usec_t now) {
    if (!earlier->ties || earlier->ties->start_waiters == 0 || !job_has_had_start(earlier))
        return;
    list_foreach (Tie, tie, &earlier->ties->waiters, of_job) {
        Job *job = tie->waiter;
        if (tie->kind != TIE_AFTER_START)
            continue;
        core_untie(core, tie);
        unblock(core, job);
        requalify(core, job, now);
    }
}

/* A failure can run down a chain of any length, so this keeps its own stack. */
static void tell_dependents(Core *core, Job *ended, usec_t now) {
    CLEANUP(freep) Job **stack = NULL;
    for (size_t depth = 0; ended; ended = depth > 0 ? stack[--depth] : NULL) {
        TieKind kind;
        for (Job *job; (job = ties_take_dependent(core, ended, &kind));) {
            if (kind != TIE_TASK) {
                unblock(core, job);
                Why why = dependency_verdict((Dependency)(kind - TIE_AFTER), ended->progress.state);
                if (why == WHY_NO_SLOT)
                    requalify(core, job, now);
                else
                    mark_ended(core, job, JOB_CANCELLED, why, ended->id, now);
            } else {
                tell_of_start(core, job, now); /* the task may have been the last without one */
            }
            if (!job_is_ended(job))
                continue;
            GROW(stack, depth);
            stack[depth++] = job;
        }
    }
}

bool starts_tell_dependents(Core *core, usec_t now) {
    size_t before = core->start_ties;
    if (before == 0)
        return false;
    list_foreach (Job, job, &core->started, started) {
        tell_of_start(core, job, now);
        if (job->array)
            tell_of_start(core, &job->array->whole, now);
    }
    return core->start_ties < before;
}

void core_cancel(Core *core, Job *job, Why why, JobId other, usec_t now) {
    if (job_is_ended(job) || job->progress.stop == STOP_CANCEL)
        return;
    if (job_is_started(job)) {
        begin_stop(core, job, STOP_CANCEL, why, other, now);
        return;
    }
    mark_ended(core, job, JOB_CANCELLED, why, other, now);
    tell_dependents(core, job, now);
}

void core_give_up(Core *core, Job *job, bool may_requeue, usec_t now) {
    if (!job_is_started(job) || job->progress.stop != STOP_NONE)
        return;
    bool requeue = job->terms.service ||
                   (may_requeue && (job->terms.must_finish || job->terms.preempt == PREEMPT_REQUEUE) &&
                    job->progress.failures++ < job->terms.retries + GIVEN_UP_REQUEUES);
    begin_stop(core, job, requeue ? STOP_REQUEUE : STOP_CANCEL, WHY_GIVEN_UP, 0, now);
}

static bool is_requeued(const Job *job) {
    return job->progress.stop == STOP_REQUEUE && job->progress.why == WHY_REQUEUED;
}

void core_requeue(Core *core, Job *job, usec_t now) {
    if (job_is_started(job) && job->progress.stop != STOP_CANCEL)
        begin_stop(core, job, STOP_REQUEUE, WHY_REQUEUED, 0, now);
}

void core_restart_service(Core *core, Job *job, usec_t now) {
    if (job_is_started(job) && job->progress.stop == STOP_NONE)
        begin_stop(core, job, STOP_REQUEUE, WHY_RESTARTING, 0, now);
}

/* For a job without a slot. Only a pause by hand freezes one that asked to give way otherwise. */
static void give_way(Core *core, Job *job, Why why, JobId other, usec_t now) {
    JobState state = job->progress.state;
    Preempt preempt = job->terms.preempt;
    if (preempt == PREEMPT_NEVER || why == WHY_FLEET_WAIT || (job->yields && why != WHY_PROXIMITY))
        preempt = PREEMPT_WEIGHT;
    if (state == JOB_QUEUED)
        set_state(core, job, JOB_QUEUED, why, other, now);
    else if (why != WHY_PAUSED && job_is_guest(job) && (why != WHY_PROXIMITY || job->guest == WHY_HOLDS))
        set_state(core, job, JOB_RUNNING, job->guest, job->progress.other, now);
    else if (why != WHY_PAUSED && preempt == PREEMPT_WEIGHT)
        set_state(core, job, JOB_RUNNING, why, other, now);
    else if (why != WHY_PAUSED && preempt == PREEMPT_REQUEUE && state == JOB_RUNNING)
        begin_stop(core, job, STOP_REQUEUE, why, other, now);
    else
        set_state(core, job, JOB_FROZEN, why, other, now);
}

/* What keeps the job from running even on a free slot; WHY_NO_SLOT if nothing does. */
static Why why_held(const Core *core, const Job *job) {
    if (job->progress.paused)
        return WHY_PAUSED;
    if (job->blockers > 0)
        return WHY_DEPENDENCY;
    if (core->policy.rows[job->need].treatment != TREAT_RUN && !job->terms.service)
        return WHY_PROXIMITY;
    if (job_is_started(job))
        return job->fleet_waits > 0 ? WHY_FLEET_WAIT : WHY_NO_SLOT;
    if (job_is_early(job))
        return job->progress.retry_at > job->terms.begin_at ? WHY_RETRY_DELAY : WHY_BEGIN;
    if (job->held)
        return WHY_RESTARTING;
    if (job_is_crowded_out(core, job))
        return WHY_CROWDED_OUT;
    if (job->progress.pool == 0 &&
        (job->terms.pinned || job_rank_pools(core, job, (uint8_t[POOLS_MAX]){}) == 0))
        return WHY_NO_POOL;
    if (holdings_oversized(job->holdings))
        return WHY_NO_RESOURCE;
    if (job->awaits_calendar)
        return WHY_CALENDAR;
    if (job->detached)
        return WHY_DETACHED;
    if (core->draining)
        return WHY_DRAINING;
    return core->pressed ? WHY_PRESSURE : WHY_NO_SLOT;
}

bool job_could_run(const Core *core, const Job *job) {
    return !job_is_ended(job) && job->progress.stop == STOP_NONE && why_held(core, job) == WHY_NO_SLOT;
}

static void requalify_service(Core *core, Job *job, Why why, usec_t now) {
    if (!job_is_started(job)) {
        set_state(core, job, JOB_QUEUED, why, 0, now);
        set_waiting(core, job, why == WHY_NO_SLOT, now);
    } else if (why == WHY_PAUSED || job->need == PROXIMITY_OUT) {
        set_state(core, job, JOB_FROZEN, why == WHY_PAUSED ? why : WHY_ASLEEP, 0, now);
    } else {
        set_state(core, job, JOB_RUNNING, WHY_SERVING, 0, now);
    }
}

static void requalify(Core *core, Job *job, usec_t now) {
    JobProgress *progress = &job->progress;
    cease_waiting(core, job, now);
    job->class = job_class(core, job);

    Why why = why_held(core, job);
    if (job->terms.service) {
        requalify_service(core, job, why, now);
    } else if (why != WHY_NO_SLOT) {
        job_hold_slots(core, job, false, now);
        give_way(core, job, why, 0, now);
        if (core->order->type->hold)
            core->order->type->hold(core->order, job, now);
    } else if (progress->seated) {
        set_state(core, job, JOB_RUNNING, WHY_HAS_SLOT, 0, now);
        revise(core, job, now);
        limits_count(core, job, true, 0);
    } else {
        bool displaced = progress->why == WHY_DISPLACED;
        give_way(core, job, displaced ? WHY_DISPLACED : why, displaced ? progress->other : 0, now);
        bool is_content = job_is_guest(job) && job->ties && job->ties->lodging.content;
        set_waiting(core, job, progress->stop == STOP_NONE && !is_content, now);
    }
    job_update_redress(core, job, now);
}

void job_reconsider(Core *core, Job *job, usec_t now) {
    if (job_is_ended(job))
        return;
    if (core->policy.rows[job->need].treatment == TREAT_CANCEL && !job->terms.service)
        core_cancel(core, job, WHY_PROXIMITY, 0, now);
    if (job->progress.stop != STOP_NONE)
        job_update_weight(core, job);
    else if (!job_is_ended(job))
        requalify(core, job, now);
}

void job_follow_bounds(Core *core, Job *job, usec_t now) {
    if ((!job->waiting && !job->wait_queue) || why_held(core, job) != WHY_NO_SLOT) {
        job_reconsider(core, job, now);
        return;
    }
    if (job->wait_queue)
        limit_mark_dirty(core, job->wait_queue->limit);
    update_spare(core, job);
}

static void set_running(Core *core, Job *job, Why why, usec_t now) {
    if (!job_is_started(job))
        job->progress.earlier_run_usec = job->progress.run_usec;
    set_state(core, job, JOB_RUNNING, why, 0, now);
}

/* It goes on waiting for a slot meanwhile. */
void job_backfill(Core *core, Job *job, usec_t now) {
    heap_remove(&core->spare, job);
    set_backfilled(core, job, true);
    set_running(core, job, WHY_BACKFILL, now);
    job_update_weight(core, job);
}

void job_set_guest(Core *core, Job *job, Why why, JobId other, usec_t now) {
    cease_waiting(core, job, now);
    job->guest = why;
    job->yields &= why == WHY_HOLDS || why == WHY_NO_SLOT;
    if (why != WHY_NO_SLOT) {
        set_running(core, job, why, now);
    } else {
        job->progress.why = other > 0 ? WHY_DISPLACED : WHY_NO_SLOT;
        core_set_idle(core, job, false);
    }
    job->progress.other = other;
    job_changed(core, job);
    requalify(core, job, now);
}

void job_end_backfill(Core *core, Job *job, usec_t now) {
    if (job->backfilled)
        requalify(core, job, now);
}

void core_measure(Core *core, Job *job, Demand demand, usec_t now) {
    frozen_leave(core, job);
    job->demand = demand;
    frozen_follow(core, job);
    job->measured = true;
    revise(core, job, now);
    job_update_redress(core, job, now);
}

void core_report(Core *core, Job *job, double fraction, usec_t run_usec, usec_t now) {
    job_note_fraction(job, fraction, run_usec);
    if (core->order->type->reported)
        core->order->type->reported(core->order, job, now);
}

void job_seat(Core *core, Job *job, usec_t now) {
    set_waiting(core, job, false, now);
    wait_queue_leave(core, job, true);
    wait_queues_overtake(core, job);
    job->round = core->round;
    job->yields = false;
    job->guest = WHY_NO_SLOT;
    set_running(core, job, WHY_HAS_SLOT, now);
    job_hold_slots(core, job, true, now);
    job_update_redress(core, job, now);
}

void job_serve(Core *core, Job *job, usec_t now) {
    set_waiting(core, job, false, now);
    wait_queue_leave(core, job, true);
    job->need = job->progress.proximity = PROXIMITY_IN;
    set_running(core, job, WHY_SERVING, now);
    job_update_weight(core, job);
}

void job_displace(Core *core, Job *job, const Job *by, usec_t now) {
    job_hold_slots(core, job, false, now);
    if (job->progress.stop != STOP_NONE)
        return;
    /* Frozen, it would keep a GPU idle, and from everybody, for the sake of a CPU. */
    job->yields = job->holdings && by->user != job->user && job->terms.preempt == PREEMPT_FREEZE;
    job->progress.why = WHY_DISPLACED;
    job->progress.other = by->id;
    requalify(core, job, now);
}

void job_park(Core *core, Job *job, Limit *limit, usec_t now) {
    set_waiting(core, job, false, now);
    wait_queue_join(core, job, limit, now);
    give_way(core, job, limit->why, 0, now);
    job_update_weight(core, job);
}

void job_hold_back(Core *core, Job *job, usec_t now) {
    cease_waiting(core, job, now);
    list_append(&job->user->frozen.held_back, &job->held_back);
    give_way(core, job, WHY_USER_FROZEN, 0, now);
}

void job_wake(Core *core, Job *job, usec_t now) {
    job->progress.why = WHY_NO_SLOT;
    set_waiting(core, job, true, now);
}

void core_restore_stop(Core *core, Job *job, Stop stop, Why why, usec_t now) {
    if (!job_is_started(job) || job->progress.stop != STOP_NONE)
        return;
    /* The window may have come with a revision that was not stored either. */
    if (!job->window && (why == WHY_PROXIMITY || why == WHY_NO_ROOM))
        why = WHY_CANCELLED;
    if (why == WHY_PROXIMITY && stop == STOP_CANCEL)
        job->need = job->progress.proximity = PROXIMITY_CLOSED;
    begin_stop(core, job, stop, why, 0, now);
}

void core_restore_cancel(Core *core, Job *job, Why why, JobId other, usec_t ended_at, usec_t now) {
    core_cancel(core, job, why, other, now);
    if (job_is_ended(job))
        job->progress.since = ended_at;
}

void core_time_out(Core *core, Job *job, usec_t now) {
    if (job_is_started(job) && job->progress.stop != STOP_CANCEL && !is_requeued(job))
        begin_stop(core, job, STOP_FAIL, WHY_TIMEOUT, 0, now);
}

/* JOB_QUEUED if it gets another attempt. A job that ended before a stop reached it keeps its true result. */
static JobState state_after(Job *job, Outcome outcome) {
    Stop stop = job->progress.stop;
    if (job->terms.service)
        return stop == STOP_CANCEL ? JOB_CANCELLED : JOB_QUEUED;
    /* A job may ask for that itself, and then exit in any way. */
    if (is_requeued(job))
        return JOB_QUEUED;
    if (outcome == OUTCOME_SUCCESS)
        return JOB_DONE;
    if (stop == STOP_CANCEL)
        return outcome == OUTCOME_FAILURE ? JOB_FAILED : JOB_CANCELLED;
    if (stop == STOP_REQUEUE && outcome != OUTCOME_FAILURE)
        return JOB_QUEUED;
    if (job->progress.failures++ < job->terms.retries)
        return JOB_QUEUED;
    return outcome == OUTCOME_LOST ? JOB_LOST : JOB_FAILED;
}

void core_exited(Core *core, Job *job, Outcome outcome, usec_t ended_at, usec_t now) {
    if (!job_is_started(job))
        return;
    JobProgress *progress = &job->progress;
    uint16_t failures = progress->failures;
    JobState state = state_after(job, outcome);
    if (state == JOB_QUEUED && job->terms.hosted)
        state = JOB_CANCELLED;
    bool stopped = state == JOB_CANCELLED || (outcome == OUTCOME_STOPPED && progress->stop != STOP_NONE);
    Why why = stopped ? progress->why : WHY_EXITED;
    mark_ended(core, job, state, why, stopped ? progress->other : 0, CLAMP(ended_at, progress->since, now));
    if (!job->terms.service && !core->driver_learns_runs)
        pool_learn_run(core, job, job_attempt_usec(job, now), state == JOB_DONE);
    if (state == JOB_QUEUED && progress->failures != failures)
        start_time_pause(core, job);
    if (state == JOB_QUEUED && !job->terms.pinned && core->pool_count > 1)
        job_admit(core, job, 0);
    if (state == JOB_QUEUED)
        job_reconsider(core, job, now);
    else
        tell_dependents(core, job, now);
}

void core_depend(Core *core, Job *job, Job *earlier, Dependency dependency, usec_t now) {
    if (job->progress.state != JOB_QUEUED || (dependency == DEPENDENCY_START && job_has_had_start(earlier)))
        return;
    if (job_is_ended(earlier)) {
        Why why = dependency_verdict(dependency, earlier->progress.state);
        if (why != WHY_NO_SLOT)
            core_cancel(core, job, why, earlier->id, now);
        return;
    }
    if (job_is_array(earlier))
        array_tie_tasks(core, earlier->array);
    core_tie(core, (TieKind)(TIE_AFTER + dependency), job, earlier);
    if (job->blockers++ == 0)
        pipeline_reconsider(core, job);
    job_reconsider(core, job, now);
}

void core_set_paused(Core *core, Job *job, bool paused, usec_t now) {
    if (job_is_ended(job) || job->progress.paused == paused)
        return;
    job->progress.paused = paused;
    job_changed(core, job);
    job_reconsider(core, job, now);
}

void core_count_fleet_wait(Core *core, Job *job, int change, usec_t now) {
    job->fleet_waits += (uint32_t)change;
    if (!job_is_started(job) || job->fleet_waits != (change > 0))
        return;
    job->yields |= job->progress.why == WHY_FLEET_WAIT;
    job_changed(core, job);
    job_reconsider(core, job, now);
}

void core_await_calendar(Core *core, Job *job, bool awaits, usec_t now) {
    if (job->awaits_calendar == awaits)
        return;
    job->awaits_calendar = awaits;
    job_reconsider(core, job, now);
}

void core_set_detached(Core *core, Job *job, bool detached, usec_t now) {
    job->detached = detached;
    job_reconsider(core, job, now);
}
