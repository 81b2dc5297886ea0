#include "agent/startup.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/stat.h>

#include "agent/bounds.h"
#include "agent/commands/cleanups.h"
#include "agent/commands/notify_commands.h"
#include "agent/drain.h"
#include "agent/exec/run.h"
#include "agent/exec/unknown_jobs.h"
#include "agent/fleet/link.h"
#include "agent/flush.h"
#include "agent/jobs/models.h"
#include "agent/jobs/progress.h"
#include "agent/modules.h"
#include "agent/policy.h"
#include "agent/reload.h"
#include "agent/restore.h"
#include "agent/rpc/server.h"
#include "agent/state/state_dir.h"
#include "agent/units/adopted.h"
#include "base/log.h"
#include "store/wipe.h"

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

    return 0;
}

static int on_pass_done(sd_event_source *source, void *userdata) {
    Agent *agent = userdata;
    clients_catch_up(agent);
    agent_flush(agent);
    return 0;
}

/* The flush that follows does the work. */
static int on_timer(sd_event_source *source, uint64_t now, void *userdata) {
    return 0;
}

static int on_stop_signal(sd_event_source *source, const struct signalfd_siginfo *info, void *userdata) {
    Agent *agent = userdata;
    models_save_now(agent);
    agent_flush(agent);
    size_t started = agent->core->started.count + unknown_jobs_count(agent);
    if (started > 0)
        log_info("stopping; %zu started %s on until nighd is started again", started,
                 started == 1 ? "job goes" : "jobs go");
    if (started > 0 || cleanups_busy(agent) || notify_commands_busy(agent) || agent->source.join_keeper ||
        !progress_is_saved(agent) || agent->leaving == LEAVING_KEEPER)
        return sd_event_exit(agent->event, 0);
    /* The keeper has nothing to keep. */
    agent->leaving = LEAVING_JOBS;
    core_set_draining(agent->core, true, agent_now());
    return 0;
}

static int on_reload_signal(sd_event_source *source, const struct signalfd_siginfo *info, void *agent) {
    int r = reload_begin(agent);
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
    bounds_apply(agent);
    int r = open_loop(agent);
    if (r < 0)
        return error_errno(error, r, "cannot set up the event loop");
    if ((r = open_state(agent, error)) < 0 || (r = server_open(agent, error)) < 0 ||
        (r = modules_restore(agent, error)) < 0)
        return r;
    /* Hear what became of each job before anybody can ask. */
    for (usec_t deadline = agent_now() + 2 * USEC_PER_SEC;
         runs_await_keeper(agent) && agent_now() < deadline;)
        sd_event_run(agent->event, 100 * USEC_PER_MSEC);
    agent_flush(agent);
    return server_listen(agent, error);
}

int agent_open(Settings *settings, const ConfigSource *source, Agent **ret, Error *error) {
    Agent *agent = NEW(Agent);
    *agent = (Agent){
        .config = settings->config,
        .source = *source,
        .core = core_new(&settings->policy, 1),

        .state_fd = -1,
        .lock_fd = -1,
        .logs_fd = -1,
    };
    modules_new(agent, agent_modules);
    policy_set_text(agent, settings->policy_text);
    *settings = (Settings){};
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
    fleet_link_close(agent);
    adopted_close(agent);
    keeper_link_free(TAKE(agent->keeper));
    store_free(TAKE(agent->store));
    server_unlisten(agent);
    closep(&agent->lock_fd);
    /* Only now, so that whoever asked can start the next agent at once. */
    shutdown_answer(agent);
    server_close(agent);
    modules_free(agent);
    core_free(agent->core);
    closep(&agent->logs_fd);
    closep(&agent->state_fd);
    sd_event_source_disable_unref(agent->timer);
    sd_event_unref(agent->event);
    config_clear(&agent->config);
    free(agent);
}
