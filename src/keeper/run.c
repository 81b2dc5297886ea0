#include <errno.h>
#include <poll.h>
#include <search.h>

#include "base/job_control.h"
#include "base/log.h"
#include "base/memory.h"
#include "host/cgroup_owner.h"
#include "host/joblog.h"
#include "keeper/run_private.h"

/* The kernel holds back a cgroup's notifications for 10 ms after the last one, which is many times what a
 * short job takes. So the keeper looks instead, at doubling intervals. */
#define POLL_FIRST_USEC 50
#define POLL_LONGEST_USEC (200 * USEC_PER_MSEC)
#define NOT_WATCHED UINT64_MAX
/* A timeout counts from the exec. A process has up to this much more if it never gets so far, as on a dead
 * mount, or if a crowd of others that start with it keep it from its first steps. */
#define EXEC_PATIENCE_USEC (10 * USEC_PER_SEC)

static usec_t now_usec(const Run *run) {
    return loop_now(&run->keeper->loop);
}

Run *run_find(Keeper *keeper, AttemptId id) {
    Run **found = tfind(&id, &keeper->index, attempt_id_compare);
    return found ? *found : NULL;
}

int run_open_folder(Keeper *keeper, AttemptId id) {
    const Run *run = run_find(keeper, id);
    if (!run || run->phase != RUN_ALIVE || run->child.pid <= 0 || run->end.stopped)
        return -ENOENT;
    if (poll(&(struct pollfd){run->child.report_fd}, 1, 0) == 0)
        return -EINPROGRESS;
    return cgroup_open_directory(run->cgroup, ".");
}

static void end_sleep(const Run *run) {
    sleepers_disturb(&run->keeper->sleepers, run->id);
}

static void drop_resources(Run *run) {
    output_free(TAKE(run->output));
    report_pipe_close(run);
    strays_free(TAKE(run->strays));
    watch_stop(&run->exit_watch);
    watch_stop(&run->exec_watch);
    watch_stop(&run->freezer_watch);
    timer_stop(&run->timer);
    child_clear(&run->child);
    tripwire_close(&run->tripwire);
    cgroup_free(TAKE(run->cgroup));
}

void run_free(Run *run) {
    drop_resources(run);
    spares_release(&run->keeper->spares, run->id);
    tdelete(run, &run->keeper->index, attempt_id_compare);
    list_remove(&run->keeper->runs, &run->link);
    free(run->units);
    free(run);
}

void run_report(const Run *run) {
    report_pipe_tell(run);
    if (run->end_is_known && run->consent != CONSENT_AWAITED) {
        keeper_tell(run->keeper, message_from_end(&run->end));
    } else if (run->child.pid > 0 && run->consent == CONSENT_GIVEN) {
        keeper_tell(run->keeper, message_new(MESSAGE_STARTED, run->id, run->child.pid));
        if (run->end.timed_out)
            keeper_tell(run->keeper, message_new(MESSAGE_TIMED_OUT, run->id, 0));
    }
}

static void announce_end(Run *run) {
    if (run->end_is_known)
        return;
    if (run->output)
        run->end.unlogged_bytes = output_state(run->output)->unlogged_bytes;
    output_free(TAKE(run->output));
    report_pipe_drain(run);
    if (run->consent == CONSENT_REFUSED)
        run->end = (AttemptEnd){run->id, ENDING_NO_RESOURCES, EAGAIN, .ended_at = run->end.ended_at,
                                .usage = USAGE_EMPTY};
    run->end_is_known = true;
    run_report(run);
}

static void finish(Run *run) {
    announce_end(run);
    drop_resources(run);
    run->phase = RUN_ENDED;
    keeper_run_ended(run->keeper, run->id, run->end.ending == ENDING_LOST);
    if (run->released)
        run_free(run);
}

void run_release(Run *run) {
    run->released = run->end_is_known;
    if (run->phase == RUN_ENDED)
        run_free(run);
}

static void on_timer(Timer *timer);

