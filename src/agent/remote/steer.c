/* Pause, Resume, Cancel, Requeue and Clean, for a call that names any of a fleet's jobs. All or none are
 * changed: this host's own jobs are checked, then one transaction checks and changes the fleet's, and last
 * the method itself runs for this host's. */
#include "agent/remote/steer.h"

#include <inttypes.h>

#include "agent/exec/job_lookup.h"
#include "agent/fleet/relay.h"
#include "agent/jobs/timing.h"
#include "agent/remote/news.h"
#include "agent/remote/requeue_permits.h"
#include "agent/remote/row.h"
#include "agent/state/module.h"
#include "api/names.h"
#include "format/spec.h"
#include "store/cleanups.h"

#define PATIENCE_USEC (2 * USEC_PER_SEC)
/* The dispatcher takes a large change in slices. On a busy machine it has needed half of this. */
#define PATIENCE_PER_JOB_USEC 200
#define CHANGED_JOBS_MAX 250000

typedef enum Deed {
    DEED_PAUSE,
    DEED_RESUME,
    DEED_CANCEL,
    DEED_REQUEUE,
    DEED_CLEAN,
} Deed;

/* All but the last are kinds in the dispatcher's inbox. */
static const char *const deed_names[] = {"pause", "resume", "cancel", "requeue", "clean"};

typedef struct FleetSteering {
    List calls; /* that wait for news */
} FleetSteering;

typedef struct Change {
    Deed deed;
    json_t *local_ids;
    json_t *scope;   /* whose jobs it reaches */
    json_t *permits; /* of a Requeue */
    json_t *made;    /* the database's answer, once it has the change */
    json_t *results; /* for the reply */
    uint64_t rings;  /* before it last asked */
    usec_t deadline;
    size_t hosts_cleaned, ids_cleaned;
} Change;

static void change_free(void *state) {
    Change *change = state;
    json_decref(change->local_ids);
    json_decref(change->scope);
    json_decref(change->permits);
    json_decref(change->made);
    json_decref(change->results);
    free(change);
}

static int check_job(Deed deed, JobId id, JobState state, bool is_being_cancelled, Error *error) {
    const char *name = job_state_names[state];
    if (deed == DEED_CLEAN && !state_is_ended(state))
        return error_set(error, EINVAL, "job %" PRIu64 " is still %s; cancel it, or wait for it", id, name);
    if ((deed == DEED_PAUSE || deed == DEED_RESUME) && state_is_ended(state))
        return error_set(error, EINVAL, "job %" PRIu64 " has already ended (%s)", id, name);
    if (deed == DEED_REQUEUE && (state_is_ended(state) || is_being_cancelled))
        return error_set(error, EINVAL, "job %" PRIu64 " %s", id,
                         state_is_ended(state) ? "has already ended; `nigh rerun` queues a copy"
                                               : "is being cancelled");
    return 0;
}

static int check_local_job(const Call *call, Deed deed, JobId id, bool is_selection, Error *error) {
    if (deed == DEED_REQUEUE)
        return call_check_requeue(call, id, error);
    CLEANUP(stored_job_clear) StoredJob job = {};
    int r = call_find_job(call, id, &job, error);
    if (r >= 0 && deed == DEED_CLEAN && !is_selection && store_cleanup_is_pending(call->agent->store, id))
        return error_set(error, EINVAL,
                         "the --cleanup command of job %" PRIu64 " has not ended; try again once it has", id);
    return r < 0 ? r : check_job(deed, id, job.progress.state, false, error);
}

static int check_local(Call *call, const json_t *request, const Change *change, Error *error) {
    if (json_array_size(change->local_ids) == 0)
        return 0;
    json_auto_t *named = must(json_pack("{s:O}", "ids", change->local_ids));
    int r;
    if ((r = call_read_named_ids(call, named, BATCH_JOBS_MAX, error)) >= 0 &&
        (r = call_expand_arrays(call, change->deed == DEED_CLEAN ? STATES_ALL : STATES_UNFINISHED, error)) >=
            0)
        r = call_narrow_ids(call, request, error);
    for (size_t i = 0; r >= 0 && i < call->ids.count; i++)
        r = check_local_job(call, change->deed, call->ids.items[i], json_object_get(request, "states"),
                            error);
    job_ids_clear(&call->ids);
    job_ids_clear(&call->arrays);
    return r;
}

static int read_refusal(const Call *call, Deed deed, const json_t *answer, Error *error) {
    JobId missing = (JobId)fleet_row_number(answer, "missing", JOB_ID_MAX);
    if (missing > 0)
        return call_lacks_job(call, missing, error);
    const json_t *row = json_object_get(answer, "refused");
    FleetJob job;
    if (!row)
        return 0;
    return fleet_job_read(row, &job, error)
               ?: check_job(deed, job.id, job.state, true, error)
                      ?: error_set(error, EBADMSG, "the fleet's database has refused it for no reason");
}

