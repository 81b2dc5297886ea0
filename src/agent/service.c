/* The agent as a whole: Status, Drain and Shutdown. */
#include "agent/exec/pressure.h"
#include "agent/exec/run.h"
#include "agent/jobs/cleanups.h"
#include "agent/jobs/notifications.h"
#include "agent/keeper_upgrade.h"
#include "agent/rpc/methods.h"
#include "agent/views/placement.h"
#include "base/log.h"
#include "store/counters.h"

typedef struct Census {
    uid_t scope;
    int64_t jobs[JOB_STATE_COUNT];
} Census;

static void count_user(void *item, void *userdata) {
    const User *user = item;
    Census *census = userdata;
    if (census->scope != EVERY_USER && census->scope != user->uid)
        return;
    for (size_t state = 0; state < JOB_STATE_COUNT; state++)
        census->jobs[state] += (int64_t)user->jobs[state];
}

void agent_count_jobs(const Agent *agent, uid_t scope, int64_t ret[JOB_STATE_COUNT]) {
    const Core *core = agent->core;
    Census census = {.scope = scope};
    memcpy(census.jobs, store_history(agent->store, census.scope).jobs, sizeof(census.jobs));
    index_visit(&core->users, count_user, &census);
    list_foreach (Job, job, &core->started, started) {
        if (scope != EVERY_USER && scope != job->user->uid)
            continue;
        census.jobs[job->progress.state]--;
        census.jobs[job_true_state(job)]++;
    }
    memcpy(ret, census.jobs, sizeof(census.jobs));
}

static json_t *count_jobs(const Call *call) {
    const Client *client = call->client;
    int64_t jobs[JOB_STATE_COUNT] = {};
    if (client->subject)
        store_count_for_subject(call->agent->store, client->identity.uid, client->subject, jobs);
    else
        agent_count_jobs(call->agent, client_scope(client), jobs);
    json_t *counts = json_object();
    for (size_t state = 0; state < JOB_STATE_COUNT; state++)
        json_object_set_new(counts, job_state_names[state], json_integer(jobs[state]));
    return counts;
}

static json_t *describe_host(const KeeperInfo *keeper) {
    const TreeInfo *tree = tree_info(keeper->tree);
    json_t *host = json_pack("{s:b, s:b, s:b, s:b, s:s}", "hybrid", tree->hybrid, "weights", tree->weights,
                             "memory", tree->memory, "tasks", tree->tasks, "usage_source",
                             usage_source_name(keeper->probes_error ? USAGE_CGROUP : USAGE_EBPF));
    json_put_bytes(host, "cgroup", tree->path);
    json_put_bytes(host, "probes_error", keeper->probes_error);
    return host;
}

static json_t *answer_status(Call *call) {
    const Agent *agent = call->agent;
    const Core *core = agent->core;
    const KeeperInfo *keeper = keeper_link_info(agent->keeper);
    json_t *status =
        json_pack("{s:s, s:i, s:i, s:i, s:i, s:b, s:o, s:o}", "version", NIGH_VERSION, "pid", getpid(),
                  "keeper_pid", keeper->pid, "slots", core->slots, "slots_used", core->slots_held, "draining",
                  core->draining, "jobs", count_jobs(call), "host", describe_host(keeper));
    json_object_set_new(status, "backfilled", json_integer(core->backfilled));
    json_object_set_new(status, "pressure", pressure_describe(agent));
    json_object_set_new(status, "justice", justice_describe(call->client));
    json_object_set_new(status, "results", results_describe(call->client));
    json_put_bytes(status, "keeper_outdated", keeper_upgrade_advice(agent));
    json_put_bytes(status, "policy", core->policy.name);
    json_put_bytes(status, "state_dir", agent->config.state_dir);
    json_put_bytes(status, "store_error", agent->store_error.message[0] ? agent->store_error.message : NULL);
    return status;
}

int method_status(Call *call, const json_t *request, Error *error) {
    return call_reply(call, answer_status(call));
}

int call_check_administrator(const Call *call, const char *deed, Error *error) {
    if (!client_may_see(call->client, geteuid()))
        return error_set(error, EPERM, "only root and the agent's own user can %s", deed);
    return 0;
}

int method_drain(Call *call, const json_t *request, Error *error) {
    bool off = false, wait = false;
    int r;
    if ((r = call_check_administrator(call, "drain it", error)) < 0 ||
        (r = json_get_boolean(request, "off", &off, error)) < 0 ||
        (r = json_get_boolean(request, "wait", &wait, error)) < 0)
        return r;
    if (call->agent->leaving != LEAVING_NO)
        return error_set(error, ESHUTDOWN, "the agent is shutting down");
    core_set_draining(call->agent->core, !off, agent_now());
    store_set_number(call->agent->store, "draining", !off);
    return wait && !off ? call_defer(call, QUEUE_DRAINED) : call_reply_when_applied(call, answer_status);
}

typedef struct Shutdown {
    Core *core;
    bool keep_queued;
} Shutdown;

static void end_job(void *item, void *userdata) {
    Job *job = item;
    const Shutdown *shutdown = userdata;
    if (job_is_started(job) || job->driver || !shutdown->keep_queued)
        core_cancel(shutdown->core, job, WHY_SHUTDOWN, 0, agent_now());
}

int method_shutdown(Call *call, const json_t *request, Error *error) {
    Agent *agent = call->agent;
    Shutdown shutdown = {.core = agent->core};
    int r;
    if ((r = call_check_administrator(call, "shut it down", error)) < 0 ||
        (r = json_get_boolean(request, "keep_queued", &shutdown.keep_queued, error)) < 0)
        return r;
    if (agent->leaving == LEAVING_NO) {
        log_info("shutting down, as user %u asked", call->client->identity.uid);
        agent->leaving = LEAVING_JOBS;
        index_visit(&agent->core->jobs, end_job, &shutdown);
        core_set_draining(agent->core, true, agent_now());
    }
    return call_defer(call, QUEUE_EXIT);
}

static bool any_running(const Core *core) {
    list_foreach (Job, job, &core->started, started) {
        if (job->progress.state == JOB_RUNNING)
            return true;
    }
    return false;
}

void service_proceed(Agent *agent) {
    if (agent->calls[QUEUE_DRAINED].count > 0 &&
        (!agent->core->draining || (!any_running(agent->core) && !keeper_upgrade_is_imminent(agent)))) {
        list_foreach (Call, call, &agent->calls[QUEUE_DRAINED], of_queue) {
            call_reply(call, answer_status(call));
        }
    }
    if (agent->leaving == LEAVING_JOBS && agent->core->started.count == 0 && !cleanups_busy(agent) &&
        !notify_commands_busy(agent)) {
        agent->leaving = LEAVING_KEEPER;
        keeper_link_quit(agent->keeper);
    }
}