static void wake_at(Run *run, usec_t time) {
    timer_start(&run->keeper->loop, &run->timer, time, on_timer);
}

void run_wake(Run *run) {
    wake_at(run, now_usec(run));
}

static void look_again(Run *run) {
    usec_t now = now_usec(run), next = now + run->poll_usec;
    wake_at(run, run->kill_at > now ? MIN(next, run->kill_at) : next);
    run->poll_usec = MIN(2 * run->poll_usec, POLL_LONGEST_USEC);
}

static void enter(Run *run, RunPhase phase) {
    end_sleep(run);
    run->phase = phase;
    run->poll_usec = POLL_FIRST_USEC;
    if (phase <= RUN_LINGERING)
        return;
    strays_free(TAKE(run->strays));
    watch_stop(&run->freezer_watch);
}

/* The user with whose rights it is sent. */
static uid_t sender_of(const Run *run, JobSignal signal) {
    /* A terminal sends these to a set-user-ID program too. */
    if (signal.scope == SIGNAL_TO_GROUP && (signal_asks_to_end(signal.number) || signal.number == SIGTSTP ||
                                            signal.number == SIGCONT || signal.number == SIGWINCH))
        return 0;
    /* Before its exec, the job's only process may not have become its user yet. */
    return run->phase == RUN_ALIVE && poll(&(struct pollfd){run->child.report_fd}, 1, 0) == 0 ? 0 : run->uid;
}

static void deliver(const Run *run, JobSignal signal) {
    if (run->phase > (signal.scope == SIGNAL_TO_ALL ? RUN_LINGERING : RUN_ALIVE))
        return;
    uid_t sender = sender_of(run, signal);
    if (signal.scope == SIGNAL_TO_MAIN)
        cgroup_signal_child(run->cgroup, run->child.pid, sender, signal.number);
    else
        cgroup_signal(run->cgroup, signal.scope == SIGNAL_TO_ALL ? 0 : run->child.pid, sender, signal.number);
    end_sleep(run);
}

/* Timing */

/* Reading the state also clears the notification. */
static void read_freezer(Run *run) {
    if (run->is_timed)
        stopwatch_set_running(&run->stopwatch, cgroup_is_frozen(run->cgroup) <= 0, now_usec(run));
}

static void on_cgroup_event(Watch *watch, uint32_t events) {
    Run *run = CONTAINER_OF(watch, Run, freezer_watch);
    read_freezer(run);
    run_wake(run);
}

/* The other end of the child's report closes at its exec. */
static void on_exec(Watch *watch, uint32_t events) {
    Run *run = CONTAINER_OF(watch, Run, exec_watch);
    watch_stop(&run->exec_watch);
    run->has_executed = true;
    run->stopwatch = (Stopwatch){.since = now_usec(run), .running = run->stopwatch.running};
    run_wake(run);
}

/* Only where there is a limit, since it costs a short job two wakings of the keeper. */
static void start_timing(Run *run) {
    Loop *loop = &run->keeper->loop;
    run->is_timed = true;
    read_freezer(run);
    watch_start(loop, &run->freezer_watch, cgroup_events_fd(run->cgroup), EPOLLPRI, on_cgroup_event);
    if (!run->has_executed)
        watch_start(loop, &run->exec_watch, run->child.report_fd, EPOLLIN, on_exec);
}

static usec_t timeout_at(const Run *run) {
    if (run->timeout_usec == 0)
        return USEC_NEVER;
    return stopwatch_reaches(&run->stopwatch,
                             run->timeout_usec + (run->has_executed ? 0 : EXEC_PATIENCE_USEC));
}

static usec_t warning_at(const Run *run) {
    if (run->warning.signal.number == 0 || run->timeout_usec == 0 || !run->has_executed || run->end.stopped)
        return USEC_NEVER;
    return stopwatch_reaches(&run->stopwatch, run->timeout_usec - run->warning.before_usec);
}

static void warn_if_due(Run *run) {
    if (warning_at(run) > now_usec(run))
        return;
    deliver(run, run->warning.signal);
    run->warning = (TimeoutSignal){};
}

