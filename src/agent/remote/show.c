/* Show and Why for a fleet's job. The row says where it stands. Its host, or the dispatcher while it is
 * queued, knows more, and is asked too. */
#include <inttypes.h>

#include "agent/arrays/arrays.h"
#include "agent/fleet/relay.h"
#include "agent/fleet/users.h"
#include "agent/remote/news.h"
#include "agent/remote/row.h"
#include "agent/state/module.h"
#include "agent/views/array_view.h"
#include "agent/views/why.h"
#include "format/sentences.h"

static int find_row(Call *call, JobId id, const json_t **ret, Error *error) {
    int r = call_find_fleet_row(call, id, ret, error);
    if (r <= 0)
        return r;
    json_auto_t *rows = must(json_pack("[O]", *ret));
    return rows_have_known_users(call->agent, rows) ? 1 : fleet_users_await(call);
}

/* Without the database, the host that runs a job still says what it knows, such as that the job is fenced. */
static int fall_back(const Call *call, JobId id, int r) {
    return r < 0 && fleet_failure_may_pass(r) && core_find_job(call->agent->core, id) ? ROUTE_ON : r;
}

static bool is_started(const FleetJob *job) {
    return job->state == JOB_RUNNING || job->state == JOB_FROZEN;
}

/* Like relay_ask(), but it does not wait for a host that is known to be away. */
static int ask_host(Call *call, const FleetJob *job, const char *method, json_t **ret, Error *error) {
    if (job->is_unreachable || !job->host)
        return error_set(error, EHOSTUNREACH, "its host %s cannot be reached", job->host ?: "");
    return relay_ask(call, job->host, method, json_pack("{s:I}", "id", (json_int_t)job->id), ret, error);
}

/* What the attempt's end means for the job is the dispatcher's to say. */
static bool goes_on(const json_t *live) {
    int state = name_index(job_state_names, json_string_value(json_object_get(live, "state")) ?: "");
    return state >= 0 && !state_is_ended((JobState)state);
}

static void copy_keys(json_t *to, const json_t *from, const char *const *keys) {
    for (; *keys; keys++)
        if (json_object_get(from, *keys))
            json_object_set(to, *keys, json_object_get(from, *keys));
}

static int show_job(Call *call, const FleetJob *job, json_t *record, Error *error) {
    /* A result's copy stays on the host. */
    if (!job->host || (!is_started(job) && !json_is_string(json_object_get(record, "result"))))
        return 1;
    json_t *live = NULL;
    int r = ask_host(call, job, "Show", &live, error);
    if (r == 0)
        return 0;
    /* -ENOENT is from a host that has yet to get the job, or has forgotten it. */
    if (r < 0)
        json_object_set_new(record, "host_unreachable", json_boolean(r != -ENOENT));
    else if (!is_started(job))
        copy_keys(record, live, STRINGS("result_bytes", "result_error", "progress"));
    else if (goes_on(live))
        copy_keys(record, live,
                  STRINGS("state", "reason", "proximity", "weight", "pool", "several_pools", "price",
                          "charge", "pid", "cgroup", "resource_indices", "started_at", "run_s", "frozen_s",
                          "progress", "left_s", "log_cut_bytes", "usage"));
    return 1;
}

static int route_show(Call *call, json_t *request, Error *error) {
    JobId id = request_fleet_id(request);
    if (id == 0)
        return ROUTE_ON;
    const json_t *row = NULL;
    json_auto_t *record = NULL;
    FleetJob job;
    int r = find_row(call, id, &row, error);
    if (r <= 0 || (r = fleet_job_read(row, &job, error)) < 0 ||
        (r = fleet_record(call->agent, row, &record, error)) < 0 ||
        (!json_object_get(row, "tasks") && (r = show_job(call, &job, record, error)) <= 0))
        return fall_back(call, id, r);
    return call_reply(call, TAKE(record));
}

static void explain_task(Agent *agent, const json_t *row, unsigned states, const char *which,
                         json_t *details) {
    const json_t *task = row_first_task(row, states);
    json_auto_t *outcome = NULL;
    if (task && fleet_outcome(agent, task, &outcome, &(Error){}) >= 0)
        array_say_task(details, request_fleet_id(row), which,
                       fleet_row_number(task, "index", ARRAY_INDEX_MAX), outcome);
}

static json_t *explain_array(Agent *agent, const json_t *row, json_t *outcome) {
    StoredArray array = row_read_array(row);
    json_t *details = json_array();
    explain_task(agent, row, 1U << JOB_QUEUED, "queued", details);
    explain_task(agent, row, 1U << JOB_FROZEN, "frozen", details);
    explain_task(agent, row, STATES_UNSUCCESSFUL, "unsuccessful", details);
    return array_advise(outcome, &array, details,
                        json_is_true(json_object_get(row_first_task(row, STATES_UNFINISHED), "paused")));
}

