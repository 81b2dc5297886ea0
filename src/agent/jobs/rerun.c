/* Rerun: new jobs from kept ones, all of a call's or none. */
#include "agent/jobs/rerun.h"

#include <inttypes.h>

#include "agent/accept/acceptance.h"
#include "agent/arrays/arrays.h"
#include "agent/exec/job_lookup.h"
#include "agent/jobs/batch.h"
#include "agent/jobs/submit.h"
#include "agent/jobs/timing.h"
#include "agent/rpc/methods.h"
#include "agent/rpc/sliced_call.h"
#include "agent/state/backlog.h"
#include "agent/state/module.h"
#include "api/names.h"
#include "core/array.h"
#include "store/copies.h"

/* A job, or tasks of one array. Those become a new array, with the same indices and cap. */
typedef struct Part {
    StoredArray array; /* its id is 0 for a job */
    JobIds ids;
    bool is_whole; /* the new array stands for the old one */
} Part;

typedef struct Rerun {
    Call *call;
    const json_t *groups; /* by uid, as root has looked them up */
    Copies copies;
    bool alone;
    int64_t old_origin, new_origin;
    size_t bytes;

    Part *parts;
    size_t part_count, planned; /* the second counts the call's ids */
    size_t new_ids, new_bytes;
    uid_t owner; /* of all the parts, or EVERY_USER */
    size_t next_part, next_job;
    JobId new_array;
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

/* Of a job or an array, whose end the store may not have yet. */
static int find_end(const Agent *agent, JobId id, JobState *ret) {
    const Job *live = core_find_earlier(agent->core, id);
    if (!live)
        return store_get_job_state(agent->store, id, &(uid_t){0}, ret);
    *ret = live->progress.state;
    return 0;
}

int rerun_check_end(Dependency kind, JobId id, const JobState *end, bool was_met, Error *error) {
    if (kind == DEPENDENCY_SUCCESS && end && *end != JOB_DONE)
        return error_set(error, EINVAL,
                         "it comes after job %" PRIu64 ", which is not done; rerun both, or use --alone", id);
    if (kind == DEPENDENCY_SUCCESS && !end && !was_met)
        return error_set(error, EINVAL,
                         "it comes after job %" PRIu64
                         ", which is not done and has been forgotten; --alone runs it even so",
                         id);
    if (kind == DEPENDENCY_FAILURE && (end ? *end == JOB_DONE : !was_met))
        return error_set(error, EINVAL,
                         "it is to run only if job %" PRIu64
                         " fails, and that %s; rerun both, or use --alone",
                         id, end ? "succeeded" : "has been forgotten");
    return 0;
}

static int check_end(const Agent *agent, const StoredJob *later, JobId id, Dependency kind, Error *error) {
    JobState state = JOB_DONE;
    int r = find_end(agent, id, &state);
    if (r >= 0)
        return rerun_check_end(kind, id, &state, false, error);
    if (r != -ENOENT)
        return store_read_error(agent->store, error);
    bool was_met = kind == DEPENDENCY_SUCCESS ? !store_dependency_is_unmet(agent->store, later->id, id)
                                              : later->progress.attempt > 0;
    return rerun_check_end(kind, id, NULL, was_met, error);
}

void copies_clear(Copies *copies) {
    job_ids_clear(&copies->originals);
    job_ids_clear(&copies->made);
}

void copies_note(Copies *copies, JobId original, JobId copy) {
    job_ids_push(&copies->originals, original);
    job_ids_push(&copies->made, copy);
}

JobId copies_find(const Copies *copies, JobId id) {
    const JobId *place = job_ids_find(&copies->originals, id);
    if (place)
        return copies->made.items[place - copies->originals.items];
    CLEANUP(freep) char *key = string_format("%" PRIu64, id);
    return (JobId)MAX(json_integer_value(json_object_get(copies->earlier, key)), 0);
}

/* Follows a prerequisite that is rerun too, keeps one that is unfinished, and drops one that is over. */
static int renew_dependencies(const Rerun *rerun, const StoredJob *later, JobIds *ids, Dependency kind,
                              Error *error) {
    const Agent *agent = rerun->call->agent;
    size_t kept = 0;
    for (size_t i = 0; i < ids->count && !rerun->alone; i++) {
        JobId id = ids->items[i], copy = copies_find(&rerun->copies, id);
        const Job *live = core_find_earlier(agent->core, id);
        int r = 0;
        if (copy > 0 || (live && !job_is_ended(live)))
            ids->items[kept++] = copy ?: id;
        else if (kind == DEPENDENCY_SUCCESS || kind == DEPENDENCY_FAILURE)
            r = check_end(agent, later, id, kind, error);
        if (r < 0)
            return r;
    }
    ids->count = kept;
    return 0;
}

void rerun_renew_spec(Spec *spec, JobId array) {
    spec->array_id = (int64_t)array;
    earlier_clear(&spec->after_each); /* its counterparts are among its --after */
    free(TAKE(spec->key));
    timing_renew(spec);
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
    rerun_renew_spec(&spec, array);
    JobId id = 0;
    r = job_submit(rerun->call->agent, job->uid, rerun->new_origin, &spec, &id, error);
    if (r < 0)
        return r;
    copies_note(&rerun->copies, job->id, id);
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

static int begin_array(Rerun *rerun, const Part *part, Error *error) {
    Agent *agent = rerun->call->agent;
    const StoredArray *array = &part->array;
    CLEANUP(index_set_clear) IndexSet all = {}, some = {};
    int r = array_load_indices(agent, array->id, &all, error);
    if (r < 0)
        return r;
    for (size_t i = 0; i < part->ids.count; i++)
        index_set_push(&some, index_set_at(&all, part->ids.items[i] - array->id - 1));
    rerun->new_array = array_begin(agent, array->uid, &some, array->running_max, NULL);
    if (part->is_whole)
        copies_note(&rerun->copies, array->id, rerun->new_array);
    return 0;
}

static int rerun_next(Call *call, Error *error) {
    Rerun *rerun = call->userdata;
    if (rerun->next_part == rerun->part_count) {
        for (size_t i = 0; i < call->ids.count; i++)
            call->ids.items[i] = copies_find(&rerun->copies, call->ids.items[i]);
        return 0;
    }
    const Part *part = &rerun->parts[rerun->next_part];
    int r = part->array.id > 0 && rerun->next_job == 0 ? begin_array(rerun, part, error) : 0;
    if (r >= 0)
        r = rerun_id(rerun, part->ids.items[rerun->next_job], part->array.id > 0 ? rerun->new_array : 0,
                     error);
    if (++rerun->next_job == part->ids.count) {
        rerun->next_part++;
        rerun->next_job = 0;
    }
    return r < 0 ? r : 1;
}

int rerun_check_array(const StoredArray *array, Error *error) {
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

/* Takes the call's next ids that belong to the array. Its own stands for the tasks that did not succeed, or
 * for all if all did. */
static int plan_tasks(Rerun *rerun, Part *part, Error *error) {
    const Call *call = rerun->call;
    const StoredArray *array = &part->array;
    size_t *next = &rerun->planned;
    bool is_named = call->ids.items[*next] == array->id;
    if (is_named && rerun_check_array(array, error) < 0)
        return -EINVAL;
    CLEANUP(job_ids_clear) JobIds unsuccessful = {};
    unsigned states = is_named && !array->first_failure ? STATES_ALL : STATES_UNSUCCESSFUL;
    if (store_list_tasks(call->agent->store, array, states, is_named ? &part->ids : &unsuccessful) < 0)
        return store_read_error(call->agent->store, error);
    size_t listed = part->ids.count;
    for (*next += is_named; *next < call->ids.count && call->ids.items[*next] <= array->last; ++*next)
        job_ids_push(&part->ids, call->ids.items[*next]);
    if (part->ids.count > listed)
        job_ids_sort(&part->ids);
    part->is_whole = array->jobs[JOB_QUEUED] == 0 && array->dropped_failures == 0;
    for (size_t i = 0; i < unsuccessful.count; i++)
        part->is_whole &= job_ids_find(&part->ids, unsuccessful.items[i]) != NULL;
    return part->ids.count > 0
               ? 0
               : error_set(error, ENOENT, "array %" PRIu64 " has no task that is kept", array->id);
}

static int plan_part(Rerun *rerun, Error *error) {
    const Call *call = rerun->call;
    GROW(rerun->parts, rerun->part_count);
    Part *part = &rerun->parts[rerun->part_count++];
    *part = (Part){};
    JobId id = call->ids.items[rerun->planned];
    CLEANUP(stored_job_clear) StoredJob job = {};
    int r = 0;
    if (call_find_array(call, id, &part->array) < 0 && (r = call_find_job(call, id, &job, error)) < 0)
        return r;
    if (job.spec && stored_job_array(&job) > 0 &&
        store_get_array(call->agent->store, stored_job_array(&job), &part->array) < 0)
        return store_read_error(call->agent->store, error);
    if (part->array.id == 0)
        job_ids_push(&part->ids, call->ids.items[rerun->planned++]);
    else if ((r = plan_tasks(rerun, part, error)) < 0)
        return r;
    uid_t owner = job.spec ? job.uid : part->array.uid;
    rerun->owner = rerun->part_count == 1 || rerun->owner == owner ? owner : EVERY_USER;
    rerun->new_ids += part->ids.count + (part->array.id > 0);
    /* An array's tasks are about as long as its first. */
    if (!job.spec && (r = call_find_job(call, part->ids.items[0], &job, error)) < 0)
        return r;
    rerun->new_bytes += part->ids.count * strlen(job.spec);
    if (rerun->new_ids > BATCH_JOBS_MAX + API_PAGE_MAX)
        return error_set(error, E2BIG, "one call takes at most %d jobs, tasks included; name fewer arrays",
                         BATCH_JOBS_MAX);
    return 0;
}

static int plan_next(Call *call, size_t *ret_ids, uid_t *ret_owner, Error *error) {
    Rerun *rerun = call->userdata;
    int r = rerun->planned < call->ids.count ? plan_part(rerun, error) : 0;
    *ret_ids = rerun->new_ids;
    *ret_owner = rerun->owner;
    return r < 0 ? r : rerun->planned < call->ids.count;
}

static void rerun_free(void *userdata) {
    Rerun *rerun = userdata;
    for (size_t i = 0; i < rerun->part_count; i++)
        job_ids_clear(&rerun->parts[i].ids);
    free(rerun->parts);
    copies_clear(&rerun->copies);
    free(rerun);
}

static bool is_small(const Rerun *rerun) {
    return rerun->new_ids <= SMALL_CALL_IDS && rerun->new_bytes <= SMALL_CALL_BYTES;
}

static int method_rerun(Call *call, const json_t *request, Error *error) {
    Rerun *rerun = call_set_userdata(call, NEW(Rerun), rerun_free);
    *rerun = (Rerun){call, json_object_get(request, "groups"), {json_object_get(request, "copies")}};
    int r;
    if ((r = json_get_boolean(request, "alone", &rerun->alone, error)) < 0 ||
        (r = call_read_named_ids(call, request, API_PAGE_MAX, error)) < 0)
        return r;
    for (size_t i = 0; i < call->ids.count; i++) {
        if (!backlog_has_task_ends(call->agent, call->ids.items[i]))
            continue;
        call_set_userdata(call, NULL, NULL);
        return call_await_backlog(call);
    }
    while (rerun->planned < call->ids.count && is_small(rerun))
        if ((r = plan_part(rerun, error)) < 0)
            return r;
    static const AcceptanceSteps steps = {plan_next, rerun_next, batch_place};
    return is_small(rerun) ? jobs_accept_at_once(call, rerun_next, error) : acceptance_begin(call, &steps);
}

static const Method methods[] = {
    {"Rerun", method_rerun, STRINGS("ids", "alone", "groups", "copies"), .writes = true},
    {},
};

const Module rerun_module = {.methods = methods};