static int put_options(json_t *body, const json_t *request, Error *error) {
    unsigned states = 0;
    bool hold = false;
    int r = request_read_states(request, &states, error);
    if (r > 0)
        question_put_states(body, states);
    if (r >= 0 && (r = json_get_boolean(request, "hold", &hold, error)) >= 0)
        json_object_set_new(body, "hold", json_boolean(hold));
    return r;
}

/* These return 1 when they are done, and 0 if they have put the call off. */

static int put_permits(Call *call, const JobIds *ids, Change *change, json_t *body, Error *error) {
    change->permits = change->permits ?: must(json_array());
    int r = requeue_permits_gather(call, body, ids, change->permits, error);
    if (r > 0)
        json_object_set(body, "permits", change->permits);
    return r < 0 ? error_prefix(error, r, "nothing was changed") : r;
}

static int make_change(Call *call, const json_t *request, const JobIds *ids, Change *change, Error *error) {
    json_auto_t *body = NULL;
    json_t *answer = NULL;
    int r;
    if (!fleet_has_answer(call, "steer")) {
        json_decref(TAKE(change->scope));
        if ((r = call_begin_question(call, client_scope(call->client), &change->scope, error)) <= 0)
            return r == -ENOENT ? call_lacks_job(call, ids->items[0], error) : r;
        json_object_set_new(change->scope, "do", json_string(deed_names[change->deed]));
        body = must(json_copy(change->scope));
        json_object_set_new(body, "ids", job_ids_to_json(ids));
        if ((r = put_options(body, request, error)) < 0 ||
            (r = check_local(call, request, change, error)) < 0)
            return r;
        if (change->deed == DEED_REQUEUE && (r = put_permits(call, ids, change, body, error)) <= 0)
            return r;
        change->rings = news_rings(call->agent);
    }
    r = fleet_ask(call, "steer", TAKE(body), &answer, error);
    if (r == -ECONNRESET || r == -ENOTCONN)
        return error_prefix(
            error, r, r == -ENOTCONN ? "nothing was changed" : "the fleet may or may not have the change");
    if (r <= 0 || (r = read_refusal(call, change->deed, answer, error)) < 0)
        return r;
    change->made = json_incref(answer);
    change->deadline = agent_now() + PATIENCE_USEC +
                       PATIENCE_PER_JOB_USEC * fleet_row_number(answer, "count", CHANGED_JOBS_MAX);
    return 1;
}

static int read_outcomes(Agent *agent, const json_t *answer, Change *change, Error *error) {
    const json_t *rows = json_object_get(answer, "rows");
    change->results = json_array();
    for (size_t i = 0; i < json_array_size(rows); i++) {
        json_t *outcome = NULL;
        int r = fleet_outcome(agent, json_array_get(rows, i), &outcome, error);
        if (r < 0)
            return r;
        json_array_append_new(change->results, outcome);
    }
    return 1;
}

static int await_effect(Call *call, Change *change, Error *error) {
    Agent *agent = call->agent;
    bool is_last =
        agent_now() >= change->deadline || !json_is_integer(json_object_get(change->made, "inbox"));
    json_t *answer = NULL;
    int r;
    if (fleet_has_answer(call, "steered")) {
        if ((r = fleet_ask(call, "steered", NULL, &answer, error)) < 0)
            return error_prefix(error, r, "the fleet has the change, but cannot tell what came of it");
        if (json_object_get(answer, "rows"))
            return read_outcomes(agent, answer, change, error);
        fleet_forget_answer(call, "steered");
    }
    if (!is_last && change->rings == news_rings(agent))
        return call_postpone(call, &agent->fleet_steering->calls);
    change->rings = news_rings(agent);
    json_t *body = must(json_copy(change->scope));
    json_object_update(body, change->made);
    json_object_set_new(body, "is_last", json_boolean(is_last));
    r = fleet_ask(call, "steered", body, &answer, error);
    return r < 0 ? error_prefix(error, r, "the fleet has the change, but cannot tell what came of it") : r;
}

static json_t *slice_of(const json_t *ids, size_t first) {
    json_t *slice = json_array();
    for (size_t i = first; i < MIN(json_array_size(ids), first + API_PAGE_MAX); i++)
        json_array_append(slice, json_array_get(ids, i));
    return slice;
}

