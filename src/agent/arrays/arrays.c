#include "agent/arrays/arrays.h"

#include <inttypes.h>

#include "agent/exec/run.h"
#include "base/memory.h"
#include "core/array.h"

int call_find_array(const Call *call, JobId id, StoredArray *ret) {
    StoredArray array = {};
    int r = store_get_array(call->agent->store, id, &array);
    if (r < 0 || !client_may_see_array(call->client, array.uid))
        return r < 0 ? r : -ENOENT;
    *ret = array;
    return 0;
}

bool request_names_array(const Call *call, const json_t *request, StoredArray *ret) {
    return call_find_array(call, (JobId)json_integer_value(json_object_get(request, "id")), ret) >= 0;
}

int array_load_indices(Agent *agent, JobId id, IndexSet *ret, Error *error) {
    CLEANUP(freep) char *text = store_array_indices(agent->store, id);
    return text ? index_set_parse(text, ret, error) : store_read_error(agent->store, error);
}

JobId array_begin(Agent *agent, uid_t uid, const IndexSet *indices, int64_t running_max, const char *key) {
    CLEANUP(freep) char *text = index_set_format(indices);
    return store_add_array(agent->store, uid, indices->count, text, running_max, key);
}

void array_follow(Agent *agent, const Job *job) {
    if (!job->array || job->array->holders > 1)
        return;
    StoredArray stored = {};
    /* One that cannot be read must not pass for a success. */
    if (store_get_array(agent->store, job->array->whole.id, &stored) < 0 || stored.first_failure > 0)
        array_restore_failure(job->array);
    core_set_array_cap(agent->core, job->array, stored.running_max ?: NO_LIMIT);
}

void array_set_cap(Agent *agent, JobId id, int64_t running_max) {
    store_redo_begin(agent->store);
    store_set_array_cap(agent->store, id, running_max);
    store_redo_end(agent->store);
    Array *array = core_find_array(agent->core, id);
    if (array)
        core_set_array_cap(agent->core, array, running_max ?: NO_LIMIT);
}

void array_refresh(const Agent *agent, StoredArray *array) {
    if (array->jobs[JOB_QUEUED] == 0)
        return;
    array->ended_at = 0;
    list_foreach (Job, job, &agent->core->started, started) {
        if (job->id < array->id || job->id > array->last)
            continue;
        array->jobs[JOB_QUEUED]--;
        array->jobs[job_true_state(job)]++;
        array->run_usec += progress_run_usec(&job->progress, agent_now());
        CLEANUP(stored_job_clear) StoredJob task = {};
        if (store_get_job(agent->store, job->id, &task) >= 0 && task.started_at > 0)
            array->started_at = MIN(array->started_at ?: task.started_at, task.started_at);
    }
}

static char *count_text(const StoredArray *array) {
    CLEANUP(strv_clear) Strv parts = {};
    for (size_t state = 0; state < JOB_STATE_COUNT; state++)
        if (array->jobs[state] > 0)
            strv_push_owned(&parts,
                            string_format("%" PRId64 " %s", array->jobs[state], job_state_names[state]));
    return strv_join(&parts, ", ");
}

json_t *array_outcome(Agent *agent, const StoredArray *array) {
    CLEANUP(freep) char *indices = store_array_indices(agent->store, array->id), *reason = count_text(array);
    json_t *tasks =
        json_pack("{s:I, s:s?, s:o}", "count", (json_int_t)stored_array_count(array), "indices", indices,
                  "running_max", array->running_max > 0 ? json_integer(array->running_max) : json_null());
    for (size_t state = 0; state < JOB_STATE_COUNT; state++)
        json_object_set_new(tasks, job_state_names[state], json_integer(array->jobs[state]));
    JobState state = array->jobs[JOB_RUNNING] > 0  ? JOB_RUNNING
                     : array->jobs[JOB_FROZEN] > 0 ? JOB_FROZEN
                                                   : stored_array_state(array);
    return json_pack("{s:I, s:s, s:s, s:n, s:n, s:o}", "id", (json_int_t)array->id, "state",
                     job_state_names[state], "reason", reason, "exit_code", "signal", "tasks", tasks);
}
