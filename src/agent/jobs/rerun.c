/* Rerun: new jobs from kept ones, all of a call's or none. */
#include <inttypes.h>

#include "agent/arrays/arrays.h"
#include "agent/exec/job_lookup.h"
#include "agent/jobs/batch.h"
#include "agent/jobs/submit.h"
#include "agent/jobs/timing.h"
#include "agent/rpc/methods.h"
#include "agent/state/module.h"
#include "api/names.h"
#include "core/array.h"
#include "store/copies.h"

typedef struct Rerun {
    Call *call;
    const json_t *groups; /* by uid, as root has looked them up */
    const json_t *copies; /* that earlier calls made, by the ids of their originals */
    bool alone;
    JobIds originals, made; /* jobs and arrays, rising, and their copies at the same places */
    int64_t old_origin, new_origin;
    size_t bytes;
} Rerun;

static bool lists_group(const json_t *groups, gid_t gid) {
    for (size_t i = 0; i < json_array_size(groups); i++)
        if (json_is_integer(json_array_get(groups, i)) &&
            json_integer_value(json_array_get(groups, i)) == gid)
            return true;
    return false;
}

/* The owner may have lost a group since, and must not get it back through root. */
static int drop_lost_groups(const Rerun *rerun, Identity *identity, Error *error) {
    CLEANUP(freep) char *uid = string_format("%u", identity->uid);
    const json_t *present = json_object_get(rerun->groups, uid);
    if (!lists_group(present, identity->gid))
        return error_set(error, EPERM, "user %s has no account now, or has left its group %u", uid,
                         identity->gid);
    size_t kept = 0;
    for (size_t i = 0; i < identity->group_count; i++)
        if (lists_group(present, identity->groups[i]))
            identity->groups[kept++] = identity->groups[i];
    identity->group_count = kept;
    return 0;
}

static int renew_origin(Rerun *rerun, const StoredJob *job, Error *error) {
    if (rerun->old_origin == job->origin)
        return 0;
    Store *store = rerun->call->agent->store;
    const Identity *caller = &rerun->call->client->identity;
    CLEANUP(freep) char *text = NULL, *directory = store_origin_directory(store, job->origin);
    Identity earlier = {};
    if (store_get_origin(store, job->origin, &earlier, &text) < 0)
        return store_read_error(store, error);
    rerun->bytes += strlen(text);
    int r = job->uid == caller->uid ? 0 : drop_lost_groups(rerun, &earlier, error);
    if (r >= 0) {
        rerun->old_origin = job->origin;
        rerun->new_origin =
            store_add_origin(store, job->uid == caller->uid ? caller : &earlier, directory, text);
    }
    free(earlier.groups);
    return r;
}

static int check_was_done(Store *store, JobId later, JobId id, Error *error) {
    JobState state = JOB_DONE;
    int r = store_get_job_state(store, id, &(uid_t){0}, &state);
    if (r < 0 && r != -ENOENT)
        return store_read_error(store, error);
    if (state != JOB_DONE)
        return error_set(error, EINVAL,
                         "it comes after job %" PRIu64 ", which is not done; rerun both, or use --alone", id);
    if (r < 0 && store_dependency_is_unmet(store, later, id))
        return error_set(error, EINVAL,
                         "it comes after job %" PRIu64
                         ", which is not done and has been forgotten; --alone runs it even so",
                         id);
    return 0;
}

static int check_had_failed(Store *store, const StoredJob *later, JobId id, Error *error) {
    JobState state = later->progress.attempt > 0 ? JOB_FAILED : JOB_DONE;
    int r = store_get_job_state(store, id, &(uid_t){0}, &state);
    if (r < 0 && r != -ENOENT)
        return store_read_error(store, error);
    if (state == JOB_DONE)
        return error_set(error, EINVAL,
                         "it is to run only if job %" PRIu64
                         " fails, and that %s; rerun both, or use --alone",
                         id, r < 0 ? "has been forgotten" : "succeeded");
    return 0;
}

