/* Signal and SignalJobs for a fleet's jobs. The database only says where each is: the hosts are told which
 * jobs the caller named. */
#include <inttypes.h>
#include <signal.h>

#include "agent/exec/job_lookup.h"
#include "agent/fleet/relay.h"
#include "agent/fleet/sealed_job.h"
#include "agent/remote/row.h"
#include "agent/remote/steer.h"
#include "agent/state/module.h"
#include "format/signal.h"
#include "store/arrays.h"

typedef struct Plan {
    json_t *by_host; /* a list of ids for each */
    JobIds cancelled;
    json_t *outcomes;
} Plan;

static void plan_clear(Plan *plan) {
    json_decref(plan->by_host);
    job_ids_clear(&plan->cancelled);
    json_decref(plan->outcomes);
}

static bool was_named(const Call *call, const JobIds *named, const FleetJob *job) {
    if (job_ids_find(named, job->id))
        return true;
    CLEANUP(spec_clear) Spec spec = SPEC_INIT;
    return sealed_job_open(&fleet_membership(call->agent)->key,
                           &(SealedJob){job->id, job->user, job->spec, job->origin}, job->seal, &spec,
                           &(Error){}) >= 0 &&
           job_ids_find(named, (JobId)spec.array_id);
}

static int plan_job(Call *call, const JobIds *named, const json_t *row, int number, Plan *plan,
                    Error *error) {
    FleetJob job;
    int r = fleet_job_read(row, &job, error);
    if (r < 0)
        return r;
    if (signal_asks_to_end(number) ? job.state != JOB_RUNNING
                                   : number == SIGKILL && job.state == JOB_QUEUED) {
        job_ids_push(&plan->cancelled, job.id);
    } else if (job.host && was_named(call, named, &job)) {
        if (!json_object_get(plan->by_host, job.host))
            json_object_set_new(plan->by_host, job.host, json_array());
        json_array_append_new(json_object_get(plan->by_host, job.host), json_integer((json_int_t)job.id));
    }
    return 0;
}

static json_t *names_of_states(unsigned states) {
    json_t *names = must(json_array());
    for (unsigned state = 0; state < JOB_STATE_COUNT; state++)
        if (states & 1U << state)
            json_array_append_new(names, json_string(job_state_names[state]));
    return names;
}

static int find_targets(Call *call, const json_t *request, const JobIds *named, json_t **ret, Error *error) {
    unsigned states = STATES_ALL;
    int narrows = request_read_states(request, &states, error);
    json_t *body = NULL, *reply = NULL;
    int r = narrows < 0 ? narrows : call_begin_question(call, client_scope(call->client), &body, error);
    if (r <= 0)
        return r == -ENOENT ? call_lacks_job(call, named->items[0], error) : r;
    json_object_set_new(body, "ids", job_ids_to_json(named));
    json_object_set_new(body, "states", names_of_states(states & STATES_UNFINISHED));
    if ((r = fleet_ask(call, "signal_targets", body, &reply, error)) <= 0)
        return r;
    JobId missing = (JobId)fleet_row_number(reply, "missing", JOB_ID_MAX);
    *ret = json_object_get(reply, "rows");
    return missing > 0 && !narrows ? call_lacks_job(call, missing, error) : 1;
}

/* A host that fails does not keep the signal from the others. */
static int tell_hosts(Call *call, const char *signal, Plan *plan, Error *error) {
    int failure = 0;
    const char *host;
    json_t *ids;
    json_object_foreach (plan->by_host, host, ids) {
        /* With "states", a job that the host lacks is passed over. */
        json_t *request = must(json_pack("{s:O, s:s, s:o}", "ids", ids, "signal", signal, "states",
                                         names_of_states(STATES_UNFINISHED)));
        json_t *reply = NULL;
        Error problem;
        int r = relay_ask(call, host, "SignalJobs", request, &reply, &problem);
        if (r == 0)
            return 0;
        if (r > 0)
            json_array_extend(plan->outcomes, json_object_get(reply, "jobs"));
        else if (failure == 0)
            failure = error_set(error, -r, "job %" PRId64 "%s may not have got the signal: %s",
                                (int64_t)json_integer_value(json_array_get(ids, 0)),
                                json_array_size(ids) > 1 ? " and others" : "", problem.message);
    }
    return failure ?: 1;
}

