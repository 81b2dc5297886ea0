#include "agent/jobs/record.h"

#include <math.h>

#include "agent/arrays/arrays.h"
#include "agent/commands/cleanups.h"
#include "agent/context/standing.h"
#include "agent/exec/job_row.h"
#include "agent/exec/reason.h"
#include "agent/exec/resources.h"
#include "agent/exec/run.h"
#include "agent/fleet/link.h"
#include "agent/helpers/output_files.h"
#include "agent/jobs/justice.h"
#include "agent/reports/reports.h"
#include "agent/results/results.h"
#include "agent/services/report.h"
#include "agent/state/spec_cache.h"
#include "format/kind.h"
#include "format/units.h"

static void put(json_t *object, const char *key, json_t *value) {
    json_object_set_new_nocheck(object, key, value);
}

static json_t *integer_or_null(int64_t value, int64_t absent) {
    return value == absent ? json_null() : json_integer(value);
}

static json_t *seconds_or_null(usec_t usec, usec_t absent) {
    return usec == absent ? json_null() : json_real(usec_to_seconds(usec));
}

static json_t *timestamp_or_null(usec_t wall) {
    return wall == 0 ? json_null() : json_string(format_timestamp(wall).text);
}

static const Job *unfinished(const Agent *agent, const StoredJob *stored) {
    return state_is_ended(stored->progress.state) ? NULL : core_find_job(agent->core, stored->id);
}

json_t *outcome_put_host(const Agent *agent, json_t *outcome) {
    json_put_bytes(outcome, "host", agent->is_in_fleet ? fleet_membership(agent)->host : NULL);
    return outcome;
}

static json_t *outcome_new(const Agent *agent, const StoredJob *stored, JobState state, const char *reason) {
    json_t *outcome = json_object();
    put(outcome, "id", json_integer((json_int_t)stored->id));
    put(outcome, "state", json_string(job_state_names[state]));
    json_put_bytes(outcome, "reason", reason);
    put(outcome, "exit_code", integer_or_null(stored->exit_code, NO_STATUS));
    put(outcome, "signal", integer_or_null(stored->signal, NO_STATUS));
    return outcome_put_host(agent, outcome);
}

json_t *call_job_outcome(const Call *call, const StoredJob *stored) {
    Agent *agent = call->agent;
    const Job *job = unfinished(agent, stored);
    const Service *service = service_of_job(agent, job);
    CLEANUP(freep)
    char *reason = service ? service_reason(service)
                   : job   ? reason_unfinished(agent, call->client, job)
                           : string_copy(stored->reason);
    return outcome_new(agent, stored, job ? job_true_state(job) : stored->progress.state, reason);
}

void record_put_spec(Agent *agent, json_t *record, const StoredJob *stored, const Spec *spec) {
    CLEANUP(freep) char *kind = kind_of(spec), *directory = job_directory(agent, stored, spec);
    Spec shown = *spec;
    shown.kind = kind;
    shown.chdir = directory;
    CLEANUP(output_files_clear) OutputFiles files = output_files_of(stored->id, spec, directory);
    shown.output = files.output;
    shown.error = files.error;
    spec_describe(&shown, record);
    put(record, "array", integer_or_null(spec->array_id, 0));
    put(record, "array_index", spec->array_id > 0 ? json_integer(spec->array_index) : json_null());
    put(record, "uid", json_integer(stored->uid));
    put(record, "user", json_null());
    put(record, "local", agent->is_in_fleet ? json_boolean(!id_is_fleets(stored->id)) : json_null());
    put(record, "host_unreachable", json_false());
    resources_describe(record, spec, stored->indices);
}

static void put_progress(json_t *record, const StoredJob *stored, const Job *job, Cgroup *cgroup) {
    const JobProgress *progress = &stored->progress;
    usec_t now = agent_now();
    put(record, "proximity", json_string(proximity_names[progress->proximity]));
    put(record, "weight", job ? json_integer(job->weight) : json_null());
    json_put_bytes(record, "pool", stored->pool);
    put(record, "price", stored->pool ? json_integer(progress->price) : json_null());
    put(record, "charge", json_integer(stored->charge));
    put(record, "paused", json_boolean(progress->paused));
    put(record, "attempt", json_integer(progress->attempt));
    put(record, "pid", integer_or_null(job && job->run ? job->run->applied.pid : 0, 0));
    json_put_bytes(record, "cgroup", cgroup ? cgroup_path(cgroup) : NULL);
    put(record, "submitted_at", timestamp_or_null(stored->submitted_at));
    put(record, "started_at", timestamp_or_null(stored->started_at));
    put(record, "retry_at", timestamp_or_null(progress->retry_at));
    put(record, "ended_at", timestamp_or_null(stored->ended_at));
    put(record, "near_at", timestamp_or_null(stored->near_at));
    put(record, "in_at", timestamp_or_null(stored->in_at));
    put(record, "closed_at", timestamp_or_null(stored->closed_at));
    put(record, "run_s", json_real(usec_to_seconds(progress_run_usec(progress, now))));
    put(record, "frozen_s", json_real(usec_to_seconds(progress_frozen_usec(progress, now))));
}

