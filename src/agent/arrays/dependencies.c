#include "agent/arrays/dependencies.h"

#include <inttypes.h>

#include "agent/exec/job_lookup.h"
#include "agent/state/transaction.h"
#include "base/memory.h"
#include "core/array.h"
#include "format/membership.h"
#include "format/units.h"
#include "store/services.h"
#include "store/staging.h"

/* What reading a job costs beside its description, so that one call reads at most half a million. */
#define ROW_BYTES 128

static bool may_follow(const Submitter *submitter, uid_t owner) {
    return submitter->call ? client_may_see(submitter->call->client, owner) : owner == submitter->uid;
}

static int refuse_fleets(JobId id, Error *error) {
    return error_set(
        error, EINVAL,
        "%" PRIu64 " is an id of the fleet, and a job that stays on this host cannot wait for those", id);
}

static int load_own_array(Submitter *submitter, JobId id, struct Counterpart *ret, Error *error) {
    if (submitter->agent->is_in_fleet && id_is_fleets(id))
        return refuse_fleets(id, error);
    int r = store_get_array(submitter->agent->store, id, &ret->array);
    if (r < 0 && r != -ENOENT)
        return store_read_error(submitter->agent->store, error);
    if (r < 0 || !may_follow(submitter, ret->array.uid))
        return error_set(error, ENOENT, "no array %" PRIu64 " of yours", id);
    return array_load_indices(submitter->agent, id, &ret->indices, error);
}

static int load_array(Submitter *submitter, JobId id, struct Counterpart *ret, Error *error) {
    if (submitter->index_bytes > BATCH_BYTES_MAX)
        return error_set(error, E2BIG, "too many tasks of arrays with long lists are named; give their ids");
    int r = (submitter->source ? submitter->source->load_array : load_own_array)(submitter, id, ret, error);
    submitter->index_bytes += ret->indices.run_count * sizeof(IndexRun);
    return r;
}

static int find_task(const struct Counterpart *of, int64_t index, JobId *ret, Error *error) {
    int64_t position = index_set_find(&of->indices, index);
    if (position < 0)
        return error_set(error, ENOENT, "array %" PRIu64 " has no task %" PRId64, of->array.id, index);
    *ret = of->array.id + 1 + (JobId)position;
    return 0;
}

static int resolve_name(Submitter *submitter, const char *name, JobId *ret, Error *error) {
    int64_t number = 0;
    const char *index = NULL;
    if (parse_integer(name, 1, JOB_ID_MAX, &number, error) >= 0) {
        *ret = (JobId)number;
        return 0;
    }
    if (!task_name_parse(name, ret, &index) || parse_integer(index, 0, INT64_MAX, &number, error) < 0)
        return error_set(error, EINVAL, "\"%s\" is not a job id, and no line of the batch has that name",
                         format_excerpt(name).text);
    struct Counterpart of = {};
    int r = load_array(submitter, *ret, &of, error);
    if (r >= 0)
        r = find_task(&of, number, ret, error);
    index_set_clear(&of.indices);
    return r;
}

typedef struct RangeVisit {
    Submitter *submitter;
    JobIds *ids;
} RangeVisit;

static int add_from_range(StoredJob *job, void *userdata) {
    const RangeVisit *visit = userdata;
    if (!stored_job_is_service(job))
        job_ids_push(visit->ids, job->id);
    visit->submitter->range_bytes += ROW_BYTES + strlen(job->spec);
    return visit->ids->count > EARLIER_MAX || visit->submitter->range_bytes > BATCH_BYTES_MAX;
}

/* Not the jobs of the same call, or an open range would chain a batch's lines together. */
static int add_own_range(Submitter *submitter, const IdRange *range, JobIds *ids) {
    Store *store = submitter->agent->store;
    const Stage *stage = store_entered_stage(store);
    JobId earlier = stage ? stage->first - 1 : transaction_stored_through(submitter->agent);
    JobQuery span = {submitter->uid, range->first - 1, MIN(range->last, earlier)};
    span.through = store_span_end(store, &span);
    return store_visit_jobs(store, &span, add_from_range, &(RangeVisit){submitter, ids});
}

static int resolve_range(Submitter *submitter, const char *name, JobIds *ids, Error *error) {
    IdRange range = {};
    if (id_range_parse(name, &range, error) < 0)
        return -EINVAL;
    if (!submitter->source && submitter->agent->is_in_fleet && id_is_fleets(range.last))
        return refuse_fleets(range.last, error);
    size_t before = ids->count;
    int r = (submitter->source ? submitter->source->add_range : add_own_range)(submitter, &range, ids);
    if (r < 0)
        return store_read_error(submitter->agent->store, error);
    if (r > 0)
        return error_set(
            error, E2BIG,
            "the ranges hold too many jobs; have one job wait for a range, and the others for that job");
    return ids->count > before
               ? 0
               : error_set(error, ENOENT, "no job of yours is in %s", format_excerpt(name).text);
}

static int resolve_names(Submitter *submitter, Earlier *earlier, Error *error) {
    for (size_t i = 0; i < earlier->names.count; i++) {
        const char *name = earlier->names.items[i];
        JobId id = 0;
        int r = id_range_is(name) ? resolve_range(submitter, name, &earlier->ids, error)
                                  : resolve_name(submitter, name, &id, error);
        if (r < 0)
            return r;
        if (id > 0)
            job_ids_push(&earlier->ids, id);
    }
    strv_clear(&earlier->names);
    return 0;
}

