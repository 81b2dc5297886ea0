/* Select. It reads a bounded run of rows a call, so selectors need no index that each job would pay for. */
#include "agent/views/select.h"

#include <inttypes.h>

#include "agent/accept/acceptance.h"
#include "agent/arrays/arrays.h"
#include "agent/exec/job_lookup.h"
#include "agent/rpc/methods.h"
#include "agent/state/module.h"
#include "agent/state/spec_cache.h"
#include "agent/views/job_filter.h"
#include "format/kind.h"
#include "store/services.h"

#define PAGE_ROWS_MAX 1000
#define PAGE_BYTES_MAX ((size_t)1 << 20)

/* What ends a visit of the rows. */
enum {
    PAGE_FULL = 1,
    PAGE_SKIPS, /* the rest of an array */
};

void selection_clear(Selection *selection) {
    free(selection->subject);
    free(selection->name);
    free(selection->kind);
    free(selection->account);
    index_set_clear(&selection->indices);
    index_set_clear(&selection->wanted);
    job_ids_clear(&selection->ids);
}

static bool label_fits(const char *wanted, const char *label) {
    return !wanted || (label && streq(wanted, label));
}

static bool labels_fit(const Selection *selection, const StoredJob *job) {
    if (!selection->subject && !selection->name && !selection->kind && !selection->account)
        return true;
    CLEANUP(spec_clear) Spec spec = SPEC_INIT;
    if (job_read_spec(selection->agent, job, &spec) < 0)
        return false;
    CLEANUP(freep) char *kind = kind_of(&spec);
    return label_fits(selection->subject, spec.subject) && label_fits(selection->name, spec.name) &&
           label_fits(selection->kind, kind) && label_fits(selection->account, spec.account);
}

bool selection_wants_index(const Selection *selection, JobId id) {
    return selection->wanted.count == 0 ||
           index_set_find(&selection->wanted, index_set_at(&selection->indices, id - selection->array - 1)) >=
               0;
}

static int consider(StoredJob *job, void *userdata) {
    Selection *selection = userdata;
    if (selection->rows++ == PAGE_ROWS_MAX || selection->bytes > PAGE_BYTES_MAX)
        return PAGE_FULL;
    selection->last = job->id;
    selection->bytes += strlen(job->spec);
    if (!selection_wants_index(selection, job->id) || !job_is_in(selection->agent, job, selection->states) ||
        !labels_fit(selection, job) || (selection->skips_services && stored_job_is_service(job)))
        return 0;
    StoredArray array = {};
    bool folds = selection->folds && stored_job_array(job) > 0 &&
                 store_get_array(selection->agent->store, stored_job_array(job), &array) >= 0;
    job_ids_push(&selection->ids, folds ? array.id : job->id);
    selection->last = folds ? array.last : job->id;
    return folds ? PAGE_SKIPS : 0;
}

static int read_span(const Call *call, const json_t *request, JobQuery *ret, Error *error) {
    int64_t uid = call->client->identity.uid, after = 0, through = JOB_ID_MAX;
    bool all_users = false;
    int r;
    if ((r = json_get_integer(request, "uid", 0, EVERY_USER - 1, &uid, error)) < 0 ||
        (r = json_get_boolean(request, "all_users", &all_users, error)) < 0 ||
        (r = json_get_integer(request, "after", 0, JOB_ID_MAX, &after, error)) < 0 ||
        (r = json_get_integer(request, "through", 0, JOB_ID_MAX, &through, error)) < 0)
        return r;
    if ((all_users || uid != call->client->identity.uid) && !client_is_root(call->client))
        return error_set(error, EPERM, "only root can select other users' jobs");
    *ret = (JobQuery){all_users ? EVERY_USER : (uid_t)uid, (JobId)after, (JobId)through};
    return 0;
}

static int read_array(Selection *selection, const json_t *request, Error *error) {
    int64_t id = 0;
    CLEANUP(freep) char *wanted = NULL;
    int r;
    if ((r = json_get_bytes(request, "indices", &wanted, error)) < 0 ||
        (r = json_get_integer(request, "array", 1, JOB_ID_MAX, &id, error)) <= 0)
        return r == 0 && wanted ? error_set(error, EINVAL, "\"indices\" needs an \"array\"") : r;
    selection->array = (JobId)id;
    return wanted ? index_set_parse(wanted, &selection->wanted, error) : 0;
}