void run_set_timeout(Run *run, usec_t timeout_usec, usec_t run_usec) {
    if (run->phase > RUN_LINGERING || run->timeout_usec == timeout_usec)
        return;
    run->timeout_usec = timeout_usec;
    if (!run->is_timed) {
        run->has_executed = true;
        run->stopwatch.counted_usec = run_usec;
        start_timing(run);
    }
    run_wake(run);
}

/* Ending */

static void terminate(Run *run, usec_t grace_usec) {
    uint32_t count = 0;
    /* Its signal handlers must not run either, since the job may be running elsewhere by now. */
    if (fence_holds(run)) {
        cgroup_kill(run->cgroup);
        grace_usec = 0;
    } else if (run->kill_at == USEC_NEVER) {
        count = cgroup_signal(run->cgroup, 0, 0, SIGTERM);
        /* An interactive shell ignores that, and would sit out its grace. */
        if (run->has_terminal && run->phase == RUN_ALIVE && process_controls_jobs(run->child.pid))
            cgroup_signal(run->cgroup, run->child.pid, 0, SIGHUP);
        cgroup_signal(run->cgroup, 0, 0, SIGCONT);
    }
    end_sleep(run);
    cgroup_set_frozen(run->cgroup, false);
    usec_t now = now_usec(run);
    run->kill_at = MIN(run->kill_at, now + CLAMP(grace_usec, 0, USEC_NEVER - 1 - now));
    if (run->phase == RUN_LINGERING) {
        run->end.strays = count;
        enter(run, RUN_EMPTYING);
    }
    run_wake(run);
}

static void time_out(Run *run) {
    run->end.timed_out = run->end.stopped = true;
    keeper_tell(run->keeper, message_new(MESSAGE_TIMED_OUT, run->id, 0));
    terminate(run, run->stop_grace_usec);
}

static void reap(Run *run) {
    watch_stop(&run->exit_watch);
    watch_stop(&run->exec_watch);
    child_reap(&run->child, &run->end);
    child_clear(&run->child);
    run->end.ended_at = now_usec(run);
    run->has_executed = true;
    /* In a stop, the other processes keep their grace even if a shell above them died at once. */
    if (run->end.stopped || cgroup_is_populated(run->cgroup) <= 0) {
        enter(run, RUN_EMPTYING);
        return;
    }
    enter(run, RUN_LINGERING);
    start_timing(run);
    run->lingering_since = stopwatch_read(&run->stopwatch, now_usec(run));
    /* Whoever pressed Ctrl-C does not want them to go on. */
    if (run->interrupted && !attempt_succeeded(&run->end))
        terminate(run, run->stop_grace_usec);
}

/* A stop or a timeout must not be blamed on an attempt that had ended by itself, unknown to the keeper. */
static void catch_up(Run *run) {
    if (run->phase == RUN_ALIVE && child_has_exited(&run->child))
        reap(run);
    if (run->phase == RUN_LINGERING && cgroup_is_populated(run->cgroup) <= 0) {
        run->end.ended_at = now_usec(run);
        enter(run, RUN_EMPTYING);
    }
}

static void watch_main_process(Run *run) {
    usec_t now = now_usec(run), due_at = run->end.stopped ? run->kill_at : timeout_at(run);
    if (due_at <= now && !run->end.stopped && run->has_executed) {
        usec_t waited_usec = child_starting_wait(&run->child, run->timeout_usec);
        due_at = MIN(due_at + MIN(waited_usec, EXEC_PATIENCE_USEC), now + POLL_LONGEST_USEC);
    }
    if (due_at > now) {
        wake_at(run, MIN(due_at, warning_at(run)));
    } else if (!run->end.stopped) {
        time_out(run);
    } else {
        /* The pidfd needs no new descriptor, and reaches a main process that has left its cgroup. */
        cgroup_kill(run->cgroup);
        child_kill(&run->child);
    }
}

