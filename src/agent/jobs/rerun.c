/* Rerun: new jobs from kept ones, all of a call's or none. */
#include <inttypes.h>

#include "agent/exec/job_lookup.h"
#include "agent/jobs/batch.h"
#include "agent/jobs/submit.h"
#include "agent/jobs/timing.h"
#include "agent/rpc/methods.h"
#include "agent/state/module.h"
#include "api/names.h"
#include "store/copies.h"

typedef struct Rerun {
    Call *call;
    const json_t *groups; /* by uid, as root has looked them up */
    const json_t *copies; /* that earlier calls made, by the ids of their originals */
    bool alone;
    JobIds made; /* in the order of the call's ids */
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

/* Follows a prerequisite that is rerun too, keeps one that is unfinished, and drops one that is over. */
static int renew_dependencies(const Rerun *rerun, JobId later, JobIds *ids, bool any, Error *error) {
    const Call *call = rerun->call;
    size_t kept = 0;
    for (size_t i = 0; i < ids->count && !rerun->alone; i++) {
        JobId id = ids->items[i];
        const JobId *place = call_find_id(call, id);
        int r = 0;
        CLEANUP(freep) char *key = string_format("%" PRIu64, id);
        json_int_t copy = json_integer_value(json_object_get(rerun->copies, key));
        if (copy > 0)
            ids->items[kept++] = (JobId)copy;
        else if (place && (size_t)(place - call->ids.items) < rerun->made.count)
            ids->items[kept++] = rerun->made.items[place - call->ids.items];
        else if (core_find_job(call->agent->core, id))
            ids->items[kept++] = id;
        else if (!any)
            r = check_was_done(call->agent->store, later, id, error);
        if (r < 0)
            return r;
    }
    ids->count = kept;
    return 0;
}

static int rerun_job(Rerun *rerun, const StoredJob *job, Error *error) {
    CLEANUP(spec_clear) Spec spec = SPEC_INIT;
    rerun->bytes += strlen(job->spec);
    if (rerun->bytes > BATCH_BYTES_MAX)
        return error_set(error, E2BIG, "one call takes %zu MiB of jobs", BATCH_BYTES_MAX >> 20);
    if (store_copy_is_erased(rerun->call->agent->store, job->id))
        return error_set(error, EINVAL,
                         "the context that its trigger gave it has been erased; use `nigh template start`");
    int r;
    if ((r = spec_parse(&spec, job->spec, strlen(job->spec), error)) < 0 ||
        (r = renew_dependencies(rerun, job->id, &spec.after, false, error)) < 0 ||
        (r = renew_dependencies(rerun, job->id, &spec.after_any, true, error)) < 0 ||
        (r = renew_origin(rerun, job, error)) < 0)
        return r;
    free(TAKE(spec.key));
    timing_renew(&spec);
    JobId id = 0;
    r = job_submit(rerun->call->agent, job->uid, rerun->new_origin, &spec, &id, error);
    if (r < 0)
        return r;
    job_ids_push(&rerun->made, id);
    store_inherit_copy(rerun->call->agent->store, id, job->id);
    return 0;
}

static int rerun_jobs(Rerun *rerun, Error *error) {
    for (size_t i = 0; i < rerun->call->ids.count; i++) {
        CLEANUP(stored_job_clear) StoredJob job = {};
        int r = call_find_job(rerun->call, rerun->call->ids.items[i], &job, error);
        if (r < 0)
            return r;
        if ((r = rerun_job(rerun, &job, error)) < 0)
            return error_prefix(error, r, "job %" PRIu64, job.id);
    }
    return 0;
}

static int method_rerun(Call *call, const json_t *request, Error *error) {
    Agent *agent = call->agent;
    Rerun rerun = {call, json_object_get(request, "groups"), json_object_get(request, "copies")};
    int r;
    if ((r = json_get_boolean(request, "alone", &rerun.alone, error)) < 0 ||
        (r = call_read_ids(call, request, API_PAGE_MAX, error)) < 0)
        return r;
    JobId before = store_next_id(agent->store) - 1;
    store_mark(agent->store);
    r = rerun_jobs(&rerun, error);
    store_unmark(agent->store, r >= 0);
    job_ids_clear(&call->ids);
    call->ids = rerun.made;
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
