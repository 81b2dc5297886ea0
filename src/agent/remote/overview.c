/* Overview with the fleet's jobs. This host's own are searched first, up to the page's end. The database then
 * merges their places in each list with those of its own jobs, and returns the page. */
#include "agent/views/overview.h"

#include "agent/fleet/link.h"
#include "agent/fleet/users.h"
#include "agent/remote/row.h"
#include "agent/state/module.h"
#include "agent/views/overview_row.h"
#include "agent/views/subject_rows.h"
#include "base/text.h"
#include "format/array.h"
#include "format/units.h"

typedef struct FleetOverviews {
    List calls; /* that wait for the database, or for its users' uids */
    uint64_t count;
} FleetOverviews;

typedef struct Merge {
    uint64_t number;
    json_t *question, *answer;
    const Found *found; /* the call's */
    int64_t offset;
} Merge;

/* It may outlast its call. */
typedef struct Asked {
    Agent *agent;
    uint64_t number;
} Asked;

static void merge_free(void *state) {
    Merge *merge = state;
    json_decref(merge->question);
    json_decref(merge->answer);
    free(merge);
}

static void add_number(json_t *object, const char *key, int64_t more) {
    json_object_set_new(object, key, json_integer(json_integer_value(json_object_get(object, key)) + more));
}

static void add_span(json_t *spans, const char *name, usec_t from, usec_t to) {
    if (to > from)
        json_array_append_new(spans, json_pack("[sII]", name, (json_int_t)(from / USEC_PER_MSEC),
                                               (json_int_t)(to / USEC_PER_MSEC)));
}

/* The fleet keeps no timelines, so only a job that ran once and was never frozen has a whole one. */
static json_t *spans_of(const json_t *row, const StoredJob *job) {
    const JobProgress *progress = &job->progress;
    usec_t end = job->ended_at ?: clock_usec(CLOCK_REALTIME);
    usec_t start = job->started_at > 0 ? MAX(MIN(job->started_at, end), job->submitted_at) : end;
    usec_t since = job->ended_at ? end : MIN(MAX(row_moment(row, "since"), start), end);
    bool is_plain = progress->attempt <= 1 && progress->frozen_usec == 0;
    json_t *spans = json_array();
    add_span(spans, job_state_names[JOB_QUEUED], job->submitted_at, start);
    if (is_plain && progress->state == JOB_RUNNING)
        since = start;
    add_span(spans, is_plain ? job_state_names[JOB_RUNNING] : "unknown", start, since);
    add_span(spans, job_state_names[progress->state], since, end);
    return spans;
}

static json_t *fold_of(const json_t *place) {
    int64_t jobs = fleet_row_number(place, "jobs", ARRAY_TASKS_MAX);
    if (jobs < 2)
        return json_null();
    json_t *tasks = json_object();
    for (size_t state = 0; state < JOB_STATE_COUNT; state++)
        add_number(
            tasks, job_state_names[state],
            fleet_row_number(json_object_get(place, "counts"), job_state_names[state], ARRAY_TASKS_MAX));
    return json_pack("{s:I, s:o}", "jobs", (json_int_t)jobs, "tasks", tasks);
}

static json_t *fleet_row(Agent *agent, const json_t *place) {
    json_auto_t *record = NULL;
    CLEANUP(stored_job_clear) StoredJob job = {};
    if (fleet_record(agent, place, &record, &(Error){}) < 0 ||
        row_read_job(agent, place, &job, &(Error){}) < 0)
        return NULL;
    json_t *row = overview_row_of(record);
    const char *follows = json_array_size(json_object_get(record, "when")) > 0 ? "conditions"
                          : json_is_string(json_object_get(record, "for"))     ? "subject"
                                                                               : NULL;
    JobId array = (JobId)fleet_row_number(place, "array", JOB_ID_MAX);
    if (array > 0)
        json_object_set_new(row, "array", json_integer((json_int_t)array));
    json_object_update_new(
        row, json_pack("{s:n, s:o, s:b, s:o, s:[], s:s?, s:s?}", "service_state", "fold", fold_of(place),
                       "named", json_is_true(json_object_get(place, "named")), "spans", spans_of(place, &job),
                       "window", "follows", follows, "window_proximity",
                       follows && job.ended_at == 0 ? proximity_names[job.progress.proximity] : NULL));
    return row;
}

