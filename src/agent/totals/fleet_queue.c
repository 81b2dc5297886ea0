/* Queue and ListResources on a host that is in a fleet. What is held on this host is in its own reply
 * already, so the database gives only what the other hosts have. The dispatcher says who is next. */
#include "agent/fleet/job.h"
#include "agent/fleet/relay.h"
#include "agent/state/module.h"
#include "agent/totals/question.h"
#include "agent/totals/row_index.h"
#include "agent/views/queue.h"

static const char *name_of(const json_t *row) {
    return json_string_value(json_object_get(row, "name")) ?: "";
}

/* The resource without a name is the slots. */
static void add_stock(json_t *resources, const json_t *stock, const json_t *blank) {
    CLEANUP(row_index_clear) RowIndex index = row_index_new(resources, "name");
    for (size_t i = 0; i < json_array_size(stock); i++) {
        const json_t *more = json_array_get(stock, i), *jobs = json_object_get(more, "jobs");
        if (!*name_of(more))
            continue;
        json_t *row = row_index_obtain(&index, NULL, name_of(more), blank);
        total_add(row, "count", total_of(more, "count"));
        total_add(row, "used", total_of(more, "used"));
        for (size_t j = 0; json_object_get(row, "jobs") && j < json_array_size(jobs); j++)
            json_array_append_new(json_object_get(row, "jobs"),
                                  json_integer(json_integer_value(json_array_get(jobs, j))));
    }
}

static void amend_resources(Call *call, json_t *reply, const json_t *answer) {
    json_t *resources = json_object_get(reply, "resources");
    json_auto_t *blank = must(json_pack("{s:n, s:[], s:n, s:o}", "variable", "jobs", "problem", "users",
                                        client_may_see_queue(call->client) ? json_array() : json_null()));
    add_stock(resources, json_object_get(answer, "stock"), blank);
    json_auto_t *nothing = must(json_object());
    const json_t *holders = json_object_get(answer, "holders");
    for (size_t i = 0; i < json_array_size(holders); i++) {
        const json_t *holder = json_array_get(holders, i);
        json_t *users = json_object_get(total_find_named(resources, name_of(holder)), "users");
        if (!json_is_array(users))
            continue;
        CLEANUP(row_index_clear) RowIndex index = row_index_new(users, NULL);
        total_add(row_index_obtain(&index, holder, NULL, nothing), "count", total_of(holder, "count"));
    }
}

static json_t *holders_wanted(const Call *call) {
    return must(json_pack("{s:b}", "everyone", client_may_see_queue(call->client)));
}

static int route_list_resources(Call *call, json_t *request, Error *error) {
    return totals_ask(call, (TotalsQuestion){"resources", client_scope(call->client), holders_wanted(call),
                                             amend_resources});
}

/* Returns how many unfinished jobs the fleet has of them. */
static int64_t add_users(json_t *users, const json_t *answer) {
    CLEANUP(row_index_clear) RowIndex index = row_index_new(users, NULL);
    json_auto_t *blank = must(json_pack("{s:i, s:i, s:i, s:i, s:{}}", "running", 0, "frozen", 0, "queued", 0,
                                        "slots", 0, "resources"));
    const json_t *counts = json_object_get(answer, "users"), *holders = json_object_get(answer, "holders");
    int64_t unfinished = 0;
    for (size_t i = 0; i < json_array_size(counts); i++) {
        const json_t *count = json_array_get(counts, i);
        for (JobState state = JOB_QUEUED; !state_is_ended(state); state++) {
            int64_t jobs = total_of(count, job_state_names[state]);
            total_add(row_index_obtain(&index, count, NULL, blank), job_state_names[state], jobs);
            unfinished = MIN(unfinished + jobs, TOTAL_MAX);
        }
    }
    for (size_t i = 0; i < json_array_size(holders); i++) {
        const json_t *holder = json_array_get(holders, i);
        json_t *row = row_index_obtain(&index, holder, NULL, blank);
        const char *name = name_of(holder);
        total_add(*name ? json_object_get(row, "resources") : row, *name ? name : "slots",
                  total_of(holder, "count"));
    }
    row_index_sort(&index);
    return unfinished;
}

