/* Overview: a view of bounded size. It walks the core's jobs, but reads from the store only those it shows.
 */
#include "agent/exec/job_row.h"
#include "agent/exec/run.h"
#include "agent/jobs/record.h"
#include "agent/jobs/spans.h"
#include "agent/rpc/methods.h"
#include "agent/state/module.h"
#include "format/spec.h"
#include "store/timelines.h"

#define ROWS_DEFAULT 50
#define ROWS_MAX 200
#define SUBJECTS_MAX 100
#define TITLE_BYTES_MAX 200
/* One job's description can take megabytes. No more than this is parsed for one reply. */
#define SPEC_BYTES_MAX ((size_t)1 << 20)

typedef struct Counts {
    int64_t of[JOB_FROZEN + 1];
} Counts;

typedef struct View {
    Call *call;
    int64_t offset, limit;
    Counts counts;
    JobIds started, queued[PROXIMITY_COUNT]; /* each as far as the page can reach */
    const Subject *subjects[SUBJECTS_MAX];
    size_t subjects_seen, spec_bytes;
} View;

static void view_clear(View *view) {
    job_ids_clear(&view->started);
    for (size_t i = 0; i < PROXIMITY_COUNT; i++)
        job_ids_clear(&view->queued[i]);
}

static bool view_covers(const View *view, const User *user, const Subject *subject) {
    const Call *call = view->call;
    return (call->uid == EVERY_USER || call->uid == user->uid) &&
           (!call->subject || (subject && streq(subject->name, call->subject)));
}

static void count_job(Counts *counts, const Job *job) {
    JobState state = job_true_state(job);
    if (!state_is_ended(state))
        counts->of[state]++;
}

static void visit_job(void *item, void *userdata) {
    const Job *job = item;
    View *view = userdata;
    if (job_is_ended(job) || !view_covers(view, job->user, job->window ? job->window->subject : NULL))
        return;
    count_job(&view->counts, job);
    JobIds *list = job_true_state(job) == JOB_QUEUED ? &view->queued[job->need] : &view->started;
    if ((int64_t)list->count < view->offset + view->limit)
        job_ids_push(list, job->id);
}

/* Those with jobs first, then the nearest. */
static int subject_rank(const Subject *subject) {
    return (subject->jobs > 0 ? 0 : PROXIMITY_COUNT) + subject->proximity;
}

static void visit_subject(void *item, void *userdata) {
    const Subject *subject = item;
    View *view = userdata;
    if (!view_covers(view, subject->user, subject))
        return;
    size_t place = MIN(view->subjects_seen, (size_t)SUBJECTS_MAX);
    view->subjects_seen++;
    for (; place > 0 && subject_rank(view->subjects[place - 1]) > subject_rank(subject); place--)
        if (place < SUBJECTS_MAX)
            view->subjects[place] = view->subjects[place - 1];
    if (place < SUBJECTS_MAX)
        view->subjects[place] = subject;
}

static json_t *counts_to_json(const Counts *counts) {
    json_t *object = json_object();
    for (size_t state = 0; state < COUNT_OF(counts->of); state++)
        json_object_set_new(object, job_state_names[state], json_integer(counts->of[state]));
    return object;
}

static json_t *describe_subject(const Subject *subject) {
    Counts counts = {};
    Proximity nearest = PROXIMITY_CLOSED;
    list_foreach (Window, window, &subject->windows, of_subject) {
        if (!window->job || job_is_ended(window->job))
            continue;
        count_job(&counts, window->job);
        nearest = MIN(nearest, window->proximity);
    }
    json_t *object = json_pack("{s:I, s:s, s:s?, s:o}", "uid", (json_int_t)subject->user->uid, "proximity",
                               proximity_names[subject->proximity], "nearest",
                               nearest == PROXIMITY_CLOSED ? NULL : proximity_names[nearest], "jobs",
                               counts_to_json(&counts));
    json_put_bytes(object, "subject", subject->name);
    return object;
}

static void put_title(json_t *row, const json_t *record) {
    char title[TITLE_BYTES_MAX + 1] = "";
    const char *name = json_string_value(json_object_get(record, "name"));
    const json_t *argv = json_object_get(record, "argv");
    size_t length = name ? (size_t)snprintf(title, sizeof(title), "%s", name) : 0;
    for (size_t i = 0; !name && i < json_array_size(argv) && length < TITLE_BYTES_MAX; i++)
        length += (size_t)snprintf(title + length, sizeof(title) - length, "%s%s", i > 0 ? " " : "",
                                   json_string_value(json_array_get(argv, i)));
    json_put_bytes(row, "title", title);
}