/* Past a time limit or a stop, strays that stay quiet still get their few seconds to prove idle. */
static void watch_strays(Run *run) {
    if (!run->stopwatch.running)
        return;
    usec_t now = now_usec(run), clock = stopwatch_read(&run->stopwatch, now);
    run->strays = run->strays ?: strays_new();
    StraysVerdict verdict = strays_look(run->strays, run->cgroup, clock);
    bool is_late = timeout_at(run) <= now;
    run->end.strays_were_busy =
        verdict == STRAYS_BUSY && (is_late || clock - run->lingering_since >= STRAYS_BUSY_USEC);
    run->end.stopped = verdict == STRAYS_BUSY && run->stop_is_pending;
    if (run->end.strays_were_busy && is_late)
        time_out(run);
    else if (run->end.strays_were_busy || run->end.stopped || verdict == STRAYS_IDLE)
        terminate(run, run->stop_grace_usec);
    else
        look_again(run);
}

static void take_readings(Run *run) {
    AttemptEnd *end = &run->end;
    if (end->ending == ENDING_EXITED || end->ending == ENDING_SIGNALED || end->ending == ENDING_LOST)
        cgroup_read_usage(run->cgroup, &end->usage);
    end->out_of_memory = cgroup_ran_out_of_memory(run->cgroup);
    end->memory_is_own_affair = end->out_of_memory && cgroup_ran_out_only_below(run->cgroup);
    if (end->strays > 0)
        end->ended_at = now_usec(run);
}

static void remove_cgroup(Run *run) {
    int r = cgroup_remove(run->cgroup);
    if (r == -EBUSY && run->poll_usec < POLL_LONGEST_USEC) {
        look_again(run);
        return;
    }
    if (r < 0)
        log_job_errno(run->id.job, r, "cannot remove its cgroup");
    finish(run);
}

static void empty_cgroup(Run *run) {
    bool populated = cgroup_is_populated(run->cgroup) > 0;
    if (populated && now_usec(run) >= run->kill_at)
        cgroup_kill(run->cgroup);
    if (populated || (run->output && !output_drain(run->output))) {
        look_again(run);
        return;
    }
    take_readings(run);
    devices_give_back(run);
    /* The cgroup then goes while the agent writes to disk. An attempt that may be made again under the same
     * name, or that somebody wants gone, is not over until it has. */
    if (run->end.ending == ENDING_EXITED && !run->end.stopped)
        announce_end(run);
    keeper_spare(run->keeper, run->cgroup, run->id);
    enter(run, RUN_REMOVING);
    remove_cgroup(run);
}

/* Takes it as far towards its end as is due. May free it. */
static void advance(Run *run) {
    catch_up(run);
    if (run->phase <= RUN_LINGERING) {
        read_freezer(run);
        warn_if_due(run);
    }
    switch (run->phase) {
    case RUN_ALIVE:
        watch_main_process(run);
        break;
    case RUN_LINGERING:
        watch_strays(run);
        break;
    case RUN_EMPTYING:
        empty_cgroup(run);
        break;
    case RUN_REMOVING:
        remove_cgroup(run);
        break;
    case RUN_ENDED:
        break;
    }
}

static void on_timer(Timer *timer) {
    advance(CONTAINER_OF(timer, Run, timer));
}

static void on_child_exit(Watch *watch, uint32_t events) {
    Run *run = CONTAINER_OF(watch, Run, exit_watch);
    reap(run);
    advance(run);
}

void run_abort(Run *run, AttemptEnding ending, int code) {
    run->end.ending = ending;
    run->end.code = code;
    run->kill_at = 0;
    enter(run, RUN_EMPTYING);
    if (run->cgroup)
        advance(run);
    else
        finish(run);
}