int selection_read(Selection *selection, const Call *call, const json_t *request, Error *error) {
    *selection = (Selection){call->agent, .states = STATES_ALL};
    int r;
    if ((r = read_span(call, request, &selection->span, error)) < 0 ||
        (r = read_array(selection, request, error)) < 0 ||
        (r = json_get_boolean(request, "whole_arrays", &selection->whole_arrays, error)) < 0 ||
        (r = json_get_boolean(request, "fold", &selection->folds, error)) < 0 ||
        (r = request_read_states(request, &selection->states, error)) < 0 ||
        (r = json_get_boolean(request, "skip_services", &selection->skips_services, error)) < 0 ||
        (r = json_get_bytes(request, "for", &selection->subject, error)) < 0 ||
        (r = json_get_bytes(request, "name", &selection->name, error)) < 0 ||
        (r = json_get_bytes(request, "kind", &selection->kind, error)) < 0 ||
        (r = json_get_bytes(request, "account", &selection->account, error)) < 0 ||
        (r = request_covers_this_host(call->agent, request, error)) < 0)
        return r;
    selection->covers_this_host = r > 0;
    return 0;
}

void selection_narrow(Selection *selection, JobId last) {
    const IndexSet *wanted = &selection->wanted;
    JobQuery *span = &selection->span;
    span->after = MAX(span->after, selection->array);
    span->through = MIN(span->through, last);
    if (wanted->count == 0)
        return;
    int64_t lowest = index_set_find(&selection->indices, index_set_at(wanted, 0));
    int64_t highest = index_set_find(&selection->indices, index_set_at(wanted, wanted->count - 1));
    if (lowest >= 0)
        span->after = MAX(span->after, selection->array + (JobId)lowest);
    if (highest >= 0)
        span->through = MIN(span->through, selection->array + 1 + (JobId)highest);
}

int call_lacks_array(const Call *call, JobId id, Error *error) {
    return error_set(error, ENOENT, "no array %" PRIu64 "%s; `nigh list` shows those that are kept", id,
                     client_is_root(call->client) ? "" : " of yours");
}

static int narrow_to_store(const Call *call, Selection *selection, Error *error) {
    JobQuery *span = &selection->span;
    span->through = MIN(span->through, transaction_stored_through(call->agent));
    if (selection->whole_arrays)
        span->through = store_span_end(call->agent->store, span);
    if (!selection->covers_this_host)
        span->after = span->through;
    if (selection->array == 0)
        return 0;
    StoredArray array = {};
    if (call_find_array(call, selection->array, &array) < 0)
        return call_lacks_array(call, selection->array, error);
    /* Root need not say whose it is. */
    span->uid = array.uid;
    int r = selection->wanted.count > 0
                ? array_load_indices(call->agent, array.id, &selection->indices, error)
                : 0;
    if (r >= 0)
        selection_narrow(selection, array.last);
    return r;
}

static int method_select(Call *call, const json_t *request, Error *error) {
    Store *store = call->agent->store;
    CLEANUP(selection_clear) Selection selection = {};
    int r = selection_read(&selection, call, request, error);
    if (r < 0 || (r = narrow_to_store(call, &selection, error)) < 0)
        return r;
    JobQuery span = selection.span;
    JobId after = span.after, reserved = acceptance_first_reserved(call->agent, span.uid);
    while ((r = store_visit_jobs(store, &span, consider, &selection)) == PAGE_SKIPS)
        span.after = selection.last;
    if (r < 0)
        return store_read_error(store, error);
    /* A client that goes on from `through` must not pass over the jobs that are being accepted. */
    if (reserved > after && r > 0 && selection.last > reserved)
        return acceptance_postpone(call);
    if (reserved > after && r == 0)
        span.through = MIN(span.through, reserved - 1);
    return call_reply(call, json_pack("{s:o, s:o, s:I}", "ids", job_ids_to_json(&selection.ids), "next",
                                      r > 0 ? json_integer((json_int_t)selection.last) : json_null(),
                                      "through", (json_int_t)span.through));
}

static int method_latest(Call *call, const json_t *request, Error *error) {
    JobId id = store_latest_job(call->agent->store, call->client->identity.uid);
    if (id == 0)
        return error_set(error, ENOENT, "you have no jobs; `nigh submit -- COMMAND` queues one");
    CLEANUP(stored_job_clear) StoredJob job = {};
    if (store_get_job(call->agent->store, id, &job) >= 0)
        id = stored_job_array(&job) ?: id;
    return call_reply(call, json_pack("{s:I}", "id", (json_int_t)id));
}

static const Method methods[] = {
    {"Select", method_select,
     STRINGS("for", "name", "kind", "account", "states", "uid", "all_users", "after", "through",
             "skip_services", "array", "indices", "fold", "whole_arrays", "host"),
     .makes_room = true},
    {"Latest", method_latest, STRINGS(NULL)},
    {},
};

const Module select_module = {.methods = methods};
