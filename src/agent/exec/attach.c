#include "agent/exec/attach.h"

#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
#include <sys/epoll.h>
#include <sys/syscall.h>

#include "agent/exec/caller.h"
#include "agent/exec/job_lookup.h"
#include "agent/exec/pipes.h"
#include "agent/exec/wait_ties.h"
#include "agent/rpc/methods.h"
#include "agent/rpc/peer.h"
#include "agent/state/module.h"
#include "format/json.h"

/* Of one connection. Each holds three descriptors until it starts. */
#define ATTACHED_MAX 16

static void abandon(Run *run) {
    run->client = NULL;
    run->wait_ties = wait_ties_free(run->wait_ties);
    run->client_watch = sd_event_source_disable_unref(run->client_watch);
    run_close_stdio(run);
    core_cancel(run->agent->core, run->job, WHY_CLIENT_GONE, 0, agent_now());
}

static void runs_client_gone(Agent *agent, const Client *client) {
    list_foreach (Run, run, runs_all(agent), of_agent) {
        if (run->client == client)
            abandon(run);
    }
}

static int on_client_exit(sd_event_source *source, int fd, uint32_t events, void *run) {
    abandon(run);
    return 0;
}

void run_await_client(Run *run, ProcessId client) {
    run->attached = true;
    core_set_detached(run->agent->core, run->job, true, agent_now());
    CLEANUP(closep) int pidfd = (int)syscall(SYS_pidfd_open, client.pid, 0);
    if (pidfd < 0 || process_identify(client.pid).start_ticks != client.start_ticks ||
        sd_event_add_io(run->agent->event, &run->client_watch, pidfd, EPOLLIN, on_client_exit, run) < 0) {
        abandon(run);
        return;
    }
    sd_event_source_set_io_fd_own(run->client_watch, true);
    take_fd(&pidfd);
}

static int tie_client(Run *run, Call *call, bool needed, Error *error) {
    Waiter waiter = {call->client->pid, call_find_caller(call), needed};
    JobIds ids = {&run->job->id, 1};
    run->wait_ties = wait_ties_free(run->wait_ties);
    /* One that comes back after a restart was accepted then. */
    int r = waiter.job && !run->attached ? caller_check_wait(run->agent->core, waiter.job, &ids, error) : 0;
    if (r >= 0)
        run->wait_ties = wait_ties_new(run->agent, waiter, &ids);
    return r;
}

int run_attach(Run *run, Call *call, bool needed, Error *error) {
    Client *client = call->client;
    const int *stdio = call->arguments->stdio;
    size_t others = 0;
    list_foreach (Run, other, runs_all(run->agent), of_agent) {
        others += other != run && other->client == client;
    }
    if (others >= ATTACHED_MAX)
        return error_set(error, EDQUOT, "a connection can have %d unfinished jobs of Run", ATTACHED_MAX);
    int r = tie_client(run, call, needed, error);
    if (r < 0 || (r = pipes_join(run, stdio, error)) < 0)
        return r;
    run_close_stdio(run);
    for (size_t i = 0; i < COUNT_OF(run->stdio) && run->applied.phase != RUN_ALIVE; i++) {
        run->stdio[i] = fcntl(stdio[i], F_DUPFD_CLOEXEC, 3);
        if (run->stdio[i] < 0)
            return error_errno(error, -errno, "cannot take the job's input and output");
    }
    run->attached = true;
    run->client = client;
    run->client_watch = sd_event_source_disable_unref(run->client_watch);
    core_set_detached(run->agent->core, run->job, false, agent_now());
    return 0;
}

static int method_attach(Call *call, const json_t *request, Error *error) {
    CLEANUP(stored_job_clear) StoredJob stored = {};
    bool needed = false;
    int r = call_load_job(call, request, &stored, error);
    if (r < 0 || (r = json_get_boolean(request, "needed", &needed, error)) < 0)
        return r;
    if (!stored.attached || stored.uid != call->client->identity.uid || !call_has_groups_of(call, &stored))
        return error_set(error, EINVAL, "job %" PRIu64 " was not started by your `nigh run`", stored.id);
    Job *job = core_find_job(call->agent->core, stored.id);
    r = job && !job_is_ended(job) ? run_attach(job->run, call, needed, error) : 0;
    return r < 0 ? r : call_reply(call, json_object());
}

bool job_signal(Agent *agent, Job *job, JobSignal signal) {
    const Run *run = job->run;
    bool has_processes = run && run->applied.phase != RUN_UNSPAWNED && run->applied.phase != RUN_DORMANT;
    bool cancels = has_processes ? signal_asks_to_end(signal.number) && job->progress.state != JOB_RUNNING
                                 : signal_asks_to_end(signal.number) || signal.number == SIGKILL;
    if (cancels)
        core_cancel(agent->core, job, WHY_CANCELLED, 0, agent_now());
    else if (has_processes)
        keeper_link_signal(agent->keeper, run_attempt(run), signal);
    return cancels || has_processes;
}

static int method_signal(Call *call, const json_t *request, Error *error) {
    CLEANUP(stored_job_clear) StoredJob stored = {};
    int64_t signal = 0;
    int r = call_load_job(call, request, &stored, error);
    if (r < 0 || (r = json_get_integer(request, "signal", 1, SIGRTMAX, &signal, error)) < 0)
        return r;
    if (signal == 0)
        return error_set(error, EINVAL, "the request needs a \"signal\"");

    Job *job = core_find_job(call->agent->core, stored.id);
    if (job)
        job_signal(call->agent, job, (JobSignal){(int)signal, SIGNAL_TO_GROUP});
    return call_reply(call, json_object());
}

static const Method methods[] = {
    {"Attach", method_attach, STRINGS("id", "needed"), .takes_stdio = true},
    {"Signal", method_signal, STRINGS("id", "signal"), .makes_room = true},
    {},
};

const Module attach_module = {
    .methods = methods,
    .client_gone = runs_client_gone,
};
