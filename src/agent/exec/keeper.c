#include "agent/exec/keeper.h"

#include <sys/resource.h>
#include <systemd/sd-daemon.h>

#include "agent/controls/devices.h"
#include "agent/exec/logs.h"
#include "agent/exec/pools.h"
#include "agent/exec/run.h"
#include "agent/exec/unknown_jobs.h"
#include "agent/helpers/helper.h"
#include "agent/sleep/sleeper.h"
#include "agent/state/module.h"
#include "base/log.h"
#include "host/manager.h"

typedef struct KeeperTie {
    struct rlimit inherited_files;
    bool unsaved;
    bool cannot_restart; /* though it is outdated */
} KeeperTie;

static int keeper_join(Agent *agent, Error *error);

/* NULL for an attempt whose end is stored already, or that this store has never heard of. */
static Run *run_of(Agent *agent, AttemptId id) {
    Job *job = core_find_job(agent->core, id.job);
    Run *run = job ? job->run : NULL;
    return run && run->applied.phase != RUN_UNSPAWNED && job->progress.attempt == id.number ? run : NULL;
}

static void on_started(void *userdata, AttemptId id, pid_t pid) {
    Agent *agent = userdata;
    if (id.number & ATTEMPT_HELPER) {
        helper_started(agent, id);
        return;
    }
    Run *run = run_of(agent, id);
    if (run)
        run_started(run, pid);
    else
        unknown_job_started(agent, id, pid);
}

static void on_ended(void *userdata, const AttemptEnd *end) {
    Agent *agent = userdata;
    Run *run = run_of(agent, end->id);
    if (run)
        run_ended(run, end);
    else if (end->id.number & ATTEMPT_HELPER)
        helper_ended(agent, end);
    else
        unknown_job_ended(agent, end);
}

static void on_dormant(void *userdata, AttemptId id) {
    Agent *agent = userdata;
    Run *run = run_of(agent, id);
    if (run)
        run->applied.phase = RUN_DORMANT;
    else
        keeper_link_stop(agent->keeper, id, 0, 0);
}

/* The last agent may have died before it could say that the service had ended. */
static void on_has_ports(void *userdata, JobId id) {
    Agent *agent = userdata;
    const Job *job = core_find_job(agent->core, id);
    if (!job || job_is_ended(job))
        keeper_link_unlisten(agent->keeper, id);
}

static void on_timed_out(void *userdata, AttemptId id) {
    Agent *agent = userdata;
    const Run *run = run_of(agent, id);
    if (run)
        core_time_out(agent->core, run->job, agent_now());
}

static void on_output(void *agent, JobId job) {
    logs_wake(agent, job);
}

static void on_sleep(void *userdata, AttemptId target, const SleepReport *report) {
    Agent *agent = userdata;
    MODULES_CALL(agent, sleep_reported, target, report);
}

static void on_job_report(void *userdata, AttemptId id, const char *line, usec_t at) {
    Agent *agent = userdata;
    MODULES_CALL(agent, job_reported, id, line, at);
}

static void on_traffic(void *agent, AttemptId target, const int *handles) {
    sleepers_take_probes(agent, target, handles);
}

static void on_devices(void *agent, int64_t serial, const Strv *report) {
    devices_reported(agent, serial, report);
}

static void on_unfenced(void *agent) {
    runs_unfence(agent);
}

void keeper_rejoin(Agent *agent) {
    list_foreach (Run, run, runs_all(agent), of_agent) {
        RunPhase phase = run->applied.phase;
        run_reset(run);
        run->applied.phase = MIN(phase, RUN_SPAWNING);
    }
    keeper_link_free(TAKE(agent->keeper));
    helpers_lose(agent);
    sleepers_lose_keeper(agent);
    unknown_jobs_forget(agent);
    if (agent->leaving == LEAVING_KEEPER) {
        sd_event_exit(agent->event, 0);
        return;
    }
    /* The wait blocks the loop, so it needs the watchdog's whole period. */
    sd_notify(false, "WATCHDOG=1");
    Error error;
    int r = keeper_join(agent, &error);
    if (r < 0) {
        log_error("%s", error.message);
        keeper_link_free(TAKE(agent->keeper));
        sd_event_exit(agent->event, r != -ECANCELED);
        return;
    }
    MODULES_CALL(agent, keeper_replaced, agent_now());
}

static void on_keeper_gone(void *userdata) {
    Agent *agent = userdata;
    if (agent->leaving != LEAVING_KEEPER)
        log_warning("the keeper has gone, and the running jobs with it; %s another",
                    agent->source.join_keeper ? "waiting for" : "starting");
    keeper_rejoin(agent);
}

bool keeper_holds(const KeeperInfo *keeper, AttemptId id) {
    return keeper->held_count > 0 &&
           bsearch(&id, keeper->held, keeper->held_count, sizeof(id), attempt_id_compare);
}

/* A keeper forgets an attempt only once its end is stored. So one that the same keeper does not hold was
 * never spawned, and can be now; under another keeper, nobody knows what became of it. */
