#include "agent/exec/job_lookup.h"

#include <inttypes.h>

#include "agent/exec/job_row.h"
#include "agent/exec/run.h"
#include "agent/state/spec_cache.h"
#include "format/units.h"
#include "store/arrays.h"

bool client_may_see_job(const Client *client, const StoredJob *job) {
    CLEANUP(spec_clear) Spec spec = SPEC_INIT;
    if (client->subject && job_read_spec(client->agent, job, &spec) < 0)
        return false;
    return client_may_see_subject(client, job->uid, spec.subject);
}

int call_find_job(const Call *call, JobId id, StoredJob *ret, Error *error) {
    StoredJob job = {};
    int r = job_load(call->agent, id, &job);
    if (r >= 0 && client_may_see_job(call->client, &job)) {
        *ret = job;
        return 0;
    }
    stored_job_clear(&job);
    if (r < 0 && r != -ENOENT)
        return store_read_error(call->agent->store, error);
    StoredArray array = {};
    if (store_get_array(call->agent->store, id, &array) >= 0 && client_may_see_array(call->client, array.uid))
        return error_set(error, EINVAL,
                         "%" PRIu64 " is an array; name one of the tasks that `nigh list --array %" PRIu64
                         "` shows",
                         id, id);
    return error_set(error, ENOENT, "no job %" PRIu64 "%s; `nigh list` shows those that are kept", id,
                     client_is_root(call->client) ? "" : " of yours");
}

int call_load_job(const Call *call, const json_t *request, StoredJob *ret, Error *error) {
    int64_t id = 0;
    int r = json_get_integer(request, "id", 0, JOB_ID_MAX, &id, error);
    if (r <= 0)
        return r ?: error_set(error, EINVAL, "the request needs an \"id\"");
    return call_find_job(call, (JobId)id, ret, error);
}

static bool is_in_group(const Identity *identity, gid_t gid) {
    for (size_t i = 0; i < identity->group_count; i++)
        if (identity->groups[i] == gid)
            return true;
    return identity->gid == gid;
}

bool call_has_groups_of(const Call *call, const StoredJob *job) {
    if (client_is_root(call->client))
        return true;
    const Identity *caller = &call->client->identity;
    CLEANUP(freep) char *text = NULL;
    Identity then = {};
    bool has =
        store_get_origin(call->agent->store, job->origin, &then, &text) >= 0 && is_in_group(caller, then.gid);
    for (size_t i = 0; has && i < then.group_count; i++)
        has = is_in_group(caller, then.groups[i]);
    free(then.groups);
    return has;
}

int request_read_states(const json_t *request, unsigned *ret, Error *error) {
    CLEANUP(strv_clear) Strv names = {};
    int r = json_get_strv(request, "states", &names, error);
    if (r <= 0)
        return r;
    unsigned states = 0;
    for (size_t i = 0; i < names.count; i++) {
        int state;
        if (parse_choice(names.items[i], job_state_names, &state, error) < 0)
            return error_prefix(error, -EINVAL, "states");
        states |= 1U << state;
    }
    *ret = states;
    return 1;
}

bool job_is_in(const Agent *agent, const StoredJob *stored, unsigned states) {
    const Job *job = core_find_job(agent->core, stored->id);
    return states & 1U << (job ? job_true_state(job) : stored->progress.state);
}

int call_narrow_ids(Call *call, const json_t *request, Error *error) {
    unsigned states = 0;
    int r = request_read_states(request, &states, error);
    if (r <= 0)
        return r;
    size_t kept = 0;
    for (size_t i = 0; i < call->ids.count; i++) {
        CLEANUP(stored_job_clear) StoredJob job = {};
        r = call_find_job(call, call->ids.items[i], &job, error);
        if (r < 0 && r != -ENOENT)
            return r;
        if (r >= 0 && job_is_in(call->agent, &job, states))
            call->ids.items[kept++] = job.id;
    }
    call->ids.count = kept;
    return 1;
}
