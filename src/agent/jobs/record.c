#include "agent/jobs/record.h"

#include <math.h>

#include "agent/context/subject_facts.h"
#include "agent/exec/resources.h"
#include "agent/exec/run.h"
#include "agent/jobs/cleanups.h"
#include "agent/results/results.h"
#include "agent/views/placement.h"
#include "base/paths.h"
#include "format/kind.h"
#include "format/units.h"
#include "host/joblog.h"

/* As a shell reports them. */
#define STATUS_CANNOT_RUN 126
#define STATUS_NOT_FOUND 127

static void take_status(StoredJob *job, const AttemptEnd *end) {
    switch (end->ending) {
    case ENDING_EXITED:
        job->exit_code = end->code;
        break;
    case ENDING_SIGNALED:
        job->signal = end->code;
        break;
    case ENDING_NO_PROGRAM:
        job->exit_code = end->code == ENOENT ? STATUS_NOT_FOUND : STATUS_CANNOT_RUN;
        break;
    case ENDING_NO_DIRECTORY:
    case ENDING_NO_INPUT:
    case ENDING_NO_IDENTITY:
    case ENDING_NO_RESOURCES:
        job->exit_code = STATUS_CANNOT_RUN;
        break;
    case ENDING_LOST:
        break;
    }
}

char *job_pool_name(const Agent *agent, const Job *job) {
    const Pool *pool = job_pool(agent->core, job);
    return pool ? string_copy(pool->terms.name) : NULL;
}

void job_refresh(Agent *agent, StoredJob *stored) {
    const Job *job = core_find_job(agent->core, stored->id);
    if (!job || state_is_ended(stored->progress.state))
        return;
    const Run *run = job->driver;
    const AttemptEnd *end = run && run->has_end ? &run->end : NULL;
    stored->progress = job->progress;
    free(stored->pool);
    stored->pool = job_pool_name(agent, job);
    free(stored->indices);
    stored->indices = job->progress.state == JOB_QUEUED ? NULL : resources_print_indices(job);
    if (end) {
        usage_add(&stored->usage, &end->usage);
        stored->charge += run->charge.sums.charge;
        stored->log_cut_bytes += end->unlogged_bytes;
        stored->strays = end->strays;
    }
    if (job_is_started(job) && stored->started_at == 0)
        stored->started_at = job->progress.since + wall_offset();
    if (!job_is_ended(job))
        return;
    stored->ended_at = job->progress.since + wall_offset();
    stored->log_bytes = job->progress.attempt > 0 ? joblog_size(agent->logs_fd, job->id) : 0;
    if (stored->log_bytes >= JOBLOG_MIN_BYTES)
        stored->log_cut_bytes += joblog_cut_bytes(agent->logs_fd, job->id);
    /* An earlier attempt's status is not that of a job cancelled before its retry. */
    if (end &&
        (end->id.number != job->progress.attempt || !(end->stopped || job->progress.why == WHY_EXITED)))
        end = NULL;
    if (end)
        take_status(stored, end);
    stored->reason = reason_ended(agent, job, stored, end);
}

int job_load(Agent *agent, JobId id, StoredJob *ret) {
    int r = store_get_job(agent->store, id, ret);
    if (r >= 0)
        job_refresh(agent, ret);
    return r;
}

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

json_t *job_outcome(Agent *agent, const StoredJob *stored) {
    const Job *job = unfinished(agent, stored);
    CLEANUP(freep) char *reason = job ? reason_unfinished(agent, job) : string_copy(stored->reason);
    json_t *outcome = json_object();
    put(outcome, "id", json_integer((json_int_t)stored->id));
    put(outcome, "state", json_string(job_state_names[job ? job_true_state(job) : stored->progress.state]));
    json_put_bytes(outcome, "reason", reason);
    put(outcome, "exit_code", integer_or_null(stored->exit_code, NO_STATUS));
    put(outcome, "signal", integer_or_null(stored->signal, NO_STATUS));
    return outcome;
}

