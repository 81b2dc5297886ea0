#include "agent/views/array_view.h"

#include <inttypes.h>

#include "agent/exec/job_row.h"
#include "agent/jobs/record.h"
#include "agent/reports/reports.h"
#include "agent/state/spec_cache.h"
#include "format/sentences.h"
#include "format/units.h"

static json_t *moment(usec_t wall) {
    return wall > 0 ? json_string(format_timestamp(wall).text) : json_null();
}

/* What --after-each gave that one task. */
static void drop_counterparts(Agent *agent, Spec *spec) {
    JobIds *after = &spec->after[DEPENDENCY_SUCCESS].ids;
    for (size_t i = spec->after_each.ids.count; i-- > 0 && after->count > 0;) {
        StoredArray other = {};
        JobId last = after->items[after->count - 1];
        if (store_get_array(agent->store, spec->after_each.ids.items[i], &other) < 0 ||
            (last > other.id && last <= other.last))
            after->count--;
    }
}

/* Why a queued array does not run, or why one that has ended is not done, as one of its tasks tells it. */
static json_t *task_reason(const Call *call, const StoredArray *array) {
    if (array->jobs[JOB_RUNNING] > 0 || array->jobs[JOB_FROZEN] > 0)
        return json_null();
    JobId id = array->jobs[JOB_QUEUED] > 0 ? store_first_task(call->agent->store, array, 1 << JOB_QUEUED)
                                           : array->first_failure;
    CLEANUP(stored_job_clear) StoredJob task = {};
    if (id == 0 || job_load(call->agent, id, &task) < 0)
        return json_null();
    json_auto_t *outcome = call_job_outcome(call, &task);
    return json_incref(json_object_get(outcome, "reason")) ?: json_null();
}

void record_put_array(Agent *agent, json_t *record, const StoredArray *array, const StoredJob *task,
                      Spec *spec) {
    drop_counterparts(agent, spec);
    record_put_spec(agent, record, task, spec);
    json_object_set_new(record, "left_s", json_null());
    json_put_bytes(record, "output", spec->output);
    json_put_bytes(record, "error", spec->error);
    json_object_update_new(
        record, json_pack("{s:n, s:n, s:s, s:o, s:o, s:o, s:f, s:{s:f}}", "array_index", "resource_indices",
                          "proximity", proximity_names[task->progress.proximity], "submitted_at",
                          moment(task->submitted_at), "started_at", moment(array->started_at), "ended_at",
                          moment(array->ended_at), "run_s", usec_to_seconds(array->run_usec), "usage",
                          "cpu_s", usec_to_seconds(array->cpu_usec)));
}

json_t *array_record(const Call *call, StoredArray array) {
    Agent *agent = call->agent;
    CLEANUP(stored_job_clear) StoredJob task = {};
    CLEANUP(spec_clear) Spec spec = SPEC_INIT;
    if (job_load(agent, store_last_task(agent->store, &array), &task) < 0)
        return NULL;
    job_read_spec(agent, &task, &spec);
    array_refresh(agent, &array);
    json_t *record = outcome_put_host(agent, array_outcome(agent, &array));
    record_put_array(agent, record, &array, &task, &spec);
    json_object_set_new(record, "task_reason", task_reason(call, &array));
    json_object_set_new(record, "progress", report_of_array(agent, &array));
    return record;
}

void array_say_task(json_t *details, JobId array, const char *which, int64_t index, const json_t *outcome) {
    say_format(details, "Its first %s task is %" PRIu64 "_%" PRId64 ": %s.", which, array, index,
               json_string_value(json_object_get(outcome, "reason")) ?: "");
}

static void explain_task(const Call *call, const StoredArray *array, unsigned states, const char *which,
                         json_t *details) {
    CLEANUP(stored_job_clear) StoredJob task = {};
    CLEANUP(spec_clear) Spec spec = SPEC_INIT;
    if (job_load(call->agent, store_first_task(call->agent->store, array, states), &task) < 0 ||
        job_read_spec(call->agent, &task, &spec) < 0)
        return;
    json_auto_t *outcome = call_job_outcome(call, &task);
    array_say_task(details, array->id, which, spec.array_index, outcome);
}

json_t *array_advise(json_t *outcome, const StoredArray *array, json_t *details, bool is_paused) {
    json_t *changes = json_array();
    if (array->dropped > 0)
        say_format(details, "The counts include the tasks that have been forgotten (%" PRId64 ").",
                   array->dropped);
    if (json_array_size(details) > 0)
        say_format(details, "`nigh list --array %" PRIu64 "` lists its tasks, and `nigh why` explains each.",
                   array->id);
    if (is_paused)
        say_format(changes, "`nigh resume %" PRIu64 "` lets its paused tasks go on.", array->id);
    if (array->running_max > 0 && array->jobs[JOB_QUEUED] > 0 &&
        array->jobs[JOB_RUNNING] + array->jobs[JOB_FROZEN] >= array->running_max)
        say_format(changes, "Its cap is %" PRId64 ", and `nigh set %" PRIu64 " --array %%N` changes that.",
                   array->running_max, array->id);
    if (array->first_failure > 0 && array->ended_at > 0 && array->dropped_failures == 0)
        say_format(changes, "`nigh rerun %" PRIu64 "` queues the tasks that did not succeed again.",
                   array->id);
    json_object_update_new(outcome,
                           json_pack("{s:o, s:n, s:o}", "details", details, "ahead", "changes", changes));
    return outcome;
}

json_t *array_explain(const Call *call, StoredArray array) {
    Agent *agent = call->agent;
    array_refresh(agent, &array);
    json_t *details = json_array();
    explain_task(call, &array, 1 << JOB_QUEUED, "queued", details);
    explain_task(call, &array, 1 << JOB_FROZEN, "frozen", details);
    explain_task(call, &array, STATES_UNSUCCESSFUL, "unsuccessful", details);
    const Job *next = core_find_job(agent->core, store_first_task(agent->store, &array, STATES_UNFINISHED));
    return array_advise(outcome_put_host(agent, array_outcome(agent, &array)), &array, details,
                        next && next->progress.paused);
}
