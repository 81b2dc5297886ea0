#include "agent/remote/row.h"

#include "agent/context/standing.h"
#include "agent/fleet/facts.h"
#include "agent/fleet/link.h"
#include "agent/fleet/users.h"
#include "agent/jobs/record.h"
#include "agent/views/array_view.h"
#include "base/paths.h"
#include "format/membership.h"
#include "format/why.h"

/* The year 5138, which leaves room to add to a time. */
#define MOMENT_MAX INT64_C(100000000000000000)

usec_t row_moment(const json_t *row, const char *key) {
    return fleet_row_number(row, key, MOMENT_MAX);
}

static const char *row_text(const json_t *row, const char *key) {
    return json_string_value(json_object_get(row, key));
}

char *row_label(const json_t *row, const char *key) {
    char *label = NULL;
    return row_text(row, key) && base64_decode(row_text(row, key), &label, &(size_t){0}) >= 0 ? label : NULL;
}

const char *row_proximity(const json_t *row, const char *key) {
    int proximity = name_index(proximity_names, row_text(row, key) ?: "");
    return proximity < 0 ? NULL : proximity_names[proximity];
}

bool rows_have_known_users(Agent *agent, const json_t *rows) {
    bool are_known = true;
    for (size_t i = 0; i < json_array_size(rows); i++) {
        const char *name = row_text(json_array_get(rows, i), "user");
        const Identity *identity;
        are_known &= !name || fleet_user_find(agent, name, &identity, &(Error){}) != 0;
    }
    return are_known;
}

uid_t fleet_user_uid(Agent *agent, const char *name) {
    const Identity *identity;
    return name && *name && fleet_user_find(agent, name, &identity, &(Error){}) > 0 ? identity->uid
                                                                                    : EVERY_USER;
}

static char *reason_of(const FleetJob *job, const char *reported) {
    const char *reason = row_text(job->row, "reason");
    if (job->is_unreachable)
        return string_format("its host %s cannot be reached, so this is how it last stood", job->host ?: "");
    if (state_is_ended(job->state))
        return string_copy(reason ?: reported ?: "ended");
    return string_copy(reason
                           ?: job->state == JOB_QUEUED ? "waiting for a slot"
                          : job->state == JOB_RUNNING  ? "has a slot"
                                                       : "frozen by its host");
}

/* The facts have only the attempts that have ended. */
static void count_present_attempt(const json_t *row, JobProgress *progress) {
    usec_t now = clock_usec(CLOCK_REALTIME);
    progress->run_usec = MAX(progress->run_usec, row_moment(row, "run_usec"));
    progress->frozen_usec = MAX(progress->frozen_usec, row_moment(row, "frozen_usec"));
    progress->since = MIN(row_moment(row, "since") ?: now, now) - wall_offset();
}

/* A job must see itself as running, though this host's report of its start may not have been taken in yet. An
 * old copy that is still here is fenced, and so not running. */
static void note_start_here(const Agent *agent, const FleetJob *job, StoredJob *stored) {
    const Job *own = core_find_job(agent->core, job->id);
    if (job->state != JOB_QUEUED || !own || own->progress.state != JOB_RUNNING ||
        !streq(row_text(job->row, "why") ?: "", "starting"))
        return;
    stored->progress.state = JOB_RUNNING;
    stored->progress.attempt = own->progress.attempt;
    stored->progress.since = own->progress.since;
    stored->started_at = stored->started_at ?: own->progress.since + wall_offset();
    free(stored->reason);
    stored->reason = string_copy("has a slot");
}