/* Logs and results are on the hosts. One that cannot be asked drops them later, by its limits on history. */
static int clean_hosts(Call *call, Change *change) {
    const json_t *hosts = json_object_get(change->made, "hosts");
    while (change->hosts_cleaned < json_array_size(hosts)) {
        const json_t *place = json_array_get(hosts, change->hosts_cleaned),
                     *ids = json_object_get(place, "ids");
        const char *host = json_string_value(json_object_get(place, "host")) ?: "";
        json_t *request = must(json_pack("{s:o}", "ids", slice_of(ids, change->ids_cleaned))), *reply = NULL;
        question_put_states(request, STATES_ALL & ~STATES_UNFINISHED);
        int r = relay_ask(call, host, "Clean", request, &reply, &(Error){});
        if (r == 0)
            return 0;
        relay_forget_answer(call, host, "Clean");
        change->ids_cleaned += API_PAGE_MAX;
        if (r < 0 || change->ids_cleaned >= json_array_size(ids)) {
            change->hosts_cleaned++;
            change->ids_cleaned = 0;
        }
    }
    const json_t *ids = json_object_get(change->made, "ids");
    change->results = json_array();
    for (size_t i = 0; i < json_array_size(ids); i++)
        json_array_append_new(change->results, json_integer(json_integer_value(json_array_get(ids, i))));
    return 1;
}

static const char *reply_key(Deed deed) {
    return deed == DEED_CLEAN ? "ids" : "jobs";
}

static void add_results(Call *call, json_t *reply) {
    const Change *change = call->fleet.state;
    json_array_extend(json_object_get(reply, reply_key(change->deed)), change->results);
}

static Change *change_of(Call *call, Deed deed, json_t *local_ids) {
    if (!call->fleet.state) {
        Change *fresh = call->fleet.state = NEW(Change);
        *fresh = (Change){deed, json_incref(local_ids)};
        call->fleet.free_state = change_free;
    }
    return call->fleet.state;
}

int fleet_cancel(Call *call, const JobIds *ids, json_t **ret, Error *error) {
    Change *change = change_of(call, DEED_CANCEL, NULL);
    json_auto_t *request = must(json_object());
    question_put_states(request, STATES_UNFINISHED);
    int r = change->made ? 1 : make_change(call, request, ids, change, error);
    if (r <= 0 || (!change->results && (r = await_effect(call, change, error)) <= 0))
        return r;
    *ret = change->results;
    return 1;
}

static int steer(Call *call, json_t *request, Deed deed, Error *error) {
    CLEANUP(job_ids_clear) JobIds ids = {};
    json_auto_t *local_ids = NULL;
    if (json_array_size(json_object_get(request, "ids")) >
            (deed == DEED_CLEAN ? API_PAGE_MAX : BATCH_JOBS_MAX) ||
        !request_split_ids(request, &local_ids, &ids))
        return ROUTE_ON;
    Change *change = change_of(call, deed, local_ids);
    int r = change->made ? 1 : make_change(call, request, &ids, change, error);
    if (r <= 0 ||
        (r = deed == DEED_CLEAN ? clean_hosts(call, change) : await_effect(call, change, error)) <= 0)
        return r;
    if (json_array_size(local_ids) == 0)
        return call_reply(call, json_pack("{s:O}", reply_key(deed), change->results));
    json_object_set(request, "ids", local_ids);
    /* One that has ended since the check must not fail what is already half done. */
    if ((deed == DEED_PAUSE || deed == DEED_RESUME) && !json_is_array(json_object_get(request, "states")))
        question_put_states(request, STATES_UNFINISHED);
    call->fleet.amend = add_results;
    return ROUTE_ON;
}

static int route_pause(Call *call, json_t *request, Error *error) {
    return steer(call, request, DEED_PAUSE, error);
}

static int route_resume(Call *call, json_t *request, Error *error) {
    return steer(call, request, DEED_RESUME, error);
}

static int route_cancel(Call *call, json_t *request, Error *error) {
    return steer(call, request, DEED_CANCEL, error);
}

static int route_requeue(Call *call, json_t *request, Error *error) {
    return steer(call, request, DEED_REQUEUE, error);
}

static int route_clean(Call *call, json_t *request, Error *error) {
    return steer(call, request, DEED_CLEAN, error);
}

static usec_t steering_settle(Agent *agent, usec_t now) {
    usec_t next = USEC_NEVER;
    list_foreach (Call, call, &agent->fleet_steering->calls, of_queue) {
        const Change *change = call->fleet.state;
        news_want(agent);
        if (change->rings != news_rings(agent) || now >= change->deadline)
            call_resume(call);
        else
            next = MIN(next, change->deadline);
    }
    return next;
}

static const Route routes[] = {
    {"Pause", route_pause},     {"Resume", route_resume}, {"Cancel", route_cancel},
    {"Requeue", route_requeue}, {"Clean", route_clean},   {},
};

const Module fleet_steering_module = {
    .state = {offsetof(Agent, fleet_steering), sizeof(FleetSteering)},
    .routes = routes,
    .settle = steering_settle,
};