/* Not the whole job, which can take megabytes, and which each line of a batch may name again. */
static int find_state(const Submitter *submitter, JobId id, JobState *ret, Error *error) {
    uid_t owner = EVERY_USER;
    if (store_get_job_state(submitter->agent->store, id, &owner, ret) >= 0 && may_follow(submitter, owner))
        return 0;
    CLEANUP(stored_job_clear) StoredJob unseen = {};
    int r = submitter->call ? call_find_job(submitter->call, id, &unseen, error) : 0;
    return r < 0 ? r : error_set(error, ENOENT, "no job %" PRIu64 " of yours", id);
}

static int check_earlier(const Submitter *submitter, JobId id, Dependency kind, Verdict *verdict,
                         Error *error) {
    if (submitter->source)
        return submitter->source->check(submitter, id, error);
    if (submitter->agent->is_in_fleet && id_is_fleets(id))
        return refuse_fleets(id, error);
    const Stage *stage = store_entered_stage(submitter->agent->store);
    if (stage && id >= stage->first && id < stage->next)
        return 0;
    const Job *live = core_find_earlier(submitter->agent->core, id);
    if (live && may_follow(submitter, live->user->uid))
        return kind == DEPENDENCY_SUCCESS && live->terms.service
                   ? error_set(error, EINVAL, "job %" PRIu64 " is a service, which never succeeds", id)
                   : 0;
    JobState state = JOB_QUEUED;
    int r = find_state(submitter, id, &state, error);
    if (r >= 0 && dependency_verdict(kind, state) != WHY_NO_SLOT)
        *verdict = (Verdict){dependency_verdict(kind, state), id};
    return r;
}

int dependencies_resolve(Submitter *submitter, Spec *spec, Error *error) {
    for (Dependency kind = 0; kind < DEPENDENCY_COUNT; kind++) {
        int r = resolve_names(submitter, &spec->after[kind], error);
        if (r < 0)
            return error_prefix(error, r, "%s", dependency_options[kind]);
    }
    return 0;
}

int dependencies_check_room(const Agent *agent, uid_t uid, size_t count, Error *error) {
    const User *user = core_find_user(agent->core, uid);
    if ((user ? user->dependencies : 0) + count > DEPENDENCIES_MAX)
        return error_set(error, EDQUOT, "your jobs together may wait for %d earlier jobs", DEPENDENCIES_MAX);
    return 0;
}

int dependencies_check(Submitter *submitter, Spec *spec, Verdict *ret, Error *error) {
    size_t count = 0;
    *ret = (Verdict){};
    if (spec->array_id == 0 && earlier_count(&spec->after_each) > 0)
        return error_set(error, EINVAL, "after-each: it is only for an array; give --array too, or --after");
    int r = dependencies_resolve(submitter, spec, error);
    for (Dependency kind = 0; r >= 0 && kind < DEPENDENCY_COUNT; kind++) {
        const JobIds *ids = &spec->after[kind].ids;
        count += ids->count;
        if (ids->count > 0 && dependencies_check_room(submitter->agent, submitter->uid, count, error) < 0)
            return -EDQUOT;
        if (ids->count > EARLIER_MAX)
            r = error_set(error, EINVAL, "cannot name more than %d jobs", EARLIER_MAX);
        for (size_t i = 0; r >= 0 && i < ids->count; i++)
            r = check_earlier(submitter, ids->items[i], kind, ret, error);
        if (r < 0)
            error_prefix(error, r, "%s", dependency_options[kind]);
    }
    return r;
}

void job_add_dependencies(Core *core, Job *job, const Spec *spec, usec_t now) {
    for (Dependency kind = 0; kind < DEPENDENCY_COUNT; kind++)
        for (size_t i = 0; i < spec->after[kind].ids.count; i++) {
            Job *earlier = core_find_earlier(core, spec->after[kind].ids.items[i]);
            if (earlier)
                core_depend(core, job, earlier, kind, now);
        }
}

void counterparts_clear(Counterparts *counterparts) {
    for (size_t i = 0; i < counterparts->count; i++)
        index_set_clear(&counterparts->items[i].indices);
    free(counterparts->items);
}

int counterparts_load(Submitter *submitter, Earlier *arrays, Counterparts *counterparts, Error *error) {
    int r = resolve_names(submitter, arrays, error);
    for (size_t i = 0; r >= 0 && i < arrays->ids.count; i++) {
        GROW(counterparts->items, counterparts->count);
        counterparts->items[counterparts->count++] = (struct Counterpart){};
        r = load_array(submitter, arrays->ids.items[i], &counterparts->items[i], error);
    }
    return r < 0 ? error_prefix(error, r, "after-each") : 0;
}

static bool is_forgotten(const Agent *agent, const struct Counterpart *of, JobId id) {
    if (of->array.dropped == 0)
        return false;
    return of->forgotten ? job_ids_find(of->forgotten, id) != NULL
                         : store_get_job_state(agent->store, id, &(uid_t){0}, &(JobState){0}) == -ENOENT;
}

int counterparts_find(const Agent *agent, const Counterparts *counterparts, int64_t index, JobIds *ids,
                      Error *error) {
    for (size_t i = 0; i < counterparts->count; i++) {
        const struct Counterpart *of = &counterparts->items[i];
        JobId id = 0;
        if (find_task(of, index, &id, error) < 0)
            return error_prefix(error, -EINVAL, "after-each");
        if (!is_forgotten(agent, of, id))
            job_ids_push(ids, id);
        else if (of->array.dropped_failures > 0)
            return error_set(error, EINVAL,
                             "after-each: task %" PRIu64 "_%" PRId64
                             " has been forgotten, and may have failed",
                             of->array.id, index);
    }
    return 0;
}