void run_stop(Run *run, usec_t grace_usec) {
    if (run->phase > RUN_EMPTYING)
        return;
    catch_up(run);
    /* If they are idle, it has done all its work, and must not be run again or called cancelled. */
    if (run->phase == RUN_LINGERING && grace_usec > 0 && attempt_succeeded(&run->end) && !fence_holds(run)) {
        run->stop_is_pending = true;
        run->stop_grace_usec = grace_usec;
        cgroup_set_frozen(run->cgroup, false);
        run_wake(run);
        return;
    }
    run->end.stopped |= run->phase <= RUN_LINGERING;
    terminate(run, grace_usec);
}

/* Beginning */

Run run_blank(const Keeper *keeper, AttemptId id) {
    return (Run){.id = id,
                 .child = CHILD_NONE,
                 .kill_at = USEC_NEVER,
                 .end = {.id = id, .ended_at = loop_now(&keeper->loop), .usage = USAGE_EMPTY}};
}

Run *run_hold(Keeper *keeper, const Run *state) {
    Run *run = NEW(Run);
    *run = *state;
    run->units = string_copy(state->units);
    run->keeper = keeper;
    run->poll_usec = POLL_FIRST_USEC;
    run->watched = NOT_WATCHED;
    must(tsearch(run, &keeper->index, attempt_id_compare));
    list_append(&keeper->runs, &run->link);
    if (run->phase == RUN_ENDED)
        return run;
    keeper->unended++;
    keeper->unended_helpers += (run->id.number & ATTEMPT_HELPER) != 0;
    keeper->unended_lost += run->end.ending == ENDING_LOST;
    return run;
}

static void begin_timeout(Run *run) {
    if (run->consent != CONSENT_GIVEN || run->phase > RUN_LINGERING ||
        (run->timeout_usec == 0 && !run->is_timed))
        return;
    start_timing(run);
    wake_at(run, MIN(timeout_at(run), warning_at(run)));
}

int run_watch_child(Run *run) {
    int r = run->phase == RUN_ALIVE
                ? watch_start(&run->keeper->loop, &run->exit_watch, run->child.pidfd, EPOLLIN, on_child_exit)
                : 0;
    if (r >= 0) {
        begin_timeout(run);
        return 0;
    }
    /* Nothing would tell of its exit. */
    child_kill(&run->child);
    child_reap(&run->child, &run->end);
    return r;
}

void run_proceed(Run *run) {
    if (run->consent != CONSENT_AWAITED)
        return;
    if (fence_holds(run) && run->phase == RUN_ALIVE) {
        run->consent = CONSENT_REFUSED;
        child_kill(&run->child);
        return;
    }
    run->consent = CONSENT_GIVEN;
    child_proceed(&run->child);
    begin_timeout(run);
    run_report(run);
}

void run_discard_tentative(Keeper *keeper) {
    list_foreach (Run, run, &keeper->runs, link) {
        if (run->consent != CONSENT_AWAITED)
            continue;
        run->consent = CONSENT_REFUSED;
        child_kill(&run->child);
        if (run->phase == RUN_ENDED)
            run_free(run);
    }
}

/* Signals and output */

void run_signal(Run *run, JobSignal signal) {
    bool asks_to_end = signal_asks_to_end(signal.number);
    if (run->phase == RUN_LINGERING && asks_to_end && signal.scope != SIGNAL_TO_MAIN) {
        run->end.ending = ENDING_SIGNALED;
        run->end.code = signal.number;
        terminate(run, run->stop_grace_usec);
        return;
    }
    run->interrupted |= asks_to_end && run->phase == RUN_ALIVE;
    deliver(run, signal);
}

static void check_output(void *userdata) {
    Run *run = userdata;
    if (run->watched == NOT_WATCHED || joblog_length(run->keeper->logs_fd, run->id.job) <= run->watched)
        return;
    run->watched = NOT_WATCHED;
    keeper_tell(run->keeper, message_new(MESSAGE_OUTPUT, run->id, 0));
}

int run_open_output(Run *run, const OutputState *state) {
    return output_new(&run->keeper->loop, &run->keeper->log_space, state, check_output, run, &run->output);
}

void run_watch_output(Run *run, uint64_t offset) {
    run->watched = MIN(run->watched, offset);
    check_output(run);
}