int row_read_job(Agent *agent, const json_t *row, StoredJob *ret, Error *error) {
    FleetJob job;
    int r = fleet_job_read(row, &job, error);
    if (r < 0)
        return r;
    StoredJob stored = {.id = job.id, .uid = fleet_user_uid(agent, job.user), .spec = string_copy(job.spec)};
    JobProgress *progress = &stored.progress;
    facts_to_job(json_object_get(row, "facts"), &stored);
    CLEANUP(freep) char *reported = stored.reason;
    stored.reason = reason_of(&job, reported);
    stored.submitted_at = row_moment(row, "submitted_at");
    stored.started_at = stored.started_at > 0 && stored.started_at < MOMENT_MAX
                            ? stored.started_at
                            : row_moment(row, "started_at");
    stored.ended_at = row_moment(row, "ended_at");
    stored.near_at = row_moment(row, "near_at");
    stored.in_at = row_moment(row, "in_at");
    stored.closed_at = row_moment(row, "closed_at");
    progress->state = job.state;
    progress->attempt = (uint32_t)fleet_row_number(row, "attempt", UINT32_MAX);
    progress->paused = json_is_true(json_object_get(row, "paused"));
    progress->retry_at = row_moment(row, "retry_at");
    progress->why = (Why)MAX(name_index(why_names, row_text(row, "why") ?: ""), 0);
    progress->proximity = (Proximity)name_index(proximity_names, row_proximity(row, "proximity")
                                                                     ?: proximity_names[PROXIMITY_DISTANT]);
    if (!state_is_ended(job.state)) {
        count_present_attempt(row, progress);
        note_start_here(agent, &job, &stored);
        free(TAKE(stored.indices));
    }
    /* An earlier attempt's status is not that of a job that waits for its retry, or was cancelled meanwhile.
     */
    if (!state_is_ended(job.state) || !job.host)
        stored.exit_code = stored.signal = NO_STATUS;
    *ret = stored;
    return 0;
}

StoredArray row_read_array(const json_t *row) {
    const json_t *tasks = json_object_get(row, "tasks");
    StoredArray array = {.id = (JobId)fleet_row_number(row, "id", JOB_ID_MAX),
                         .last = (JobId)fleet_row_number(tasks, "last", JOB_ID_MAX),
                         .running_max = fleet_row_number(tasks, "running_max", INT32_MAX),
                         .started_at = row_moment(tasks, "started_at"),
                         .ended_at = row_moment(tasks, "ended_at"),
                         .run_usec = row_moment(tasks, "run_usec"),
                         .cpu_usec = row_moment(tasks, "cpu_usec")};
    for (size_t state = 0; state < JOB_STATE_COUNT; state++) {
        const char *name = job_state_names[state];
        int64_t forgotten = fleet_row_number(json_object_get(tasks, "forgotten"), name, ARRAY_TASKS_MAX);
        array.jobs[state] =
            fleet_row_number(json_object_get(tasks, "kept"), name, ARRAY_TASKS_MAX) + forgotten;
        array.dropped += forgotten;
        array.dropped_failures += state == JOB_DONE ? 0 : forgotten;
        if (!state_is_ended((JobState)state) && array.jobs[state] > 0)
            array.ended_at = 0;
    }
    array.first_failure = (JobId)fleet_row_number(row_first_task(row, STATES_UNSUCCESSFUL), "id", JOB_ID_MAX);
    return array;
}

const json_t *row_first_task(const json_t *row, unsigned states) {
    const json_t *firsts = json_object_get(json_object_get(row, "tasks"), "first"), *first = NULL;
    for (size_t state = 0; state < JOB_STATE_COUNT; state++) {
        const json_t *task = states & 1U << state ? json_object_get(firsts, job_state_names[state]) : NULL;
        if (task &&
            (!first || fleet_row_number(task, "id", JOB_ID_MAX) < fleet_row_number(first, "id", JOB_ID_MAX)))
            first = task;
    }
    return first;
}

static json_t *outcome_of(Agent *agent, const json_t *row, const StoredJob *stored) {
    const json_t *tasks = json_object_get(row, "tasks");
    StoredArray array = tasks ? row_read_array(row) : (StoredArray){};
    json_t *outcome = tasks ? array_outcome(agent, &array) : row_outcome(agent, stored);
    const char *own_host = stored->progress.state == JOB_RUNNING ? fleet_membership(agent)->host : NULL;
    bool is_reported = !streq(row_text(row, "state") ?: "", job_state_names[JOB_QUEUED]);
    json_put_bytes(outcome, "host",
                   tasks                      ? NULL
                   : !is_reported && own_host ? own_host
                                              : row_text(row, "host"));
    if (tasks)
        json_put_bytes(json_object_get(outcome, "tasks"), "indices", row_text(tasks, "indices"));
    return outcome;
}