static void put_spec(json_t *record, const StoredJob *stored, const Spec *spec, const char *directory) {
    CLEANUP(freep) char *kind = kind_of(spec);
    json_put_strv(record, "argv", &spec->argv);
    json_put_bytes(record, "name", spec->name);
    json_put_bytes(record, "for", spec->subject);
    json_put_strv(record, "when", &spec->when);
    json_put_bytes(record, "account", spec->account);
    json_put_bytes(record, "kind", kind);
    json_put_bytes(record, "key", spec->key);
    put(record, "uid", json_integer(stored->uid));
    json_put_bytes(record, "chdir", directory);
    json_put_bytes(record, "stdin", spec->input);
    json_put_bytes(record, "result", spec->result);
    put(record, "priority", json_integer(spec->priority));
    put(record, "cpus", json_integer(spec->cpus));
    resources_describe(record, spec, stored->indices);
    put(record, "memory_bytes", integer_or_null(spec->memory_bytes, 0));
    put(record, "bandwidth_bytes_per_s", integer_or_null(spec->bandwidth, 0));
    put(record, "sla", json_integer(spec->sla));
    put(record, "estimate_s", seconds_or_null(spec->estimate_usec, 0));
    put(record, "expect_s", seconds_or_null(spec->expect_usec, 0));
    put(record, "class", spec->class == CLASS_AUTO ? json_null() : json_string(class_names[spec->class]));
    put(record, "timeout_s", seconds_or_null(spec->timeout_usec, 0));
    put(record, "retries", json_integer(spec->retries));
    put(record, "after", job_ids_to_json(&spec->after));
    put(record, "after_any", job_ids_to_json(&spec->after_any));
    json_put_bytes(record, "cleanup", spec->cleanup);
    put(record, "delegate", json_boolean(spec->delegate));
    put(record, "must_finish", json_boolean(spec->must_finish));
    put(record, "preempt", json_string(preempt_names[spec->preempt]));
}

static void put_progress(json_t *record, const StoredJob *stored, const Job *job, const Applied *applied) {
    const JobProgress *progress = &stored->progress;
    usec_t now = agent_now();
    put(record, "proximity", json_string(proximity_names[progress->proximity]));
    put(record, "weight", job ? json_integer(job->weight) : json_null());
    json_put_bytes(record, "pool", stored->pool);
    put(record, "price", stored->pool ? json_integer(progress->price) : json_null());
    put(record, "charge", json_integer(stored->charge));
    put(record, "paused", json_boolean(progress->paused));
    put(record, "attempt", json_integer(progress->attempt));
    put(record, "pid", integer_or_null(applied->pid, 0));
    json_put_bytes(record, "cgroup", applied->cgroup ? cgroup_path(applied->cgroup) : NULL);
    put(record, "submitted_at", timestamp_or_null(stored->submitted_at));
    put(record, "started_at", timestamp_or_null(stored->started_at));
    put(record, "ended_at", timestamp_or_null(stored->ended_at));
    put(record, "near_at", timestamp_or_null(stored->near_at));
    put(record, "in_at", timestamp_or_null(stored->in_at));
    put(record, "closed_at", timestamp_or_null(stored->closed_at));
    put(record, "run_s", json_real(usec_to_seconds(progress_run_usec(progress, now))));
    put(record, "frozen_s", json_real(usec_to_seconds(progress_frozen_usec(progress, now))));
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

int64_t job_log_cut_bytes(const Agent *agent, const StoredJob *stored) {
    bool is_counted = state_is_ended(stored->progress.state) && stored->log_cut_bytes != LOG_CUT_UNKNOWN;
    if (is_counted || stored->progress.attempt == 0)
        return stored->log_cut_bytes;
    return MAX(stored->log_cut_bytes, 0) + joblog_cut_bytes(agent->logs_fd, stored->id);
}

char *job_directory(Agent *agent, const StoredJob *job, const Spec *spec) {
    CLEANUP(freep) char *base = store_origin_directory(agent->store, job->origin);
    return path_resolve(base, spec->chdir);
}

json_t *job_record(Agent *agent, const StoredJob *stored) {
    const Job *job = unfinished(agent, stored);
    const Applied *applied = job && job->driver ? &((const Run *)job->driver)->applied : &(Applied){};
    CLEANUP(spec_clear) Spec spec = SPEC_INIT;
    spec_parse(&spec, stored->spec, strlen(stored->spec), &(Error){});
    CLEANUP(freep) char *directory = job_directory(agent, stored, &spec);

    json_t *record = job_outcome(agent, stored);
    put_spec(record, stored, &spec, directory);
    put_progress(record, stored, job, applied);
    put(record, "stray_processes", json_integer(stored->strays));
    put(record, "log_cut_bytes", json_integer(job_log_cut_bytes(agent, stored)));
    put(record, "several_pools", json_boolean(agent->core->pool_count > 1));
    double justice = job_justice(stored, &spec);
    put(record, "justice", isnan(justice) ? json_null() : json_real(justice));
    put(record, "cleanup_outcome", spec.cleanup ? cleanup_outcome(agent, stored->id) : json_null());
    results_put_outcome(agent, stored, record);
    put(record, "conditions", job_conditions(job, &spec));
    put(record, "usage", usage_to_json(stored->usage, applied->cgroup));
    return record;
}
