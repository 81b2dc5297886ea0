#include "agent/exec/run.h"

#include <sys/epoll.h>

#include "agent/exec/keeper.h"
#include "agent/exec/logs.h"
#include "agent/exec/measure.h"
#include "agent/exec/spawn.h"
#include "agent/exec/wait_ties.h"
#include "agent/results/results.h"
#include "agent/sleep/sleeper.h"
#include "agent/state/module.h"
#include "agent/state/shortage.h"
#include "base/log.h"
#include "core/service.h"

/* A freeze usually completes at once, but its notification can be 10 ms late: look a few times first. */
#define FREEZE_POLL_USEC 250
#define FREEZE_POLL_FOR_USEC (10 * USEC_PER_MSEC)

/* A job's cgroup is opened when it is first needed, or else within this time: before descriptors can run out,
 * but too late for the shortest jobs. */
#define OPEN_USEC (20 * USEC_PER_MSEC)

typedef struct Runs {
    List all;
    size_t tentative; /* not yet told to proceed, even if they have been freed */
    usec_t open_at;   /* the cgroups that are still unopened; 0 for none */
} Runs;

const List *runs_all(const Agent *agent) {
    return &agent->runs->all;
}

Run *run_obtain(Agent *agent, Job *job) {
    if (!job->run) {
        Run *run = NEW(Run);
        *run = (Run){
            .agent = agent, .job = job, .applied = {.weight = -1, .timeout_usec = -1}, .stdio = {-1, -1, -1}};
        list_append(&agent->runs->all, &run->of_agent);
        job->run = run;
    }
    return job->run;
}

void run_close_stdio(Run *run) {
    for (size_t i = 0; i < COUNT_OF(run->stdio); i++)
        close_later(take_fd(&run->stdio[i]), run->job->user->uid);
}

void run_reset(Run *run) {
    sd_event_source_disable_unref(run->applied.freeze_watch);
    cgroup_free(run->applied.cgroup);
    run->applied = (Applied){.weight = -1, .timeout_usec = -1};
}

void run_free(Run *run) {
    if (!run)
        return;
    run_reset(run);
    run_close_stdio(run);
    wait_ties_free(run->wait_ties);
    sd_event_source_disable_unref(run->client_watch);
    list_remove(&run->agent->runs->all, &run->of_agent);
    run->job->run = NULL;
    free(run);
}

/* False if it is to be tried again. A cgroup that has gone is no fault: the keeper's report of the end is on
 * its way. */
static bool report(Run *run, int r, const char *what) {
    if (r < 0 && r != -ENOENT && r != -EOPNOTSUPP)
        log_job_errno(run->job->id, r, "cannot %s", what);
    if (is_shortage(-r))
        run->retry_at = agent_now() + SHORTAGE_RETRY_USEC;
    return !is_shortage(-r);
}

static void stop_watching(Applied *applied) {
    applied->freeze_watch = sd_event_source_disable_unref(applied->freeze_watch);
}

static void check_freeze(Run *run) {
    int r = cgroup_is_frozen(run->applied.cgroup);
    if (r > 0)
        run->applied.freezer = FREEZER_FROZEN;
    if (r != 0)
        stop_watching(&run->applied);
    core_set_freezing(run->job, r == 0, agent_now());
}

static int on_cgroup_event(sd_event_source *source, int fd, uint32_t events, void *run) {
    check_freeze(run);
    return 0;
}

static void freeze(Run *run) {
    Applied *applied = &run->applied;
    if (!report(run, cgroup_set_frozen(applied->cgroup, true), "freeze it")) {
        core_set_freezing(run->job, true, agent_now());
        return;
    }
    applied->freezer = FREEZER_ASKED;
    applied->freeze_asked_at = agent_now();
    run_measure(run);
    check_freeze(run);
    if (applied->freezer == FREEZER_ASKED)
        sd_event_add_io(run->agent->event, &applied->freeze_watch, cgroup_events_fd(applied->cgroup),
                        EPOLLPRI, on_cgroup_event, run);
}

static void thaw(Run *run) {
    int r = cgroup_set_frozen(run->applied.cgroup, false);
    report(run, r, "thaw it");
    if (r >= 0)
        run->applied.freezer = FREEZER_THAWED;
    stop_watching(&run->applied);
}

