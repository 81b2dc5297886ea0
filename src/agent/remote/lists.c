/* List, Select and Latest on a host that is in a fleet. Ids rise from page to page, so this host's own jobs
 * come first. They are given even if the fleet cannot be reached, and only the page after them fails. */
#include "agent/fleet/link.h"
#include "agent/fleet/users.h"
#include "agent/remote/row.h"
#include "agent/state/module.h"
#include "agent/views/query.h"
#include "agent/views/select.h"

#define LAST_LOCAL_ID (FLEET_FIRST_ID - 1)

static int leave_out_fleet(int r, Error *error) {
    return r == -ENOENT || r >= 0 ? r : error_prefix(error, r, "cannot read the fleet's jobs");
}

static void put_id(json_t *object, const char *key, JobId id) {
    json_object_set_new(object, key, json_integer((json_int_t)id));
}

static void put_span(json_t *body, const JobQuery *span, const json_t *request) {
    put_id(body, "after", MAX(span->after, LAST_LOCAL_ID));
    put_id(body, "through", span->through);
    if (json_is_string(json_object_get(request, "host")))
        json_object_set(body, "host", json_object_get(request, "host"));
}

/* A "next" that did not rise would keep a client paging for ever. */
static json_t *next_of(const json_t *reply, const JobQuery *span) {
    JobId next = (JobId)fleet_row_number(reply, "next", JOB_ID_MAX);
    return next > span->after ? json_integer((json_int_t)next) : json_null();
}

static void put_listing(json_t *body, const Listing *listing, const Call *call, size_t room) {
    fleet_put_label(body, "for", listing->filter.subject.text);
    fleet_put_label(body, "name", listing->filter.name.text);
    fleet_put_label(body, "account", listing->filter.account.text);
    question_put_states(body, listing->filter.states);
    json_object_update_new(body, json_pack("{s:b, s:I, s:I}", "fold", listing->folds, "limit",
                                           (json_int_t)room, "bytes", (json_int_t)LIST_PAGE_BYTES_MAX));
    if (call->ids.count > 0)
        json_object_set_new(body, "ids", job_ids_to_json(&call->ids));
}

/* Returns 0 if the call has been put off. */
static int fill_page(Call *call, const json_t *request, const Listing *listing, json_t *page, Error *error) {
    json_t *records = json_object_get(page, "jobs"), *body = NULL, *reply = NULL;
    size_t room = listing->limit - json_array_size(records);
    int r = call_begin_question(call, listing->span.uid, &body, error);
    if (r <= 0)
        return r == -ENOENT ? 1 : r;
    put_span(body, &listing->span, request);
    put_listing(body, listing, call, room);
    if ((r = fleet_ask(call, "list", body, &reply, error)) <= 0)
        return r;
    const json_t *rows = json_object_get(reply, "rows");
    if (!rows_have_known_users(call->agent, rows))
        return fleet_users_await(call);
    for (size_t i = 0; i < json_array_size(rows); i++) {
        json_t *record = NULL;
        if ((r = fleet_record(call->agent, json_array_get(rows, i), &record, error)) < 0)
            return r;
        json_array_append_new(records, record_keep_keys(record, &listing->keys));
    }
    json_object_set_new(page, "next", next_of(reply, &listing->span));
    return 1;
}

static void free_page(void *page) {
    json_decref(page);
}

static int route_list(Call *call, json_t *request, Error *error) {
    CLEANUP(listing_clear) Listing listing = {};
    int r = listing_read(&listing, call, request, error);
    if (r < 0)
        return r;
    if (!call->fleet.state) {
        Listing local = listing;
        json_t *page = NULL;
        local.span.through = MIN(local.span.through, LAST_LOCAL_ID);
        if ((r = listing_page(&local, call, &page, error)) < 0)
            return r;
        call->fleet.state = page;
        call->fleet.free_state = free_page;
    }
    json_t *page = call->fleet.state;
    size_t local_count = json_array_size(json_object_get(page, "jobs"));
    JobId last = call->ids.count > 0 ? call->ids.items[call->ids.count - 1] : JOB_ID_MAX;
    if (!id_is_fleets(MIN(last, listing.span.through)) || !json_is_null(json_object_get(page, "next")))
        return call_reply(call, json_incref(page));
    r = local_count < listing.limit ? fill_page(call, request, &listing, page, error) : -ENOSPC;
    if (r == 0 || (r < 0 && (local_count == 0 || r == -EBADMSG)))
        return leave_out_fleet(r, error);
    if (r < 0)
        put_id(page, "next", LAST_LOCAL_ID);
    return call_reply(call, json_incref(page));
}