int fleet_outcome(Agent *agent, const json_t *row, json_t **ret, Error *error) {
    CLEANUP(stored_job_clear) StoredJob stored = {};
    int r = row_read_job(agent, row, &stored, error);
    if (r >= 0)
        *ret = outcome_of(agent, row, &stored);
    return r;
}

static void put_array(Agent *agent, json_t *record, const json_t *row, const StoredJob *task, Spec *spec) {
    StoredArray array = row_read_array(row);
    const json_t *telling = row_first_task(row, 1U << JOB_QUEUED) ?: row_first_task(row, STATES_UNSUCCESSFUL);
    CLEANUP(stored_job_clear) StoredJob teller = {};
    if (telling && array.jobs[JOB_RUNNING] + array.jobs[JOB_FROZEN] == 0)
        row_read_job(agent, telling, &teller, &(Error){});
    record_put_array(agent, record, &array, task, spec);
    json_put_bytes(record, "task_reason", teller.reason);
    json_object_set_new(record, "progress", json_null());
}

static void put_job(Agent *agent, json_t *record, const json_t *row, const StoredJob *stored,
                    const Spec *spec) {
    record_put_row(agent, record, stored, spec);
    if (spec->when.count > 0 && !state_is_ended(stored->progress.state) && stored->uid != EVERY_USER)
        json_object_set_new(record, "conditions",
                            fleet_job_conditions(agent, stored->uid, spec, stored->progress.proximity));
    json_object_set_new(record, "cleanup_outcome",
                        row_text(row, "cleanup") ? json_pack("{s:s, s:s?}", "state", row_text(row, "cleanup"),
                                                             "reason", row_text(row, "cleanup_reason"))
                                                 : json_null());
    json_put_bytes(record, "need", state_is_ended(stored->progress.state) ? NULL
                                   : row_proximity(row, "need") ?: proximity_names[stored->progress.proximity]);
    json_object_set_new(record, "host_unreachable",
                        json_boolean(json_is_true(json_object_get(row, "unreachable"))));
}

int fleet_record(Agent *agent, const json_t *row, json_t **ret, Error *error) {
    CLEANUP(stored_job_clear) StoredJob stored = {};
    int r = row_read_job(agent, row, &stored, error);
    if (r < 0)
        return r;
    /* A job whose description is unreadable here is still listed, and can be cancelled. */
    CLEANUP(spec_clear) Spec spec = SPEC_INIT;
    if (spec_parse(&spec, stored.spec, strlen(stored.spec), &(Error){}) < 0)
        spec_clear(&spec);
    CLEANUP(freep) char *directory = row_label(row, "directory"), *given = spec.chdir;
    spec.chdir = path_resolve(directory && directory[0] == '/' ? directory : "/", given);

    json_t *record = outcome_of(agent, row, &stored);
    if (json_object_get(row, "tasks"))
        put_array(agent, record, row, &stored, &spec);
    else
        put_job(agent, record, row, &stored, &spec);
    json_put_bytes(record, "user", row_text(row, "user"));
    if (stored.uid == EVERY_USER)
        json_object_set_new(record, "uid", json_null());
    *ret = record;
    return 0;
}

void question_put_states(json_t *body, unsigned states) {
    json_t *names = json_array();
    for (size_t state = 0; state < JOB_STATE_COUNT; state++)
        if (states & 1U << state)
            json_array_append_new(names, json_string(job_state_names[state]));
    json_object_set_new(body, "states", names);
}

bool request_split_ids(const json_t *request, json_t **ret_local, JobIds *ret_fleets) {
    const json_t *ids = json_object_get(request, "ids");
    json_auto_t *local = json_array();
    JobIds fleets = {};
    for (size_t i = 0; i < json_array_size(ids); i++) {
        json_int_t id = json_integer_value(json_array_get(ids, i));
        /* What is no id at all is left for the method to refuse. */
        if (id > 0 && id_is_fleets((JobId)id))
            job_ids_push(&fleets, (JobId)id);
        else
            json_array_append(local, json_array_get(ids, i));
    }
    if (fleets.count == 0)
        return false;
    job_ids_sort(&fleets);
    *ret_fleets = fleets;
    *ret_local = TAKE(local);
    return true;
}