Cgroup *run_cgroup(Run *run) {
    Applied *applied = &run->applied;
    applied->is_unopened = false;
    if (!applied->cgroup && applied->phase == RUN_ALIVE)
        report(run,
               cgroup_open(keeper_link_info(run->agent->keeper)->tree, run_attempt(run), &applied->cgroup),
               "open its cgroup");
    return applied->cgroup;
}

static void note_sleep(Run *run, bool is_asleep) {
    Applied *applied = &run->applied;
    bool has_fallen_asleep = is_asleep && applied->freezer != FREEZER_FROZEN;
    applied->freezer = is_asleep ? FREEZER_FROZEN : FREEZER_THAWED;
    applied->is_asleep = is_asleep;
    if (!has_fallen_asleep)
        return;
    applied->freeze_asked_at = agent_now();
    run_measure(run);
}

/* Only the keeper freezes a service for sleep, since a write from here could cross with its wake-up. So it is
 * the keeper's word that counts, and not the store's. Returns what is left to do to the freezer. */
static Action steer_service(Run *run, Action action) {
    Applied *applied = &run->applied;
    bool must_freeze = action == ACTION_FREEZE && run->job->progress.why != WHY_ASLEEP;
    bool is_asleep = keeper_link_is_asleep(run->agent->keeper, run_attempt(run));
    Sleeper *sleeper = sleeper_find(run->agent, run_attempt(run));
    if (sleeper) {
        sleeper_suspend(sleeper, must_freeze);
        sleeper_keep_awake(sleeper, service_kept_awake_by(run->job));
    }
    if (is_asleep || applied->is_asleep)
        note_sleep(run, is_asleep);
    bool keeper_has_freezer = is_asleep || (sleeper && sleeper_has_freezer(sleeper));
    applied->awaits_rouse = must_freeze && keeper_has_freezer;
    if (keeper_has_freezer || action == ACTION_STOP)
        return ACTION_WAIT;
    return must_freeze ? ACTION_FREEZE : ACTION_RUN;
}

/* Writes the difference between what is wanted and what is applied. */
static void steer(Run *run) {
    Applied *applied = &run->applied;
    bool is_as_spawned = applied->is_unopened && applied->weight == run->job->weight &&
                         applied->freezer == FREEZER_THAWED && job_action(run->job) == ACTION_RUN;
    if (is_as_spawned || !run_cgroup(run))
        return;
    if (applied->weight != run->job->weight &&
        report(run, cgroup_set_weight(applied->cgroup, run->job->weight), "set its weight"))
        applied->weight = run->job->weight;
    Action action = job_action(run->job);
    if (run->job->terms.service)
        action = steer_service(run, action);
    if (action == ACTION_FREEZE && applied->freezer <= FREEZER_THAWED)
        freeze(run);
    else if (action == ACTION_RUN && applied->freezer != FREEZER_THAWED &&
             !job_is_fenced(run->agent, run->job))
        thaw(run);
}

void runs_unfence(Agent *agent) {
    list_foreach (Run, run, runs_all(agent), of_agent) {
        if (!run->job->leased || run->applied.phase != RUN_ALIVE || job_action(run->job) != ACTION_RUN)
            continue;
        run->applied.freezer = FREEZER_UNKNOWN;
        steer(run);
    }
}

bool run_decide(Agent *agent, const Decision *decision) {
    Job *job = decision->job;
    if (!job_is_started(job) && !job->run)
        return false;
    Run *run = run_obtain(agent, job);
    run->decided_in = agent->flush_count;
    bool ends = decision->action == ACTION_STOP && run->applied.phase == RUN_UNSPAWNED;
    if (ends)
        core_exited(agent->core, job, OUTCOME_STOPPED, job->progress.since, agent_now());
    else
        steer(run);
    return ends;
}

void run_saved(Run *run) {
    if (!run)
        return;
    if (run->has_end)
        keeper_link_release(run->agent->keeper, run->end.id);
    run->has_end = false;
    if (job_is_ended(run->job) || (!job_is_started(run->job) && !run->attached))
        run_free(run);
}