static int narrow_to_array(Call *call, Selection *selection, Error *error) {
    json_t *body = NULL, *reply = NULL;
    int r = call_begin_question(call, selection->span.uid, &body, error);
    if (r <= 0)
        return r;
    put_id(body, "id", selection->array);
    if ((r = fleet_ask(call, "array", body, &reply, error)) <= 0)
        return r;
    const char *indices = json_string_value(json_object_get(reply, "indices"));
    if (!indices || index_set_parse(indices, &selection->indices, error) < 0)
        return call_lacks_array(call, selection->array, error);
    selection_narrow(selection, selection->array + selection->indices.count);
    return 1;
}

static int reply_with_selected(Call *call, Selection *selection, const json_t *reply) {
    const json_t *ids = json_object_get(reply, "ids");
    const JobQuery *span = &selection->span;
    for (size_t i = 0; i < json_array_size(ids); i++) {
        JobId id = (JobId)json_integer_value(json_array_get(ids, i));
        bool is_task = id > selection->array && id <= selection->array + selection->indices.count;
        if (id <= JOB_ID_MAX && (!is_task || selection_wants_index(selection, id)))
            job_ids_push(&selection->ids, id);
    }
    json_t *next = next_of(reply, span);
    JobId through = (JobId)fleet_row_number(reply, "through", JOB_ID_MAX);
    JobId reserved = (JobId)fleet_row_number(reply, "reserved", JOB_ID_MAX);
    /* A client that goes on from `through` must not pass over the jobs that are being accepted. */
    if (reserved > 0 && json_is_null(next))
        through = MIN(through, reserved - 1);
    return call_reply(call, json_pack("{s:o, s:o, s:I}", "ids", job_ids_to_json(&selection->ids), "next",
                                      next, "through", (json_int_t)through));
}

static int select_in_fleet(Call *call, const json_t *request, Selection *selection, Error *error) {
    json_t *body = NULL, *reply = NULL;
    int r;
    if ((selection->array > 0 && (r = narrow_to_array(call, selection, error)) <= 0) ||
        (r = call_begin_question(call, selection->span.uid, &body, error)) <= 0)
        return r;
    put_span(body, &selection->span, request);
    fleet_put_label(body, "for", selection->subject);
    fleet_put_label(body, "name", selection->name);
    fleet_put_label(body, "kind", selection->kind);
    fleet_put_label(body, "account", selection->account);
    question_put_states(body, selection->states);
    json_object_update_new(
        body, json_pack("{s:b, s:b}", "fold", selection->folds, "whole_arrays", selection->whole_arrays));
    r = fleet_ask(call, "select", body, &reply, error);
    return r <= 0 ? r : reply_with_selected(call, selection, reply);
}

/* The call's state is the "through" that was asked for. */
static void lead_on_to_fleet(Call *call, json_t *reply) {
    if (json_is_null(json_object_get(reply, "next")))
        put_id(reply, "next", LAST_LOCAL_ID);
    put_id(reply, "through", *(const JobId *)call->fleet.state);
}

static int route_select(Call *call, json_t *request, Error *error) {
    CLEANUP(selection_clear) Selection selection = {};
    int r = selection_read(&selection, call, request, error);
    JobQuery *span = &selection.span;
    if (r < 0 || !id_is_fleets(MIN(span->through, selection.array ?: JOB_ID_MAX)))
        return r < 0 ? r : ROUTE_ON;
    /* Root need not say whose it is. */
    if (selection.array > 0)
        span->uid = client_scope(call->client);
    const char *name;
    if (span->uid != EVERY_USER && (r = fleet_user_name(call->agent, span->uid, &name, error)) <= 0)
        return r == -ENOENT ? ROUTE_ON : r ?: fleet_users_await(call);
    if (span->after >= LAST_LOCAL_ID || selection.array > 0 || !selection.covers_this_host)
        return leave_out_fleet(select_in_fleet(call, request, &selection, error), error);
    if (!call->fleet.state) {
        call->fleet.state = NEW(JobId);
        call->fleet.free_state = free;
    }
    *(JobId *)call->fleet.state = span->through;
    call->fleet.amend = lead_on_to_fleet;
    return ROUTE_ON;
}

static int route_latest(Call *call, json_t *request, Error *error) {
    json_t *body = NULL, *reply = NULL;
    uid_t uid = call->client->identity.uid;
    int r = call_begin_question(call, uid, &body, error);
    if (r <= 0)
        return r == -ENOENT ? ROUTE_ON : r;
    if ((r = fleet_ask(call, "latest", body, &reply, error)) <= 0)
        return r < 0 ? error_prefix(error, r, "cannot tell which job is your latest, so give an id") : 0;
    Store *store = call->agent->store;
    CLEANUP(stored_job_clear) StoredJob local = {};
    store_get_job(store, store_latest_job(store, uid), &local);
    JobId id = request_fleet_id(reply);
    if (id == 0 || local.submitted_at > row_moment(reply, "submitted_at"))
        return ROUTE_ON;
    return call_reply(call, json_pack("{s:I}", "id", (json_int_t)id));
}

static const Route routes[] = {{"List", route_list}, {"Select", route_select}, {"Latest", route_latest}, {}};

const Module remote_lists_module = {.routes = routes};