/* For those that have no process to hear a signal that asks them to end. */
static int cancel(Call *call, Plan *plan, Error *error) {
    json_t *outcomes = NULL;
    int r = fleet_cancel(call, &plan->cancelled, &outcomes, error);
    if (r > 0)
        json_array_extend(plan->outcomes, outcomes);
    return r;
}

static int signal_jobs(Call *call, const json_t *request, const JobIds *named, const char *text, Plan *plan,
                       Error *error) {
    JobSignal signal = {};
    json_t *rows = NULL;
    if (job_signal_parse(text, &signal, error) < 0)
        return -EINVAL;
    int r = find_targets(call, request, named, &rows, error);
    if (r <= 0)
        return r;
    *plan = (Plan){must(json_object()), .outcomes = must(json_array())};
    for (size_t i = 0; i < json_array_size(rows); i++)
        if ((r = plan_job(call, named, json_array_get(rows, i), signal.number, plan, error)) < 0)
            return r;
    /* First, so that none starts in the place of one that the signal ends. */
    if (plan->cancelled.count > 0 && (r = cancel(call, plan, error)) <= 0)
        return r;
    return tell_hosts(call, text, plan, error);
}

/* So that a mistake among them is refused before any job has had the signal. */
static int check_local(const Call *call, const json_t *request, const json_t *ids, Error *error) {
    for (size_t i = 0; i < json_array_size(ids); i++) {
        const json_t *id = json_array_get(ids, i);
        if (!json_is_integer(id) || json_integer_value(id) < 0)
            return error_set(error, EINVAL, "\"ids\" must hold only job ids");
        CLEANUP(stored_job_clear) StoredJob job = {};
        if (!json_object_get(request, "states") &&
            call_find_job(call, (JobId)json_integer_value(id), &job, error) == -ENOENT)
            return -ENOENT;
    }
    return 0;
}

static void add_outcomes(Call *call, json_t *reply) {
    json_array_extend(json_object_get(reply, "jobs"), call->fleet.state);
}

static void free_outcomes(void *outcomes) {
    json_decref(outcomes);
}

static int route_signal_jobs(Call *call, json_t *request, Error *error) {
    json_auto_t *local = NULL;
    CLEANUP(job_ids_clear) JobIds named = {};
    CLEANUP(plan_clear) Plan plan = {};
    if (!request_split_ids(request, &local, &named))
        return ROUTE_ON;
    const char *signal = json_string_value(json_object_get(request, "signal"));
    if (!signal)
        return error_set(error, EINVAL, "the request needs a \"signal\"");
    if (json_array_size(json_object_get(request, "ids")) > BATCH_JOBS_MAX)
        return error_set(error, E2BIG, "at most %d ids can be given at once", BATCH_JOBS_MAX);
    int r = check_local(call, request, local, error);
    if (r < 0 || (r = signal_jobs(call, request, &named, signal, &plan, error)) <= 0)
        return r;
    if (json_array_size(local) == 0)
        return call_reply(call, json_pack("{s:O}", "jobs", plan.outcomes));
    json_object_set(request, "ids", local);
    if (call->fleet.state)
        call->fleet.free_state(call->fleet.state);
    call->fleet.state = TAKE(plan.outcomes);
    call->fleet.free_state = free_outcomes;
    call->fleet.amend = add_outcomes;
    return ROUTE_ON;
}

static int route_signal(Call *call, json_t *request, Error *error) {
    JobId id = request_fleet_id(request);
    if (!id)
        return ROUTE_ON;
    int64_t number = 0;
    FleetJob job;
    int r = json_get_integer(request, "signal", 1, SIGRTMAX, &number, error);
    if (r <= 0)
        return r ?: error_set(error, EINVAL, "the request needs a \"signal\"");
    if ((r = call_find_fleet_job(call, id, &job, error)) <= 0)
        return r;
    CLEANUP(freep) char *signal = string_format("group:%" PRId64, number);
    CLEANUP(plan_clear) Plan plan = {};
    r = signal_jobs(call, request, &(JobIds){&id, 1}, signal, &plan, error);
    return r <= 0 ? r : call_reply(call, json_object());
}

const Module relayed_signals_module = {
    .routes = (const Route[]){{"Signal", route_signal}, {"SignalJobs", route_signal_jobs}, {}},
};