void run_started(Run *run, pid_t pid) {
    /* After a restart the keeper repeats itself, about attempts that this agent did not spawn. */
    if (run->applied.weight >= 0)
        log_job_event(run->job->id, run->job->user->uid, "attempt %" PRIu32 " started as process %d",
                      run_attempt(run).number, pid);
    run->applied.phase = RUN_ALIVE;
    run->applied.pid = pid;
    run->applied.is_unopened = true;
    run->agent->runs->open_at = run->agent->runs->open_at ?: agent_now() + OPEN_USEC;
    run_close_stdio(run);
    steer(run);
    logs_wake(run->agent, run->job->id);
}

/* Nothing ran, so the same attempt can be tried again when the host has recovered. */
static bool retry_later(Run *run, int cause) {
    /* The keeper's word for a device file that has only just gone. */
    bool may_pass = is_shortage(cause) || cause == ENODEV;
    if (!may_pass || run->job->progress.stop != STOP_NONE || run->shortages == SHORTAGES_MAX)
        return false;
    /* A `nigh run` hands over its streams only once, and they went with the process that could not exec. */
    if (run->attached && !run->job->detached && run->stdio[0] < 0)
        return false;
    if (run->shortages++ == 0)
        log_write(LOG_WARNING, run->job->id, 0, "cannot start it yet: %s", start_failure_text(cause));
    run->shortage = cause;
    run->retry_at = agent_now() + SHORTAGE_RETRY_USEC;
    keeper_link_release(run->agent->keeper, run_attempt(run));
    return true;
}

static Outcome outcome_of(const AttemptEnd *end) {
    if (end->ending == ENDING_LOST)
        return OUTCOME_LOST;
    if (end->stopped)
        return OUTCOME_STOPPED;
    return attempt_succeeded(end) ? OUTCOME_SUCCESS : OUTCOME_FAILURE;
}

static void log_end(const Run *run) {
    const AttemptEnd *end = &run->end;
    char how[64] = "could not start";
    if (end->ending == ENDING_LOST)
        snprintf(how, sizeof(how), "was lost");
    else if (end->ending == ENDING_EXITED)
        snprintf(how, sizeof(how), "exited with status %d", end->code);
    else if (end->ending == ENDING_SIGNALED)
        snprintf(how, sizeof(how), "was killed by signal %d", end->code);
    log_job_event(run->job->id, run->job->user->uid, "attempt %" PRIu32 " %s%s", end->id.number, how,
                  end->out_of_memory ? ", out of memory" : "");
}

static void on_result_copied(Agent *agent, const AttemptEnd *end) {
    const Job *job = core_find_job(agent->core, end->id.job);
    if (job && job->run)
        run_ended(job->run, end);
}

void run_ended(Run *run, const AttemptEnd *end) {
    if (results_hold_end(run->agent, run->job->user->uid, end, on_result_copied))
        return;
    run_reset(run);
    if (end->ending == ENDING_NO_RESOURCES && retry_later(run, end->code))
        return;
    run->has_end = true;
    run->end = *end;
    run->charge = run_charge(run);
    run->shortages = 0;
    if (end->timed_out)
        core_time_out(run->agent->core, run->job, agent_now());
    if (end->stopped && end->stop_note > 0)
        core_restore_stop(run->agent->core, run->job, (Stop)(end->stop_note % STOP_COUNT),
                          (Why)(end->stop_note / STOP_COUNT), agent_now());
    /* A stop that the core did not ask for is the keeper's own, on its way down. */
    if (end->stopped && run->job->progress.stop == STOP_NONE)
        run->end.ending = ENDING_LOST;
    log_end(run);
    run_measure_end(run, end);
    run->agent->core->wall_offset_usec = wall_offset(); /* for the pause before a retry */
    core_exited(run->agent->core, run->job, outcome_of(&run->end), end->ended_at, agent_now());
}

static bool is_due(const Run *run) {
    return run->applied.phase == RUN_UNSPAWNED && run->retry_at == 0 && job_action(run->job) == ACTION_RUN &&
           keeper_is_saved(run->agent) && !run->job->detached;
}

void runs_prepare(Agent *agent) {
    /* A keeper that is to be replaced must have a moment with nothing in it. */
    if (transaction_retry_at(agent) > 0 || keeper_is_first_release(agent))
        return;
    list_foreach (Run, run, runs_all(agent), of_agent) {
        if (!run->job->unsaved || !is_due(run) || run_spawn(run, true) < 0)
            continue;
        run->applied.tentative = true;
        run->applied.weight = run->job->weight;
        agent->runs->tentative++;
    }
}

