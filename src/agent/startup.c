/* Setting the agent up, and taking it down. */
#include "agent/state/agent.h"

#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <sys/stat.h>

#include "agent/access/owners.h"
#include "agent/context/erasure.h"
#include "agent/context/presence.h"
#include "agent/context/subject_facts.h"
#include "agent/exec/pressure.h"
#include "agent/exec/run.h"
#include "agent/helpers/helper.h"
#include "agent/jobs/cleanups.h"
#include "agent/jobs/notifications.h"
#include "agent/restore.h"
#include "agent/results/results.h"
#include "agent/rpc/call.h"
#include "agent/rpc/events.h"
#include "agent/rpc/server.h"
#include "agent/state/state_dir.h"
#include "agent/state/transaction.h"
#include "agent/triggers/trigger.h"
#include "agent/units/adopted.h"
#include "agent/workflows/workflow.h"
#include "base/log.h"
#include "store/wipe.h"

#define BACKFILL_PER_SLOT 2

static int open_state(Agent *agent, Error *error) {
    int r;
    if ((r = state_dir_take(&agent->config.state_dir, &agent->state_fd, &agent->lock_fd, error)) < 0 ||
        (r = restore_check_finished(agent->state_fd, error)) < 0)
        return r;
    const char *absolute = agent->config.state_dir;
    mkdirat(agent->state_fd, "logs", 0700);
    agent->logs_fd = openat(agent->state_fd, "logs", O_RDONLY | O_DIRECTORY | O_CLOEXEC | O_NOFOLLOW);
    if (agent->logs_fd < 0)
        return error_errno(error, -errno, "cannot open %s/logs", absolute);
    r = store_open(absolute, agent->state_fd, &agent->store, error);
    if (r < 0)
        return r;
    if (store_has_old_pages(agent->store))
        log_warning("what an older nigh cleaned may stay in the store until a later start: %s",
                    store_last_error(agent->store));
    agent_redo_drops(agent);
    /* What is restored may write, and there is no loop yet to hold up. */
    while (!agent_lock_store(agent))
        usleep(10000);
    return 0;
}

static uint32_t count_slots(const Config *config) {
    cpu_set_t cpus[8];
    int64_t pooled = 0;
    for (size_t i = 0; i < config->pool_count; i++)
        pooled += config->pools[i].reserve ? 0 : config->pools[i].slots;
    if (pooled > 0)
        return (uint32_t)pooled;
    if (config->slots != SLOTS_AUTO)
        return (uint32_t)config->slots;
    return sched_getaffinity(0, sizeof(cpus), cpus) < 0 ? 1 : (uint32_t)CPU_COUNT_S(sizeof(cpus), cpus);
}

static Allowance allowance_of(const void *agent, uint32_t uid) {
    const UserLimits *limits = agent_limits(agent, uid);
    return (Allowance){limits->slots_max ?: NO_LIMIT, limits->memory_max_bytes ?: NO_LIMIT};
}

void agent_bound_core(Agent *agent) {
    const Config *config = &agent->config;
    Core *core = agent->core;
    uint32_t slots = count_slots(config);
    int64_t host_bytes = sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
    core->backfill_max =
        config->slots == SLOTS_AUTO && config->pool_count == 0 ? BACKFILL_PER_SLOT * slots : 0;
    core->frozen_max = config->frozen_max ?: frozen_max_for(slots);
    core->frozen_memory_max_bytes = config->frozen_memory_max_bytes ?: host_bytes / 2;
    ResourceWant stocks[RESOURCES_MAX];
    for (size_t i = 0; i < config->resource_count; i++)
        stocks[i] = config->resources[i].stock;
    Bounds bounds = {
        slots, config->memory_bytes ?: host_bytes, allowance_of, agent, stocks, config->resource_count};
    core_set_bounds(core, &bounds, agent_now());
}

static int on_pass_done(sd_event_source *source, void *userdata) {
    Agent *agent = userdata;
    server_catch_up(agent->server);
    agent_flush(agent);
    return 0;
}

/* The flush that follows does the work. */
static int on_timer(sd_event_source *source, uint64_t now, void *userdata) {
    return 0;
}

static int on_stop_signal(sd_event_source *source, const struct signalfd_siginfo *info, void *userdata) {
    Agent *agent = userdata;
    agent->models_due_at = 0;
    agent_flush(agent);
    size_t started = agent->core->started.count + agent->unknown_jobs.count;
    if (started > 0)
        log_info("stopping; %zu started %s on until nighd is started again", started,
                 started == 1 ? "job goes" : "jobs go");
    if (started > 0 || cleanups_busy(agent) || notify_commands_busy(agent) || agent->source.join_keeper ||
        agent->unsaved.count > 0 || agent->leaving == LEAVING_KEEPER)
        return sd_event_exit(agent->event, 0);
    /* The keeper has nothing to keep. */
    agent->leaving = LEAVING_JOBS;
    core_set_draining(agent->core, true, agent_now());
    return 0;
}

