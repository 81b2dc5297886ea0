/* Overview: one page of the jobs that a filter lets through, and the subjects. */
#include "agent/views/overview.h"

#include "agent/exec/job_lookup.h"
#include "agent/rpc/methods.h"
#include "agent/state/budget.h"
#include "agent/state/module.h"
#include "agent/views/overview_row.h"
#include "agent/views/subject_rows.h"

#define ROWS_DEFAULT 50
#define ROWS_MAX 200

typedef struct Overviews {
    List calls;
    Budget budget;
} Overviews;

typedef struct Overview {
    JobSearch *search;
    SearchAnswer answer;
    char *subject_search;
} Overview;

static void overview_free(void *userdata) {
    Overview *overview = userdata;
    job_search_free(overview->search);
    free(overview->subject_search);
    free(overview);
}

const char *const job_list_names[JOB_LIST_COUNT] = {"running", "started", "queued", "ended"};

const char *overview_subject_search(const Call *call) {
    return ((const Overview *)call->userdata)->subject_search;
}

json_t *overview_describe(Call *call, const Found *found) {
    size_t subject_count, spec_bytes = 0;
    json_t *subjects = subject_rows(call, overview_subject_search(call), NULL, 0, &subject_count),
           *totals = json_object();
    json_t *counts =
        json_pack("{s:I, s:I}", "ended", (json_int_t)found->ended, "subjects", (json_int_t)subject_count);
    for (size_t state = 0; state <= JOB_FROZEN; state++)
        json_object_set_new(counts, job_state_names[state], json_integer(found->jobs[state]));
    json_t *reply = json_pack("{s:o, s:o, s:o}", "counts", counts, "rows", totals, "subjects", subjects);
    for (size_t which = 0; which < JOB_LIST_COUNT; which++) {
        const FoundList *list = &found->lists[which];
        json_t *rows = json_array();
        for (size_t i = 0; i < list->count; i++) {
            json_t *row = overview_row(call, &list->rows[i], &spec_bytes);
            if (row)
                json_array_append_new(rows, row);
        }
        json_object_set_new(reply, job_list_names[which], rows);
        json_object_set_new(totals, job_list_names[which], json_integer(list->row_total));
    }
    json_object_set_new(reply, "now_ms", json_integer(clock_usec(CLOCK_REALTIME) / USEC_PER_MSEC));
    return reply;
}

static void take_turn(Overviews *self, Call *call) {
    Overview *overview = call->userdata;
    Error error;
    int r = job_search_step(overview->search, self->budget.until);
    if (r > 0) {
        json_t *reply = overview->answer(call, job_search_found(overview->search));
        if (reply)
            call_reply(call, reply);
        return;
    }
    r = r < 0 ? store_read_error(call->agent->store, &error)
              : call_charge(call, job_search_bytes(overview->search), &error);
    if (r < 0) {
        call_fail(call, r, &error);
        return;
    }
    list_remove(&self->calls, &call->of_queue);
    list_append(&self->calls, &call->of_queue);
}

static usec_t overviews_settle(Agent *agent, usec_t now) {
    Overviews *self = agent->overviews;
    if (self->calls.count > 0 && budget_begin(&self->budget, agent, now)) {
        do
            take_turn(self, list_first(&self->calls, Call, of_queue));
        while (self->calls.count > 0 && !budget_is_spent(&self->budget));
    }
    return self->calls.count > 0 ? now : USEC_NEVER;
}

static int read_filter(Call *call, const json_t *request, JobFilter *ret, Error *error) {
    JobFilter filter = {.states = STATES_ALL, .limit = ROWS_DEFAULT};
    CLEANUP(freep) char *text = NULL;
    int64_t array = 0;
    int r;
    if ((r = call_read_subject(call, request, client_scope(call->client), error)) < 0 ||
        (r = json_get_integer(request, "offset", 0, INT32_MAX, &filter.offset, error)) < 0 ||
        (r = json_get_integer(request, "limit", 0, ROWS_MAX, &filter.limit, error)) < 0 ||
        (r = json_get_integer(request, "running", 0, ROWS_MAX, &filter.pinned, error)) < 0 ||
        (r = json_get_integer(request, "array", 1, JOB_ID_MAX, &array, error)) < 0 ||
        (r = json_get_boolean(request, "services", &filter.services_only, error)) < 0 ||
        (r = json_get_boolean(request, "fold", &filter.folds_arrays, error)) < 0 ||
        (r = request_read_states(request, &filter.states, error)) < 0 ||
        (r = json_get_bytes(request, "search", &text, error)) < 0 ||
        (r = job_pattern_parse(call->agent, text, &filter.pattern, error)) < 0)
        return r;
    filter.uid = call->uid;
    filter.subject = call->subject;
    filter.array = (JobId)array;
    /* An array's counts take in the tasks of every subject. */
    filter.folds_arrays &= !call->client->subject;
    *ret = filter;
    return 0;
}

int call_reply_when_found(Call *call, JobFilter filter, SearchAnswer answer) {
    Overview *overview = call->userdata ?: call_set_userdata(call, NEW(Overview), overview_free);
    overview->search = job_search_new(call->agent, filter);
    overview->answer = answer;
    return call_defer(call, &call->agent->overviews->calls);
}

int overview_read(Call *call, const json_t *request, JobFilter *ret, Error *error) {
    Overview *overview = call_set_userdata(call, NEW(Overview), overview_free);
    /* The call may have been put off after an earlier reading. */
    free(TAKE(call->subject));
    int r = json_get_bytes(request, "subject_search", &overview->subject_search, error);
    return r < 0 ? r : read_filter(call, request, ret, error);
}

static int method_overview(Call *call, const json_t *request, Error *error) {
    JobFilter filter = {};
    int r = overview_read(call, request, &filter, error);
    return r < 0 ? r : call_reply_when_found(call, filter, overview_describe);
}

static const Method methods[] = {
    {"Overview", method_overview,
     STRINGS("subject", "uid", "search", "states", "array", "services", "offset", "limit", "running", "fold",
             "subject_search"),
     .scope = SCOPE_READ},
    {},
};

const Module overview_module = {
    .state = {offsetof(Agent, overviews), sizeof(Overviews)},
    .methods = methods,
    .settle = overviews_settle,
};