static bool repeats_reason(const json_t *reply, const char *sentence) {
    const char *reason = json_string_value(json_object_get(reply, "reason"));
    return reason && strlen(sentence) == strlen(reason) + 1 &&
           strncasecmp(sentence, reason, strlen(reason)) == 0;
}

static void add_sentences(json_t *reply, const json_t *from, const char *key) {
    const json_t *sentences = json_object_get(from, key);
    for (size_t i = 0; i < json_array_size(sentences); i++)
        if (json_is_string(json_array_get(sentences, i)) &&
            !repeats_reason(reply, json_string_value(json_array_get(sentences, i))))
            json_array_append(json_object_get(reply, key), json_array_get(sentences, i));
}

static void take_explanation(json_t *reply, const json_t *from) {
    if (json_is_string(json_object_get(from, "reason")))
        json_object_set(reply, "reason", json_object_get(from, "reason"));
    if (json_is_object(json_object_get(from, "ahead")))
        json_object_set(reply, "ahead", json_object_get(from, "ahead"));
    add_sentences(reply, from, "details");
    add_sentences(reply, from, "changes");
}

static int explain_queued(Call *call, const FleetJob *job, json_t *reply, Error *error) {
    json_t *answer = NULL;
    json_t *body =
        json_pack("{s:I, s:s?, s:b}", "id", (json_int_t)job->id, "user",
                  client_is_root(call->client) ? NULL : job->user, "confined", call->client->subject != NULL);
    int r = relay_ask_dispatcher(call, DISPATCHER_PREFIX "why", body, &answer, error);
    if (r > 0)
        take_explanation(reply, answer);
    else if (r < 0 && r != -ENOENT)
        say_format(json_object_get(reply, "details"), "The dispatcher cannot say more: %s.", error->message);
    return r != 0;
}

static int explain_started(Call *call, const FleetJob *job, json_t *reply, Error *error) {
    json_t *live = NULL;
    int r = ask_host(call, job, "Why", &live, error);
    if (r > 0 && goes_on(live)) {
        copy_keys(reply, live, STRINGS("state"));
        take_explanation(reply, live);
    } else if (r < 0 && r != -ENOENT) {
        json_object_set_new(reply, "host_unreachable", json_true());
        say_format(json_object_get(reply, "details"), "This is what the fleet last heard of it, since %s.",
                   error->message);
    }
    return r != 0;
}

static int explain_ended(Call *call, const FleetJob *job, json_t *reply, Error *error) {
    CLEANUP(stored_job_clear) StoredJob stored = {};
    int r = row_read_job(call->agent, job->row, &stored, error);
    if (r < 0)
        return r;
    json_t *changes = json_object_get(reply, "changes");
    if (job->state == JOB_FAILED && fleet_row_number(job->row, "attempt", UINT32_MAX) == 0)
        say_format(changes, "It never ran. Once that is mended, `nigh rerun %" PRIu64 "` queues it again.",
                   job->id);
    else
        advise_ended(&stored, changes);
    return 1;
}

static int route_why(Call *call, json_t *request, Error *error) {
    JobId id = request_fleet_id(request);
    if (id == 0)
        return ROUTE_ON;
    const json_t *row = NULL;
    json_auto_t *reply = NULL;
    FleetJob job;
    int r = find_row(call, id, &row, error);
    if (r <= 0 || (r = fleet_job_read(row, &job, error)) < 0 ||
        (r = fleet_outcome(call->agent, row, &reply, error)) < 0)
        return fall_back(call, id, r);
    if (json_object_get(row, "tasks"))
        return call_reply(call, explain_array(call->agent, row, TAKE(reply)));
    json_object_update_new(reply, json_pack("{s:[], s:n, s:[]}", "details", "ahead", "changes"));
    json_auto_t *record = NULL;
    if (fleet_record(call->agent, row, &record, error) >= 0)
        explain_conditions(call, json_incref(json_object_get(record, "conditions")),
                           json_object_get(reply, "details"));
    r = (job.state == JOB_QUEUED ? explain_queued
         : is_started(&job)      ? explain_started
                                 : explain_ended)(call, &job, reply, error);
    return r <= 0 ? r : call_reply(call, TAKE(reply));
}

static const Route routes[] = {{"Show", route_show}, {"Why", route_why}, {}};

const Module remote_show_module = {.routes = routes};