static bool has_started(const json_t *row) {
    return !streq(json_string_value(json_object_get(row, "state")) ?: "", job_state_names[JOB_QUEUED]);
}

/* The started ones come first. The two queues have no common order, so this host's own go before the fleet's.
 */
static json_t *merge_jobs(const json_t *own, const json_t *fleets, size_t limit) {
    json_t *merged = must(json_array());
    const json_t *const lists[] = {own, fleets};
    for (int started = 1; started >= 0; started--)
        for (size_t list = 0; list < COUNT_OF(lists); list++)
            for (size_t i = 0; i < json_array_size(lists[list]) && json_array_size(merged) < limit; i++) {
                json_t *row = json_array_get(lists[list], i);
                if (json_is_object(row) && has_started(row) == started)
                    json_array_append(merged, row);
            }
    return merged;
}

static void amend_queue(Call *call, json_t *queue, const json_t *answer) {
    const json_t *stock = json_object_get(answer, "stock"), *slots = total_find_named(stock, "");
    total_add(queue, "slots", total_of(slots, "count"));
    total_add(queue, "slots_used", total_of(slots, "used"));
    json_auto_t *blank = must(json_object());
    add_stock(json_object_get(queue, "resources"), stock, blank);
    const json_t *own = json_object_get(queue, "jobs"), *fleets = json_object_get(answer, "jobs");
    const Membership *membership = fleet_membership(call->agent);
    for (size_t i = 0; membership && i < json_array_size(own); i++)
        json_put_bytes(json_array_get(own, i), "host", membership->host);
    for (size_t i = 0; i < json_array_size(fleets); i++)
        json_object_del(json_array_get(fleets, i), "is_found");
    int64_t unlisted = (int64_t)json_array_size(own) + add_users(json_object_get(queue, "users"), answer);
    json_t *jobs = merge_jobs(own, fleets, (size_t)total_of(answer, "limit"));
    total_add(queue, "more", unlisted - (int64_t)json_array_size(jobs));
    json_object_set_new(queue, "jobs", jobs);
}

/* Returns 0 if it has put the call off. */
static int ask_who_is_next(Call *call, uid_t scope, json_t *answer, Error *error) {
    json_t *body = NULL, *reply = NULL;
    int r = call_begin_question(call, scope, &body, error);
    if (r <= 0)
        return r;
    json_object_set(body, "limit", json_object_get(answer, "limit"));
    if ((r = relay_ask_dispatcher(call, DISPATCHER_PREFIX "queue", body, &reply, error)) <= 0 ||
        (r = totals_find_users(call, json_object_get(reply, "jobs"))) <= 0)
        return r;
    json_object_set(answer, "jobs", json_object_get(reply, "jobs"));
    return 1;
}

static int route_queue(Call *call, json_t *request, Error *error) {
    int64_t limit;
    if (queue_read_limit(request, &limit, error) < 0)
        return -EINVAL;
    uid_t scope = client_may_see_queue(call->client) ? EVERY_USER : call->client->identity.uid;
    if (totals_ask(call, (TotalsQuestion){"queue", scope, holders_wanted(call), amend_queue}) == 0)
        return 0;
    json_t *answer = totals_answer(call);
    if (!answer)
        return ROUTE_ON;
    json_object_set_new(answer, "limit", json_integer(limit));
    if (limit == 0 || json_array_size(json_object_get(answer, "users")) == 0)
        return ROUTE_ON;
    int r = ask_who_is_next(call, scope, answer, error);
    if (r < 0)
        totals_note_failure(call, error->message);
    return r == 0 ? 0 : ROUTE_ON;
}

static const Route routes[] = {
    {"Queue", route_queue},
    {"ListResources", route_list_resources},
    {},
};

const Module fleet_queue_module = {.routes = routes};