/* 0 if it has none. */
static JobId copy_of(const Rerun *rerun, JobId id) {
    const JobId *place = job_ids_find(&rerun->originals, id);
    if (place)
        return rerun->made.items[place - rerun->originals.items];
    CLEANUP(freep) char *key = string_format("%" PRIu64, id);
    return (JobId)MAX(json_integer_value(json_object_get(rerun->copies, key)), 0);
}

/* Follows a prerequisite that is rerun too, keeps one that is unfinished, and drops one that is over. */
static int renew_dependencies(const Rerun *rerun, const StoredJob *later, JobIds *ids, Dependency kind,
                              Error *error) {
    const Agent *agent = rerun->call->agent;
    size_t kept = 0;
    for (size_t i = 0; i < ids->count && !rerun->alone; i++) {
        JobId id = ids->items[i], copy = copy_of(rerun, id);
        int r = 0;
        if (copy > 0 || core_find_earlier(agent->core, id))
            ids->items[kept++] = copy ?: id;
        else if (kind == DEPENDENCY_SUCCESS)
            r = check_was_done(agent->store, later->id, id, error);
        else if (kind == DEPENDENCY_FAILURE)
            r = check_had_failed(agent->store, later, id, error);
        if (r < 0)
            return r;
    }
    ids->count = kept;
    return 0;
}

static void note_copy(Rerun *rerun, JobId original, JobId copy) {
    job_ids_push(&rerun->originals, original);
    job_ids_push(&rerun->made, copy);
}

/* A task's copy goes into that array. */
static int rerun_job(Rerun *rerun, const StoredJob *job, JobId array, Error *error) {
    CLEANUP(spec_clear) Spec spec = SPEC_INIT;
    rerun->bytes += strlen(job->spec);
    if (rerun->bytes > BATCH_BYTES_MAX)
        return error_set(error, E2BIG, "one call takes %zu MiB of jobs", BATCH_BYTES_MAX >> 20);
    if (store_copy_is_erased(rerun->call->agent->store, job->id))
        return error_set(error, EINVAL,
                         "the context that its trigger gave it has been erased; use `nigh template start`");
    int r = spec_parse(&spec, job->spec, strlen(job->spec), error);
    for (Dependency kind = 0; r >= 0 && kind < DEPENDENCY_COUNT; kind++)
        r = renew_dependencies(rerun, job, &spec.after[kind].ids, kind, error);
    if (r < 0 || (r = renew_origin(rerun, job, error)) < 0)
        return r;
    spec.array_id = (int64_t)array;
    earlier_clear(&spec.after_each); /* its counterparts are among its --after */
    free(TAKE(spec.key));
    timing_renew(&spec);
    JobId id = 0;
    r = job_submit(rerun->call->agent, job->uid, rerun->new_origin, &spec, &id, error);
    if (r < 0)
        return r;
    note_copy(rerun, job->id, id);
    store_inherit_copy(rerun->call->agent->store, id, job->id);
    return 0;
}

static int rerun_id(Rerun *rerun, JobId id, JobId array, Error *error) {
    CLEANUP(stored_job_clear) StoredJob job = {};
    int r = call_find_job(rerun->call, id, &job, error);
    if (r >= 0 && (r = rerun_job(rerun, &job, array, error)) < 0)
        return error_prefix(error, r, "job %" PRIu64, id);
    return r;
}

/* They become a new array, with the same indices and cap. With `is_whole`, that stands for the old one. */
static int rerun_tasks(Rerun *rerun, const StoredArray *array, const JobIds *tasks, bool is_whole,
                       Error *error) {
    Agent *agent = rerun->call->agent;
    CLEANUP(index_set_clear) IndexSet all = {}, some = {};
    int r = array_load_indices(agent, array->id, &all, error);
    if (r < 0)
        return r;
    for (size_t i = 0; i < tasks->count; i++)
        index_set_push(&some, index_set_at(&all, tasks->items[i] - array->id - 1));
    JobId copy = array_begin(agent, array->uid, &some, array->running_max, NULL);
    if (is_whole)
        note_copy(rerun, array->id, copy);
    for (size_t i = 0; r >= 0 && i < tasks->count; i++)
        r = rerun_id(rerun, tasks->items[i], copy, error);
    return r;
}

