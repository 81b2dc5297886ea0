/* Show and List. */
#include "agent/views/query.h"

#include "agent/exec/job_lookup.h"
#include "agent/exec/job_row.h"
#include "agent/jobs/record.h"
#include "agent/rpc/methods.h"
#include "agent/state/module.h"
#include "agent/views/array_view.h"
#include "api/names.h"
#include "format/json.h"

/* A page also ends once it has passed over this many jobs that are not asked for, or that a token cannot see.
 */
#define PAGE_HIDDEN_MAX 2000
#define KEYS_MAX 100

typedef struct Page {
    const Call *call;
    const Strv *keys; /* none for all */
    const JobFilter *filter;
    json_t *records;
    size_t limit;
    size_t bytes, hidden;
    bool folds; /* an array takes the place of its tasks */
    JobId last;
} Page;

/* What ends a visit of the rows. */
enum {
    PAGE_FULL = 1,
    PAGE_SKIPS, /* the rest of an array */
};

static int method_show(Call *call, const json_t *request, Error *error) {
    CLEANUP(stored_job_clear) StoredJob job = {};
    StoredArray array = {};
    if (request_names_array(call, request, &array)) {
        json_t *record = array_record(call, array);
        return record ? call_reply(call, record) : store_read_error(call->agent->store, error);
    }
    int r = call_load_job(call, request, &job, error);
    return r < 0 ? r : call_reply(call, call_job_record(call, &job));
}

json_t *record_keep_keys(json_t *record, const Strv *keys) {
    if (keys->count == 0)
        return record;
    json_t *part = must(json_object());
    for (size_t i = 0; i < keys->count; i++)
        json_object_set_nocheck(part, keys->items[i], json_object_get(record, keys->items[i]));
    json_decref(record);
    return part;
}

static int add_to_page(StoredJob *job, void *userdata) {
    Page *page = userdata;
    if (json_array_size(page->records) == page->limit || page->bytes > LIST_PAGE_BYTES_MAX ||
        page->hidden == PAGE_HIDDEN_MAX)
        return PAGE_FULL;
    if (!job_filter_passes(page->filter, page->call->agent, job) ||
        !client_may_see_job(page->call->client, job)) {
        page->last = job->id;
        page->hidden++;
        return 0;
    }
    StoredArray array = {};
    if (page->folds && stored_job_array(job) > 0 &&
        call_find_array(page->call, stored_job_array(job), &array) >= 0) {
        json_t *record = array_record(page->call, array);
        if (!record)
            return -EIO;
        json_array_append_new(page->records, record_keep_keys(record, page->keys));
        page->bytes += strlen(job->spec);
        page->last = array.last;
        return PAGE_SKIPS;
    }
    page->last = job->id;
    job_refresh(page->call->agent, job);
    json_array_append_new(page->records, record_keep_keys(call_job_record(page->call, job), page->keys));
    page->bytes += strlen(job->spec);
    return 0;
}

static int fill(const JobQuery *query, Page *page) {
    int r = PAGE_SKIPS;
    for (JobQuery rest = *query; r == PAGE_SKIPS; rest.after = page->last)
        r = store_visit_jobs(page->call->agent->store, &rest, add_to_page, page);
    return r;
}

/* A task that is named by itself is not folded. */
static int fill_from_ids(const Call *call, const JobQuery *query, Page *page) {
    bool folds = page->folds;
    int r = 0;
    for (size_t i = 0; i < call->ids.count && r == 0; i++) {
        JobId id = call->ids.items[i];
        StoredArray array = {.last = id};
        page->folds = call_find_array(call, id, &array) >= 0 && folds;
        JobQuery span = {query->uid, MAX(MAX(id, 1) - 1, page->last), MIN(array.last, query->through)};
        if (span.after < span.through)
            r = fill(&span, page);
    }
    return r;
}

void listing_clear(Listing *listing) {
    job_filter_clear(&listing->filter);
    strv_clear(&listing->keys);
}

int listing_read(Listing *listing, Call *call, const json_t *request, Error *error) {
    int64_t after = 0, through = JOB_ID_MAX, limit = API_PAGE_MAX;
    bool mine = false;
    int r;
    if ((r = json_get_integer(request, "after", 0, JOB_ID_MAX, &after, error)) < 0 ||
        (r = json_get_integer(request, "through", 0, JOB_ID_MAX, &through, error)) < 0 ||
        (r = json_get_integer(request, "limit", 1, API_PAGE_MAX, &limit, error)) < 0 ||
        (r = job_filter_read(&listing->filter, call, request, error)) < 0 ||
        (r = json_get_boolean(request, "mine", &mine, error)) < 0 ||
        (r = json_get_boolean(request, "fold", &listing->folds, error)) < 0 ||
        (r = json_get_strv(request, "keys", &listing->keys, error)) < 0 ||
        (json_object_get(request, "ids") &&
         (r = call_read_named_ids(call, request, API_PAGE_MAX, error)) < 0) ||
        (r = request_covers_this_host(call->agent, request, error)) < 0)
        return r;
    if (listing->keys.count > KEYS_MAX)
        return error_set(error, E2BIG, "at most %d keys can be given", KEYS_MAX);
    listing->covers_this_host = r > 0;
    listing->limit = (size_t)limit;
    listing->span = (JobQuery){mine ? call->client->identity.uid : client_scope(call->client), (JobId)after,
                               (JobId)through};
    return 0;
}

int listing_page(const Listing *listing, const Call *call, json_t **ret, Error *error) {
    json_auto_t *records = json_array();
    Page page = {.call = call,
                 .keys = &listing->keys,
                 .filter = &listing->filter,
                 .limit = listing->limit,
                 .records = records,
                 .folds = listing->folds,
                 .last = listing->span.after};
    int r = !listing->covers_this_host ? 0
            : call->ids.count > 0      ? fill_from_ids(call, &listing->span, &page)
                                       : fill(&listing->span, &page);
    if (r < 0)
        return store_read_error(call->agent->store, error);
    json_t *next = r > 0 ? json_integer((json_int_t)page.last) : json_null();
    *ret = json_pack("{s:O, s:o}", "jobs", records, "next", next);
    return 0;
}

static int method_list(Call *call, const json_t *request, Error *error) {
    CLEANUP(listing_clear) Listing listing = {};
    json_t *reply = NULL;
    int r = listing_read(&listing, call, request, error);
    return r < 0 || (r = listing_page(&listing, call, &reply, error)) < 0 ? r : call_reply(call, reply);
}

static const Method methods[] = {
    {"Show", method_show, STRINGS("id"), .scope = SCOPE_READ},
    {"List", method_list,
     STRINGS("after", "through", "mine", "ids", "keys", "fold", "limit", JOB_FILTER_KEYS),
     .scope = SCOPE_READ},
    {},
};

const Module query_module = {.methods = methods};