static json_t *merged_rows(const Call *call, const FoundList *local, const json_t *places,
                           size_t *spec_bytes) {
    json_t *rows = json_array();
    for (size_t i = 0; i < json_array_size(places); i++) {
        const json_t *place = json_array_get(places, i);
        size_t index = (size_t)json_integer_value(place);
        json_t *row = json_is_object(place)  ? fleet_row(call->agent, place)
                      : index < local->count ? overview_row(call, &local->rows[index], spec_bytes)
                                             : NULL;
        if (row)
            json_array_append_new(rows, row);
    }
    return rows;
}

static void merge_subjects(const Call *call, const json_t *subjects, json_t *reply) {
    size_t count = json_array_size(subjects);
    CLEANUP(freep) SubjectJobs *others = NEW_ARRAY(SubjectJobs, count + 1);
    CLEANUP(strv_clear) Strv names = {};
    for (size_t i = 0; i < count; i++) {
        const json_t *row = json_array_get(subjects, i);
        SubjectJobs *other = &others[i];
        strv_push_owned(&names, row_label(row, "subject") ?: string_copy(""));
        other->name = names.items[i];
        other->user = json_string_value(json_object_get(row, "user")) ?: "";
        other->uid = fleet_user_uid(call->agent, other->user);
        other->nearest = (Proximity)name_index(proximity_names, row_proximity(row, "nearest") ?: "distant");
        for (size_t state = 0; state <= JOB_FROZEN; state++)
            other->jobs[state] = fleet_row_number(row, job_state_names[state], INT32_MAX);
    }
    size_t total = 0;
    json_object_set_new(reply, "subjects",
                        subject_rows(call, overview_subject_search(call), others, count, &total));
    json_object_set_new(json_object_get(reply, "counts"), "subjects", json_integer((json_int_t)total));
}

static json_t *with_fleet(const Agent *agent, json_t *reply, const char *problem) {
    json_t *fleet = json_object();
    json_put_bytes(fleet, "host", agent->is_in_fleet ? fleet_membership(agent)->host : NULL);
    json_put_bytes(fleet, "problem", problem);
    json_object_set_new(reply, "fleet", fleet);
    return reply;
}

static json_t *describe_merged(Call *call, const Merge *merge) {
    Found bare = *merge->found;
    for (size_t which = 0; which < JOB_LIST_COUNT; which++)
        bare.lists[which].count = 0;
    json_t *reply = overview_describe(call, &bare);
    size_t spec_bytes = 0;
    for (size_t which = 0; which < JOB_LIST_COUNT; which++) {
        const char *name = job_list_names[which];
        const json_t *places = json_object_get(json_object_get(merge->answer, "pages"), name);
        json_object_set_new(reply, name, merged_rows(call, &merge->found->lists[which], places, &spec_bytes));
        add_number(json_object_get(reply, "rows"), name,
                   fleet_row_number(json_object_get(merge->answer, "rows"), name, INT32_MAX));
    }
    for (const char *const *key = STRINGS("queued", "running", "frozen", "ended"); *key; key++)
        add_number(json_object_get(reply, "counts"), *key,
                   fleet_row_number(json_object_get(merge->answer, "counts"), *key, INT32_MAX));
    merge_subjects(call, json_object_get(merge->answer, "subjects"), reply);
    return with_fleet(call->agent, reply, NULL);
}

static json_t *describe_local(Call *call, const Merge *merge, const char *problem) {
    Found page = *merge->found;
    for (size_t which = JOB_LIST_STARTED; which < JOB_LIST_COUNT; which++) {
        FoundList *list = &page.lists[which];
        size_t offset = MIN((size_t)merge->offset, list->count);
        list->rows = offset > 0 ? list->rows + offset : list->rows;
        list->count -= offset;
    }
    return with_fleet(call->agent, overview_describe(call, &page), problem);
}

static void reply_to_those_ready(Agent *agent, usec_t now) {
    list_foreach (Call, call, &agent->fleet_overviews->calls, of_queue) {
        const Merge *merge = call->fleet.state;
        bool is_ready =
            merge->answer && rows_have_known_users(agent, json_object_get(merge->answer, "subjects"));
        for (size_t which = 0; is_ready && which < JOB_LIST_COUNT; which++)
            is_ready = rows_have_known_users(
                agent, json_object_get(json_object_get(merge->answer, "pages"), job_list_names[which]));
        if (is_ready)
            call_reply(call, describe_merged(call, merge));
    }
}