static void put_need(json_t *record, const Client *reader, const Job *job) {
    CLEANUP(freep) char *from = job ? reason_needed(reader, job) : NULL;
    json_put_bytes(record, "need", job ? proximity_names[job->need] : NULL);
    json_put_bytes(record, "need_from", from);
}

static json_t *usage_to_json(Usage usage, Cgroup *cgroup) {
    Usage present;
    if (cgroup && cgroup_read_usage(cgroup, &present) >= 0)
        usage_add(&usage, &present);
    json_t *object = json_object();
    json_put_bytes(object, "source", usage_source_name(usage.source));
    put(object, "cpu_s", seconds_or_null(usage.cpu_usec, USAGE_UNKNOWN));
    put(object, "wait_s", seconds_or_null(usage.wait_usec, USAGE_UNKNOWN));
    put(object, "memory_peak_bytes", integer_or_null(usage.memory_peak_bytes, USAGE_UNKNOWN));
    put(object, "io_bytes", integer_or_null(usage.io_bytes, USAGE_UNKNOWN));
    put(object, "net_rx_bytes", integer_or_null(usage.net_rx_bytes, USAGE_UNKNOWN));
    put(object, "net_tx_bytes", integer_or_null(usage.net_tx_bytes, USAGE_UNKNOWN));
    return object;
}

/* What follows from the row and the core's job, which may be NULL. */
static void put_standing(Agent *agent, json_t *record, const StoredJob *stored, const Spec *spec,
                         const Job *job) {
    Cgroup *cgroup = job && job->run ? run_cgroup(job->run) : NULL;
    record_put_spec(agent, record, stored, spec);
    put_progress(record, stored, job, cgroup);
    put(record, "left_s", report_time_left(job, agent_now()));
    put(record, "stray_processes", json_integer(stored->strays));
    put(record, "several_pools", json_boolean(agent->core->pool_count > 1));
    double justice = job_justice(stored, spec);
    put(record, "justice", isnan(justice) ? json_null() : json_real(justice));
    put(record, "conditions", job_conditions(job, spec));
    put(record, "usage", usage_to_json(stored->usage, cgroup));
}

json_t *call_job_record(const Call *call, const StoredJob *stored) {
    Agent *agent = call->agent;
    const Job *job = unfinished(agent, stored);
    CLEANUP(spec_clear) Spec spec = SPEC_INIT;
    job_read_spec(agent, stored, &spec);

    json_t *record = call_job_outcome(call, stored);
    put_standing(agent, record, stored, &spec, job);
    put_need(record, call->client, job);
    put(record, "progress", report_of_job(agent, stored));
    put(record, "log_cut_bytes", json_integer(job_log_cut_bytes(agent, stored)));
    put(record, "cleanup_outcome", spec.cleanup ? cleanup_outcome(agent, stored->id) : json_null());
    results_put_outcome(agent, stored, record);
    return record;
}

json_t *row_outcome(const Agent *agent, const StoredJob *stored) {
    return outcome_new(agent, stored, stored->progress.state, stored->reason);
}

void record_put_row(Agent *agent, json_t *record, const StoredJob *stored, const Spec *spec) {
    put_standing(agent, record, stored, spec, NULL);
    put_need(record, NULL, NULL);
    put(record, "log_cut_bytes", json_integer(stored->log_cut_bytes));
    for (const char *const *key = STRINGS("progress", "cleanup_outcome", "result_bytes", "result_error");
         *key; key++)
        put(record, *key, json_null());
}

json_t *call_answer_outcomes(Call *call) {
    json_t *outcomes = json_array();
    StoredArray array = {};
    for (size_t i = 0, named = 0; i < call->ids.count; i++) {
        /* One that was named answers for its tasks. */
        while (named < call->arrays.count && call->arrays.items[named] < call->ids.items[i] &&
               store_get_array(call->agent->store, call->arrays.items[named++], &array) >= 0) {
            if (call->ids.items[i] > array.last)
                continue;
            array_refresh(call->agent, &array);
            json_array_append_new(outcomes,
                                  outcome_put_host(call->agent, array_outcome(call->agent, &array)));
        }
        CLEANUP(stored_job_clear) StoredJob job = {};
        if (call->ids.items[i] > array.last && job_load(call->agent, call->ids.items[i], &job) >= 0)
            json_array_append_new(outcomes, call_job_outcome(call, &job));
    }
    return json_pack("{s:o}", "jobs", outcomes);
}

json_t *job_outcome(Agent *agent, const StoredJob *stored) {
    return call_job_outcome(&(Call){.agent = agent}, stored);
}