static int on_reload_signal(sd_event_source *source, const struct signalfd_siginfo *info, void *agent) {
    int r = agent_reload(agent);
    if (r < 0)
        log_errno(r, "cannot reload");
    return 0;
}

static int open_loop(Agent *agent) {
    sigset_t signals;
    sigemptyset(&signals);
    int r = sd_event_default(&agent->event);
    for (const int *signal = (const int[]){SIGTERM, SIGINT, SIGHUP, 0}; *signal && r >= 0; signal++) {
        sigaddset(&signals, *signal);
        sigprocmask(SIG_BLOCK, &signals, NULL);
        r = sd_event_add_signal(agent->event, NULL, *signal,
                                *signal == SIGHUP ? on_reload_signal : on_stop_signal, agent);
    }
    if (r >= 0)
        r = sd_event_add_time(agent->event, &agent->timer, CLOCK_MONOTONIC, UINT64_MAX, 1, on_timer, agent);
    return r < 0 ? r : sd_event_add_post(agent->event, NULL, on_pass_done, agent);
}

static int start(Agent *agent, Error *error) {
    if (agent->config.pool_count > 0 && agent->config.slots != SLOTS_AUTO)
        log_warning("--slots has no effect, since each pool has its own");
    if (agent->config.pool_count > 0)
        core_set_pools(agent->core, agent->config.pools, agent->config.pool_count);
    agent_bound_core(agent);
    int r = open_loop(agent);
    if (r < 0)
        return error_errno(error, r, "cannot set up the event loop");
    pressure_configure(agent);
    if ((r = open_state(agent, error)) < 0 || (r = server_open(agent, &agent->server, error)) < 0)
        return r;
    agent_restore_policy(agent, config_source_overrides(&agent->source, "policy"));
    if ((r = agent_restore(agent, error)) < 0 || (r = agent_join_keeper(agent, error)) < 0 ||
        (r = cleanups_resume(agent, error)) < 0 || (r = notify_commands_resume(agent, error)) < 0)
        return r;
    /* Hear what became of each job before anybody can ask. */
    for (usec_t deadline = agent_now() + 2 * USEC_PER_SEC;
         runs_await_keeper(agent) && agent_now() < deadline;)
        sd_event_run(agent->event, 100 * USEC_PER_MSEC);
    agent_flush(agent);
    return server_listen(agent->server, error);
}

int agent_open(Settings *settings, const ConfigSource *source, Agent **ret, Error *error) {
    Agent *agent = NEW(Agent);
    *agent = (Agent){
        .config = settings->config,
        .source = *source,
        .core = core_new(&settings->policy, 1),
        .policy_text = settings->policy_text,
        .events = events_new(),
        .notifications = NEW(Notifications),
        .cleanups = NEW(Cleanups),
        .results = results_new(),
        .erasure = erasure_new(),
        .state_fd = -1,
        .lock_fd = -1,
        .logs_fd = -1,
    };
    *settings = (Settings){};
    getrlimit(RLIMIT_NOFILE, &agent->inherited_files);
    int r = start(agent, error);
    if (r < 0) {
        agent_free(agent);
        return r;
    }
    *ret = agent;
    return 0;
}

void agent_free(Agent *agent) {
    if (!agent)
        return;
    list_foreach (Run, run, &agent->runs, of_agent) {
        run_free(run);
    }
    adopted_close(agent);
    keeper_link_free(TAKE(agent->keeper));
    store_free(agent->store);
    origin_memo_clear(&agent->origin_memo);
    server_unlisten(agent->server);
    closep(&agent->lock_fd);
    /* Only now, so that whoever asked can start the next agent at once. */
    list_foreach (Call, call, &agent->calls[QUEUE_EXIT], of_queue) {
        call_reply(call, json_object());
    }
    server_free(agent->server);
    events_free(agent->events);
    pressure_free(agent->pressure);
    presence_free(agent);
    triggers_free(agent);
    workflows_free(agent);
    subjects_free(agent);
    results_free(agent->results);
    helpers_free(agent);
    owners_free(agent->owners);
    notifications_free(agent->notifications);
    cleanups_free(agent->cleanups);
    free(agent->erasure);
    core_free(agent->core);
    free(agent->policy_text);
    job_ids_clear(&agent->unsaved);
    job_ids_clear(&agent->unknown_jobs);
    job_ids_clear(&agent->dropped_logs);
    revisions_clear(&agent->revisions);
    closep(&agent->logs_fd);
    closep(&agent->state_fd);
    sd_event_source_disable_unref(agent->timer);
    sd_event_unref(agent->event);
    config_clear(&agent->config);
    free(agent);
}
