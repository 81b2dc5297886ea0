#include "agent/views/status.h"

#include "agent/exec/keeper.h"
#include "agent/exec/pressure.h"
#include "agent/exec/run.h"
#include "agent/jobs/justice.h"
#include "agent/rpc/methods.h"
#include "agent/services/report.h"
#include "agent/state/module.h"
#include "agent/views/overview.h"
#include "store/counters.h"
#include "store/requests.h"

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
        census->jobs[state] += (int64_t)(user->jobs[state] - user->hosted[state]);
}

void status_count_jobs(const Agent *agent, uid_t scope, int64_t ret[JOB_STATE_COUNT]) {
    const Core *core = agent->core;
    Census census = {.scope = scope};
    memcpy(census.jobs, store_history(agent->store, census.scope).jobs, sizeof(census.jobs));
    index_visit(&core->users, count_user, &census);
    list_foreach (Job, job, &core->started, started) {
        if (job->terms.hosted || (scope != EVERY_USER && scope != job->user->uid))
            continue;
        census.jobs[job->progress.state]--;
        census.jobs[job_true_state(job)]++;
    }
    memcpy(ret, census.jobs, sizeof(census.jobs));
}

static json_t *counts_to_json(const int64_t jobs[JOB_STATE_COUNT]) {
    json_t *counts = json_object();
    for (size_t state = 0; state < JOB_STATE_COUNT; state++)
        json_object_set_new(counts, job_state_names[state], json_integer(jobs[state]));
    return counts;
}

/* Null for a token that is limited to a subject. */
static json_t *count_services(const Client *client) {
    if (client->subject)
        return json_null();
    int64_t services[SERVICE_STATE_COUNT];
    services_count(client->agent, client_scope(client), services);
    json_t *counts = json_object();
    for (size_t state = 0; state < SERVICE_STATE_COUNT; state++)
        json_object_set_new(counts, service_state_names[state], json_integer(services[state]));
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

/* Null for a token that is limited to a subject. */
static json_t *describe_results(const Client *client) {
    if (client->subject)
        return json_null();
    Counters counters = store_counters(client->agent->store, client_scope(client));
    const int64_t *of = counters.of;
    json_t *results = json_pack(
        "{s:I, s:I, s:I, s:f, s:f}", "needed", (json_int_t)of[COUNTER_IN_TIME] + of[COUNTER_LATE], "in_time",
        (json_int_t)of[COUNTER_IN_TIME], "late", (json_int_t)of[COUNTER_LATE], "cpu_s",
        usec_to_seconds(of[COUNTER_CPU_USEC]), "wasted_cpu_s", usec_to_seconds(of[COUNTER_WASTED_USEC]));
    RequestTotals totals = store_request_totals(client->agent->store, client_scope(client));
    json_object_set_new(results, "requests", json_integer(totals.requests));
    json_object_set_new(results, "served", json_integer(totals.served));
    json_object_set_new(results, "served_rate",
                        totals.requests > 0 ? json_real((double)totals.served / (double)totals.requests)
                                            : json_null());
    return results;
}

static json_t *describe_status(const Call *call, const int64_t jobs[JOB_STATE_COUNT]) {
    const Agent *agent = call->agent;
    const Core *core = agent->core;
    const KeeperInfo *keeper = keeper_link_info(agent->keeper);
    json_t *status =
        json_pack("{s:s, s:i, s:i, s:i, s:i, s:b, s:o, s:o}", "version", NIGH_VERSION, "pid", getpid(),
                  "keeper_pid", keeper->pid, "slots", core->slots, "slots_used", core->slots_held, "draining",
                  core->draining, "jobs", counts_to_json(jobs), "host", describe_host(keeper));
    json_object_set_new(status, "services", count_services(call->client));
    json_object_set_new(status, "memory_bytes", json_integer(core->memory.capacity));
    json_object_set_new(status, "memory_used_bytes", json_integer(core->memory.used));
    json_object_set_new(status, "backfilled", json_integer(core->backfilled));
    json_object_set_new(status, "pressure", pressure_describe(agent));
    json_object_set_new(status, "justice", justice_describe(call->client));
    json_object_set_new(status, "results", describe_results(call->client));
    json_put_bytes(status, "keeper_outdated", keeper_upgrade_advice(agent));
    json_put_bytes(status, "policy", core->policy.name);
    json_put_bytes(status, "state_dir", agent->config.state_dir);
    json_put_bytes(status, "store_error",
                   transaction_failure(agent) ? transaction_failure(agent)->message : NULL);
    return status;
}

json_t *call_answer_status(Call *call) {
    int64_t jobs[JOB_STATE_COUNT];
    status_count_jobs(call->agent, client_scope(call->client), jobs);
    return describe_status(call, jobs);
}

static json_t *answer_for_subject(Call *call, const Found *found) {
    return describe_status(call, found->jobs);
}

static int method_status(Call *call, const json_t *request, Error *error) {
    const Client *client = call->client;
    if (!client->subject)
        return call_reply(call, call_answer_status(call));
    /* Nothing keeps a subject's totals. */
    call->subject = string_copy(client->subject);
    JobFilter filter = {client->identity.uid, call->subject, .states = STATES_ALL};
    return call_reply_when_found(call, filter, answer_for_subject);
}

static const Method methods[] = {
    {"Status", method_status, STRINGS(NULL), .scope = SCOPE_READ},
    {},
};

const Module status_module = {.methods = methods};