static void on_answer(void *userdata, int r, json_t *answer, const Error *error) {
    CLEANUP(freep) Asked *asked = userdata;
    list_foreach (Call, call, &asked->agent->fleet_overviews->calls, of_queue) {
        Merge *merge = call->fleet.state;
        if (merge->number == asked->number && r < 0)
            call_reply(call, describe_local(call, merge, error->message));
        else if (merge->number == asked->number)
            merge->answer = json_incref(answer);
    }
    reply_to_those_ready(asked->agent, agent_now());
}

static json_t *local_places(const Found *found) {
    json_t *places = json_array();
    for (size_t which = 0; which < JOB_LIST_COUNT; which++)
        for (size_t i = 0; i < found->lists[which].count; i++) {
            const FoundRow *row = &found->lists[which].rows[i];
            json_array_append_new(places,
                                  json_pack("[sIbII]", job_list_names[which], (json_int_t)i, row->is_named,
                                            (json_int_t)row->rank, (json_int_t)row->id));
        }
    return places;
}

static json_t *on_found(Call *call, const Found *found) {
    Agent *agent = call->agent;
    Merge *merge = call->fleet.state;
    merge->found = found;
    if (!merge->question)
        return describe_local(call, merge, NULL);
    json_object_set_new(merge->question, "local", local_places(found));
    CLEANUP(freep) Asked *asked = NEW(Asked);
    *asked = (Asked){agent, merge->number};
    Error error;
    if (fleet_request(agent, "overview", TAKE(merge->question), on_answer, asked, &error) < 0)
        return describe_local(call, merge, error.message);
    (void)TAKE(asked);
    call_defer(call, &agent->fleet_overviews->calls);
    return NULL;
}

/* A task's name, such as 12_3, is looked up where its array is. */
static void put_search(json_t *question, const JobPattern *pattern, const json_t *request) {
    const char *typed = json_string_value(json_object_get(request, "search")) ?: "", *index;
    CLEANUP(freep) char *text = text_trimmed(typed, strlen(typed));
    JobId array;
    int64_t number;
    if (!pattern->folded)
        return;
    json_object_update_new(question, json_pack("{s:s, s:s?}", "typed", text, "folded", pattern->folded));
    if (!task_name_parse(text + (*text == '#'), &array, &index))
        json_object_set_new(question, "named", json_integer((json_int_t)pattern->first));
    else if (parse_integer(index, 0, ARRAY_INDEX_MAX, &number, &(Error){}) >= 0)
        json_object_update_new(
            question, json_pack("{s:I, s:I}", "named", (json_int_t)array, "index", (json_int_t)number));
}

static void put_filter(json_t *question, const JobFilter *filter, const json_t *request) {
    fleet_put_label(question, "for", filter->subject);
    question_put_states(question, filter->states);
    put_search(question, &filter->pattern, request);
    json_object_update_new(
        question, json_pack("{s:I, s:I, s:I, s:I, s:b}", "array", (json_int_t)filter->array, "offset",
                            (json_int_t)filter->offset, "limit", (json_int_t)filter->limit, "pinned",
                            (json_int_t)filter->pinned, "fold", filter->folds_arrays && filter->array == 0));
}

static int route_overview(Call *call, json_t *request, Error *error) {
    JobFilter filter = {};
    json_t *question = NULL;
    int r = overview_read(call, request, &filter, error);
    if (r < 0)
        return r;
    r = call_begin_question(call, filter.uid, &question, error);
    if (r <= 0 && r != -ENOENT) {
        job_pattern_clear(&filter.pattern);
        return r;
    }
    if (question)
        put_filter(question, &filter, request);
    if (filter.services_only || (filter.array > 0 && !id_is_fleets(filter.array)))
        json_decref(TAKE(question));
    Merge *merge = call->fleet.state = NEW(Merge);
    *merge = (Merge){++call->agent->fleet_overviews->count, question, .offset = filter.offset};
    call->fleet.free_state = merge_free;
    filter.limit += filter.offset;
    filter.offset = 0;
    return call_reply_when_found(call, filter, on_found);
}

static const Route routes[] = {{"Overview", route_overview}, {}};

const Module fleet_overviews_module = {
    .state = {offsetof(Agent, fleet_overviews), sizeof(FleetOverviews)},
    .routes = routes,
    .fleet_users_known = reply_to_those_ready,
};