static void square_jobs(Agent *agent, const KeeperInfo *keeper, bool same_keeper) {
    size_t count = 0;
    CLEANUP(freep) Job **jobs = NEW_ARRAY(Job *, agent->core->started.count);
    list_foreach (Job, job, &agent->core->started, started) {
        jobs[count++] = job;
    }
    for (size_t i = 0; i < count; i++) {
        bool known_unspawned =
            jobs[i]->run && agent->flush_count > 0 && jobs[i]->run->applied.phase == RUN_UNSPAWNED;
        Run *run = run_obtain(agent, jobs[i]);
        if (keeper_holds(keeper, run_attempt(run)))
            run->applied.phase = RUN_SPAWNING;
        else if (same_keeper || known_unspawned)
            run->applied.phase = RUN_UNSPAWNED;
        else
            run_ended(run, &(AttemptEnd){run_attempt(run), ENDING_LOST, .ended_at = jobs[i]->progress.since,
                                         .usage = USAGE_EMPTY});
    }
}

static int keeper_join(Agent *agent, Error *error) {
    static const KeeperHandlers handlers = {
        .started = on_started,
        .ended = on_ended,
        .timed_out = on_timed_out,
        .output = on_output,
        .gone = on_keeper_gone,
        .sleep = on_sleep,
        .dormant = on_dormant,
        .has_ports = on_has_ports,
        .traffic = on_traffic,
        .devices = on_devices,
        .job_report = on_job_report,
        .unfenced = on_unfenced,
    };
    KeeperOptions options = {.state_dir = agent->config.state_dir,
                             .probes = agent->config.probes,
                             .join_only = agent->source.join_keeper};

    /* Jobs inherit the keeper's limits, so it must not get the agent's raised one. */
    setrlimit(RLIMIT_NOFILE, &agent->keeper_tie->inherited_files);
    int r = keeper_link_open(agent->event, &options, &handlers, agent, &agent->keeper, error);
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){agent->keeper_tie->inherited_files.rlim_max,
                                              agent->keeper_tie->inherited_files.rlim_max});
    if (r < 0)
        return r;

    const KeeperInfo *keeper = keeper_link_info(agent->keeper);
    agent->core->driver_times_out = !keeper_is_first_release(agent);
    if (!keeper->probes_error && !agent->config.probes)
        log_warning("probes = no takes effect when the keeper next starts");
    if (keeper->probes_error && agent->config.probes)
        log_warning("usage comes from cgroup counters, because eBPF cannot be used: %s",
                    keeper->probes_error);
    if (!tree_info(keeper->tree)->weights)
        log_warning("there is no CPU controller here, so weights have no effect; see `nigh doctor`");
    r = pools_enforce(agent, &agent->config, error);
    if (r < 0) {
        /* A keeper with nothing to keep would outlive the refusal, and with it its cgroups. */
        if (keeper->held_count == 0 && !agent->source.join_keeper)
            keeper_link_quit(agent->keeper);
        return r;
    }
    devices_configure(agent, true);
    agent->keeper_tie->unsaved = (uint64_t)store_get_number(agent->store, "keeper") != keeper->instance;
    square_jobs(agent, keeper, !agent->keeper_tie->unsaved);
    return 0;
}

static int keeper_restore(Agent *agent, Error *error) {
    getrlimit(RLIMIT_NOFILE, &agent->keeper_tie->inherited_files);
    return keeper_join(agent, error);
}

bool keeper_is_saved(const Agent *agent) {
    return !agent->keeper_tie->unsaved;
}

static void keeper_write(Agent *agent, usec_t now) {
    if (agent->keeper_tie->unsaved)
        store_set_number(agent->store, "keeper", (int64_t)keeper_link_info(agent->keeper)->instance);
}

static void keeper_note_end(Agent *agent, const StoredJob *stored) {
    const Job *job = core_find_job(agent->core, stored->id);
    if (job && job->terms.service && agent->keeper)
        keeper_link_unlisten(agent->keeper, job->id);
}

static void keeper_committed(Agent *agent, const Commit *commit, usec_t now) {
    agent->keeper_tie->unsaved &= !commit->succeeded;
}

/* A keeper that this agent could not have started belongs to systemd, or to whoever started it by hand. */
int keeper_restart(Agent *agent) {
    if (!agent->source.join_keeper) {
        keeper_link_quit(agent->keeper);
        return 0;
    }
    int r = manager_restart_service_of(keeper_link_info(agent->keeper)->pid);
    agent->keeper_tie->cannot_restart = r < 0;
    return r;
}

bool keeper_can_restart(const Agent *agent) {
    return !agent->keeper_tie->cannot_restart;
}

const char *keeper_upgrade_advice(const Agent *agent) {
    if (!keeper_link_info(agent->keeper)->is_outdated)
        return NULL;
    if (!keeper_is_first_release(agent))
        return "it could not replace itself, and its log says why; restart nighd to try again";
    if (agent->keeper_tie->cannot_restart)
        return "restart it after `nigh drain --wait`, and then run `nigh drain --off`";
    return "it is replaced once it holds no running or frozen job; to hurry that, run `nigh drain --wait && "
           "nigh drain --off`";
}

const Module keeper_module = {
    .state = {offsetof(Agent, keeper_tie), sizeof(KeeperTie)},
    .restore = keeper_restore,
    .write = keeper_write,
    .job_ended = keeper_note_end,
    .committed = keeper_committed,
};