static json_t *describe_job(View *view, StoredJob *job) {
    static const char *const keys[] = {"id",           "uid",        "state",    "reason", "exit_code",
                                       "for",          "proximity",  "weight",   "paused", "usage",
                                       "submitted_at", "started_at", "ended_at", "in_at",  "run_s",
                                       "frozen_s",     "need",       "need_from"};
    size_t size = strlen(job->spec);
    if (view->spec_bytes + size <= SPEC_BYTES_MAX) {
        view->spec_bytes += size;
    } else {
        free(job->spec);
        job->spec = string_copy("{\"argv\": [\"...\"]}");
    }
    json_auto_t *record = call_job_record(view->call, job);
    json_t *row = json_object();
    for (size_t i = 0; i < COUNT_OF(keys); i++)
        json_object_set(row, keys[i], json_object_get(record, keys[i]));
    if (json_is_null(json_object_get(row, "for")) && json_array_size(json_object_get(record, "when")) > 0)
        json_put_bytes(row, "for", SPEC_OWN_SUBJECT);
    put_title(row, record);
    spans_describe(view->call->agent, job, json_is_string(json_object_get(row, "for")), row);
    return row;
}

static json_t *describe_page(View *view, const JobId *ids, size_t count) {
    json_t *rows = json_array();
    for (size_t i = (size_t)view->offset; i < MIN(count, (size_t)(view->offset + view->limit)); i++) {
        CLEANUP(stored_job_clear) StoredJob job = {};
        if (job_load(view->call->agent, ids[i], &job) >= 0)
            json_array_append_new(rows, describe_job(view, &job));
    }
    return rows;
}

static json_t *describe_queue(View *view) {
    CLEANUP(job_ids_clear) JobIds ids = {};
    for (size_t proximity = 0; proximity < PROXIMITY_COUNT; proximity++)
        for (size_t i = 0; i < view->queued[proximity].count; i++)
            job_ids_push(&ids, view->queued[proximity].items[i]);
    return describe_page(view, ids.items, ids.count);
}

static int method_overview(Call *call, const json_t *request, Error *error) {
    Agent *agent = call->agent;
    CLEANUP(view_clear) View view = {.call = call, .limit = ROWS_DEFAULT};
    int r;
    if ((r = call_read_subject(call, request, client_scope(call->client), error)) < 0 ||
        (r = json_get_integer(request, "offset", 0, INT32_MAX, &view.offset, error)) < 0 ||
        (r = json_get_integer(request, "limit", 0, ROWS_MAX, &view.limit, error)) < 0)
        return r;
    JobId ended[RECENT_ENDS_MAX];
    int ended_count = store_recent_ends(agent->store, call->uid, call->subject, ended);
    if (ended_count < 0)
        return store_read_error(agent->store, error);
    index_visit(&agent->core->jobs, visit_job, &view);
    index_visit(&agent->core->subjects, visit_subject, &view);

    json_t *subjects = json_array(), *counts = counts_to_json(&view.counts);
    for (size_t i = 0; i < MIN(view.subjects_seen, (size_t)SUBJECTS_MAX); i++)
        json_array_append_new(subjects, describe_subject(view.subjects[i]));
    json_object_set_new(counts, "ended", json_integer(ended_count));
    json_object_set_new(counts, "subjects", json_integer((json_int_t)view.subjects_seen));
    json_t *reply = json_pack("{s:o, s:o}", "counts", counts, "subjects", subjects);
    json_object_set_new(reply, "started", describe_page(&view, view.started.items, view.started.count));
    json_object_set_new(reply, "queued", describe_queue(&view));
    json_object_set_new(reply, "ended", describe_page(&view, ended, (size_t)ended_count));
    json_object_set_new(reply, "now_ms", json_integer(clock_usec(CLOCK_REALTIME) / USEC_PER_MSEC));
    return call_reply(call, reply);
}

static const Method methods[] = {
    {"Overview", method_overview, STRINGS("subject", "uid", "offset", "limit"), .scope = SCOPE_READ},
    {},
};

const Module overview_module = {.methods = methods};