static int check_array(const StoredArray *array, Error *error) {
    if (array->jobs[JOB_QUEUED] > 0)
        return error_set(error, EINVAL,
                         "array %" PRIu64 " has not ended; wait for it, or give --array %" PRIu64
                         " --state failed",
                         array->id, array->id);
    if (array->first_failure > 0 ? array->dropped_failures > 0 : array->dropped > 0)
        return error_set(error, EINVAL,
                         "some of the tasks of array %" PRIu64 " have been forgotten; name the others, or "
                         "submit it again",
                         array->id);
    return 0;
}

/* Takes the ids from `*next` on that belong to the array. Its own stands for the tasks that did not succeed,
 * or for all if all did. */
static int rerun_array(Rerun *rerun, const StoredArray *array, size_t *next, Error *error) {
    const Call *call = rerun->call;
    Store *store = call->agent->store;
    CLEANUP(job_ids_clear) JobIds tasks = {}, unsuccessful = {};
    bool is_named = call->ids.items[*next] == array->id;
    if (is_named && check_array(array, error) < 0)
        return -EINVAL;
    if (store_list_tasks(store, array, STATES_UNSUCCESSFUL, &unsuccessful) < 0 ||
        (is_named &&
         store_list_tasks(store, array, array->first_failure ? STATES_UNSUCCESSFUL : STATES_ALL, &tasks) < 0))
        return store_read_error(store, error);
    for (*next += is_named; *next < call->ids.count && call->ids.items[*next] <= array->last; ++*next)
        job_ids_push(&tasks, call->ids.items[*next]);
    job_ids_sort(&tasks);
    bool is_whole = array->jobs[JOB_QUEUED] == 0 && array->dropped_failures == 0;
    for (size_t i = 0; i < unsuccessful.count; i++)
        is_whole &= job_ids_find(&tasks, unsuccessful.items[i]) != NULL;
    return rerun_tasks(rerun, array, &tasks, is_whole, error);
}

static int rerun_jobs(Rerun *rerun, Error *error) {
    const Call *call = rerun->call;
    int r = 0;
    for (size_t next = 0; r >= 0 && next < call->ids.count;) {
        JobId id = call->ids.items[next];
        StoredArray array = {};
        CLEANUP(stored_job_clear) StoredJob job = {};
        if (call_find_array(call, id, &array) < 0 && (r = call_find_job(call, id, &job, error)) < 0)
            return r;
        if (job.spec && stored_job_array(&job) > 0 &&
            store_get_array(call->agent->store, stored_job_array(&job), &array) < 0)
            return store_read_error(call->agent->store, error);
        r = array.id > 0 ? rerun_array(rerun, &array, &next, error)
                         : rerun_id(rerun, call->ids.items[next++], 0, error);
    }
    return r;
}

static int method_rerun(Call *call, const json_t *request, Error *error) {
    Agent *agent = call->agent;
    Rerun rerun = {call, json_object_get(request, "groups"), json_object_get(request, "copies")};
    int r;
    if ((r = json_get_boolean(request, "alone", &rerun.alone, error)) < 0 ||
        (r = call_read_named_ids(call, request, API_PAGE_MAX, error)) < 0)
        return r;
    JobId before = store_next_id(agent->store) - 1;
    store_mark(agent->store);
    r = rerun_jobs(&rerun, error);
    store_unmark(agent->store, r >= 0);
    for (size_t i = 0; i < call->ids.count; i++)
        call->ids.items[i] = copy_of(&rerun, call->ids.items[i]);
    job_ids_clear(&rerun.originals);
    job_ids_clear(&rerun.made);
    if (r < 0) {
        jobs_withdraw(agent, before);
        return r;
    }
    batch_place(agent, before, agent_now());
    return call_reply_when_stored(call, call_answer_ids);
}

static const Method methods[] = {
    {"Rerun", method_rerun, STRINGS("ids", "alone", "groups", "copies"), .writes = true},
    {},
};

const Module rerun_module = {.methods = methods};
