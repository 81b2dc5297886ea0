#include "agent/views/queue.h"

#include "agent/exec/job_row.h"
#include "agent/exec/resources.h"
#include "agent/exec/run.h"
#include "agent/rpc/methods.h"
#include "agent/state/module.h"
#include "core/array.h"
#include "core/roster.h"
#include "format/units.h"

#define LIMIT_DEFAULT 100

static void put_holdings(json_t *row, const Job *job) {
    const Holdings *holdings = job->holdings;
    const uint16_t *index = holdings && job_is_started(job) ? holdings->indices : NULL;
    json_t *counts = json_object(), *given = index ? json_object() : json_null();
    for (size_t i = 0; holdings && i < holdings->count; i++) {
        const struct Portion *portion = &holdings->items[i];
        json_object_set_new(counts, portion->resource->name, json_integer(portion->count));
        if (!index)
            continue;
        json_t *units = json_array();
        for (size_t unit = 0; unit < portion->count; unit++)
            json_array_append_new(units, json_integer(*index++));
        json_object_set_new(given, portion->resource->name, units);
    }
    json_object_set_new(row, "resources", counts);
    json_object_set_new(row, "resource_indices", given);
}

static json_t *describe_job(const Agent *agent, const Job *job, usec_t now) {
    const JobTerms *terms = &job->terms;
    CLEANUP(freep) char *pool = job_pool_name(agent, job);
    json_t *row = must(json_pack(
        "{s:I, s:I, s:s, s:s?, s:b, s:i, s:o?, s:s?, s:s, s:f, s:o?}", "id", (json_int_t)job->id, "uid",
        (json_int_t)job->user->uid, "state", job_state_names[job_true_state(job)], "waits_for",
        roster_waits_for(job), "service", terms->service, "cpus", terms->service ? 0 : terms->cpus,
        "memory_bytes", terms->memory_bytes > 0 ? json_integer(terms->memory_bytes) : NULL, "pool", pool,
        "submitted_at", format_timestamp(terms->submitted_at + wall_offset()).text, "run_s",
        usec_to_seconds(job_attempt_usec(job, now)), "timeout_s",
        terms->timeout_usec > 0 ? json_real(usec_to_seconds(terms->timeout_usec)) : NULL));
    json_object_set_new(row, "array",
                        job->array ? json_integer((json_int_t)job->array->whole.id) : json_null());
    put_holdings(row, job);
    return row;
}

static json_t *describe_jobs(const Agent *agent, uid_t scope, size_t limit) {
    CLEANUP(freep) const Job **jobs = NEW_ARRAY(const Job *, limit);
    usec_t now = agent_now();
    json_t *rows = json_array();
    for (size_t i = 0, count = roster_fill(agent->core, scope, jobs, limit, now); i < count; i++)
        json_array_append_new(rows, describe_job(agent, jobs[i], now));
    return rows;
}

typedef struct Users {
    uid_t scope;
    json_t *rows;
    size_t unfinished;
} Users;

static void describe_user(void *item, void *userdata) {
    const User *user = item;
    Users *users = userdata;
    if ((users->scope != EVERY_USER && users->scope != user->uid) || user_unfinished(user) == 0)
        return;
    json_int_t jobs[JOB_DONE];
    for (size_t state = 0; state < JOB_DONE; state++) {
        jobs[state] = (json_int_t)(user->jobs[state] - user->hosted[state]);
        users->unfinished += (size_t)jobs[state];
    }
    json_array_append_new(users->rows,
                          json_pack("{s:I, s:I, s:I, s:I, s:i, s:{}}", "uid", (json_int_t)user->uid,
                                    "running", jobs[JOB_RUNNING], "frozen", jobs[JOB_FROZEN], "queued",
                                    jobs[JOB_QUEUED], "slots", user->slots_held, "resources"));
}

static json_t *describe_resources(const Agent *agent, json_t *users) {
    json_t *rows = json_array();
    for (size_t i = 0; i < agent->config.resource_count; i++) {
        const Resource *resource = core_find_resource(agent->core, agent->config.resources[i].stock.name);
        json_array_append_new(rows, json_pack("{s:s, s:I, s:I}", "name", resource->name, "count",
                                              (json_int_t)resource->count, "used",
                                              (json_int_t)resource->limit.used));
        json_auto_t *holders = users_holding(agent->core, resource);
        for (size_t h = 0; h < json_array_size(holders); h++) {
            json_t *holder = json_array_get(holders, h),
                   *user = user_row_find(users, json_object_get(holder, "uid"));
            json_object_set(json_object_get(user, "resources"), resource->name,
                            json_object_get(holder, "count"));
        }
    }
    return rows;
}

int queue_read_limit(const json_t *request, int64_t *ret, Error *error) {
    *ret = LIMIT_DEFAULT;
    return json_get_integer(request, "limit", 0, ROSTER_MAX, ret, error);
}

static int method_queue(Call *call, const json_t *request, Error *error) {
    const Agent *agent = call->agent;
    const Core *core = agent->core;
    int64_t limit;
    if (queue_read_limit(request, &limit, error) < 0)
        return -EINVAL;
    bool is_shared = client_may_see_queue(call->client);
    Users users = {is_shared ? EVERY_USER : call->client->identity.uid, json_array()};
    index_visit(&core->users, describe_user, &users);
    json_t *jobs = describe_jobs(agent, users.scope, MIN((size_t)limit, users.unfinished));
    json_t *resources = describe_resources(agent, users.rows);
    return call_reply(call, json_pack("{s:b, s:i, s:i, s:b, s:o, s:o, s:o, s:I}", "shared", is_shared,
                                      "slots", core->slots, "slots_used", core->slots_held, "draining",
                                      core->draining, "resources", resources, "users", users.rows, "jobs",
                                      jobs, "more", (json_int_t)(users.unfinished - json_array_size(jobs))));
}

static const Method methods[] = {
    {"Queue", method_queue, STRINGS("limit")},
    {},
};

const Module queue_module = {.methods = methods};