static void spawn(Run *run) {
    int weight = run->applied.tentative ? run->applied.weight : run->job->weight;
    int r = run->applied.tentative ? 0 : run_spawn(run, false);
    if (r == -EINPROGRESS)
        return;
    if (r < 0) {
        run_ended(run, &(AttemptEnd){run_attempt(run), ENDING_NO_RESOURCES, -r, .ended_at = agent_now(),
                                     .usage = USAGE_EMPTY});
        return;
    }
    if (run->applied.tentative) {
        keeper_link_proceed(run->agent->keeper, run_attempt(run));
        run->agent->runs->tentative--;
    }
    run->applied = (Applied){.phase = RUN_SPAWNING,
                             .weight = weight,
                             .controls = CONTROLS_NEW,
                             .freezer = FREEZER_THAWED,
                             .timeout_usec = run->job->terms.timeout_usec};
}

static usec_t run_proceed(Run *run, usec_t now) {
    Applied *applied = &run->applied;
    if (job_action(run->job) == ACTION_STOP && applied->phase != RUN_UNSPAWNED && !applied->stop_sent) {
        applied->stop_sent = true;
        keeper_link_stop(run->agent->keeper, run_attempt(run), run->agent->config.stop_grace_usec,
                         run_stop_note(run->job->progress.stop, run->job->progress.why));
    }
    if (applied->phase != RUN_UNSPAWNED && applied->timeout_usec != run->job->terms.timeout_usec) {
        applied->timeout_usec = run->job->terms.timeout_usec;
        keeper_link_set_timeout(run->agent->keeper, run_attempt(run), applied->timeout_usec,
                                job_attempt_usec(run->job, now));
    }
    if (run->retry_at > 0 && run->retry_at <= now) {
        run->retry_at = 0;
        steer(run);
    } else if (run->job->terms.service && run->retry_at == 0) {
        /* What the keeper does, and who waits for its locks, changes without a decision. */
        steer(run);
    }

    if (is_due(run) && !run->job->unsaved && !run->job->progressed)
        spawn(run);
    else if (applied->tentative)
        run_reset(run);
    if (applied->freezer == FREEZER_ASKED && now < applied->freeze_asked_at + FREEZE_POLL_FOR_USEC) {
        check_freeze(run);
        if (applied->freezer == FREEZER_ASKED)
            return now + FREEZE_POLL_USEC;
    }
    return run->retry_at ?: USEC_NEVER;
}

static usec_t open_cgroups(Agent *agent, usec_t now) {
    Runs *self = agent->runs;
    if (self->open_at == 0 || self->open_at > now)
        return self->open_at ?: USEC_NEVER;
    self->open_at = 0;
    list_foreach (Run, run, &self->all, of_agent) {
        if (run->applied.is_unopened)
            run_cgroup(run);
    }
    return USEC_NEVER;
}

static usec_t runs_proceed(Agent *agent, usec_t now) {
    usec_t next = open_cgroups(agent, now);
    list_foreach (Run, run, runs_all(agent), of_agent) {
        usec_t again = run_proceed(run, now);
        next = MIN(next, again);
        if (run->applied.cgroup) {
            again = controls_apply(agent, run->job, run->applied.cgroup, &run->applied.controls, now);
            next = MIN(next, again);
        }
    }
    if (agent->runs->tentative > 0)
        keeper_link_discard(agent->keeper);
    agent->runs->tentative = 0;
    return next;
}

static bool runs_are_applying(const Call *call) {
    list_foreach (Run, run, runs_all(call->agent), of_agent) {
        const Applied *applied = &run->applied;
        if (run->decided_in == call->flush &&
            (applied->phase == RUN_SPAWNING || applied->freezer == FREEZER_ASKED || applied->awaits_rouse ||
             applied->stop_sent))
            return true;
    }
    return false;
}

bool runs_await_keeper(const Agent *agent) {
    list_foreach (Run, run, runs_all(agent), of_agent) {
        if (run->applied.phase == RUN_SPAWNING)
            return true;
    }
    return false;
}

static void runs_free(Agent *agent) {
    list_foreach (Run, run, runs_all(agent), of_agent) {
        run_free(run);
    }
}

const Module runs_module = {
    .state = {offsetof(Agent, runs), sizeof(Runs)},
    .free = runs_free,
    .proceed = runs_proceed,
    .is_applying = runs_are_applying,
};
