/* The dispatcher's directives, as sealed orders: one for each host and round, unless its jobs are large. */
#include <inttypes.h>

#include "core/need.h"
#include "fleet/leader/internal.h"
#include "format/why.h"

/* A host fetches an order with its jobs and their origins, and all that has to fit in one message. */
#define ORDER_BYTES (INT64_C(4) << 20)

static void member_order(Leader *leader, Member *member, json_t *item) {
    member->items = member->items ?: must(json_array());
    json_array_append_new(member->items, must(item));
    list_append(&leader->ordered, &member->ordered);
}

void leader_order(Leader *leader, const char *host, json_t *item) {
    member_order(leader, member_obtain(leader, host), item);
}

static json_t *new_item(const char *verb, const Directive *directive) {
    return must(json_pack("{s:s, s:I, s:I}", "do", verb, "job", (json_int_t)directive->binding.job, "n",
                          (json_int_t)directive->binding.number));
}

static json_t *with(json_t *item, const char *key, json_t *value) {
    json_object_set_new(item, key, value);
    return item;
}

static json_t *with_seal(json_t *item, const Entry *entry) {
    with(item, "bytes", json_integer(entry->bytes));
    return with(item, "seal", json_string(entry->seal.text));
}

static json_t *with_need(json_t *item, const Directive *directive, usec_t now) {
    const FleetNeed *need = &directive->need;
    const Window *window = job_need_window(directive->job);
    json_put_bytes(item, "subject", need->subject);
    with(item, "need", need->subject ? json_string(proximity_names[need->proximity]) : json_null());
    with(item, "for_usec", json_integer(need->subject ? MAX(now - need->since, 0) : 0));
    if (need->is_ahead)
        with(item, "ahead", json_true());
    if (window && window->own)
        with(item, "by_conditions", json_true());
    return with(item, "awaited", json_boolean(need->awaited));
}

static json_t *assign(Leader *leader, const Directive *directive, json_t *round, usec_t now) {
    Entry *entry = job_entry(directive->job);
    if (entry->member)
        list_remove(&entry->member->jobs, &entry->of_member);
    entry->member = host_userdata(directive->host);
    list_append(&entry->member->jobs, &entry->of_member);
    entry->order_number = leader->election.order_number + 1;
    json_add_to(round, "bound",
                json_pack("{s:I, s:I, s:s, s:b}", "job", (json_int_t)directive->binding.job, "n",
                          (json_int_t)directive->binding.number, "host", entry->member->name, "may_retry",
                          directive->may_retry));
    json_t *item = new_item("start", directive);
    with(item, "attempt", json_integer(directive->attempt));
    with_seal(item, entry);
    with(item, "may_retry", json_boolean(directive->may_retry));
    with(item, "estimate_usec", json_integer(directive->estimate_usec));
    return with_need(item, directive, now);
}

/* NULL if the host need not be told. */
static json_t *item_of(Leader *leader, const Directive *directive, json_t *round, usec_t now) {
    const Job *job = directive->job;
    switch (directive->kind) {
    case DIRECT_ASSIGN:
        return assign(leader, directive, round, now);
    case DIRECT_NEED:
        return with_need(new_item("need", directive), directive, now);
    case DIRECT_PAUSE:
        return with(new_item("pause", directive), "paused", json_boolean(directive->paused));
    case DIRECT_REVISE:
        return with_seal(new_item("revise", directive), job_entry(job));
    case DIRECT_STOP:
        return with(new_item("stop", directive), "why", json_string(why_names[job->progress.why]));
    case DIRECT_RECORD:
    case DIRECT_RETIRE:
        break;
    }
    return NULL;
}

void orders_collect(Leader *leader, json_t *round, usec_t now) {
    for (Directive directive; dispatcher_take_directive(leader->dispatcher, &directive);) {
        json_t *item = item_of(leader, &directive, round, now);
        if (item)
            member_order(leader, host_userdata(directive.host), item);
        else
            entry_touch(leader, job_entry(directive.job));
    }
}

static int64_t bytes_of(const json_t *item) {
    return json_integer_value(json_object_get(item, "bytes"));
}

/* Each piece is [items, bytes]. Only one with a single item is larger than ORDER_BYTES. */
static json_t *split_items(const json_t *items) {
    json_t *pieces = must(json_array()), *piece = NULL, *item;
    size_t i;
    json_array_foreach (items, i, item) {
        if (!piece || json_integer_value(json_array_get(piece, 1)) + bytes_of(item) > ORDER_BYTES)
            json_array_append_new(pieces, piece = must(json_pack("[[]i]", 0)));
        json_t *bytes = json_array_get(piece, 1);
        json_array_append(json_array_get(piece, 0), item);
        json_integer_set(bytes, json_integer_value(bytes) + bytes_of(item));
    }
    return pieces;
}

static json_t *seal_order(const Leader *leader, const Member *member, int64_t number, const json_t *piece) {
    char digits[24];
    snprintf(digits, sizeof(digits), "%" PRId64, number);
    json_auto_t *order = must(json_pack("{s:O}", "items", json_array_get(piece, 0)));
    CLEANUP(freep) char *body = json_print(order);
    Seal seal = seal_make(&leader->session->membership.key, SEAL_PARTS("order", member->name, digits, body));
    return json_pack("[s,I,s,s,O]", member->name, (json_int_t)number, body, seal.text,
                     json_array_get(piece, 1));
}

/* A host that has not fetched the round's first number has none of its orders. One that has taken the last
 * has them all. */
void orders_write(Leader *leader, json_t *round) {
    if (leader->ordered.count == 0)
        return;
    json_auto_t *by_host = must(json_object());
    int64_t first = leader->election.order_number + 1, last = first;
    list_foreach (Member, member, &leader->ordered, ordered) {
        json_auto_t *items = TAKE(member->items);
        json_t *pieces = split_items(items);
        last = MAX(last, first + (int64_t)json_array_size(pieces) - 1);
        json_object_set_new(by_host, member->name, pieces);
    }
    leader->election.order_number = last;
    json_object_set_new(round, "first_order", json_integer(first));
    json_object_set_new(round, "order_number", json_integer(last));
    list_foreach (Member, member, &leader->ordered, ordered) {
        list_remove(&leader->ordered, &member->ordered);
        const json_t *pieces = json_object_get(by_host, member->name);
        int64_t number = last - (int64_t)json_array_size(pieces);
        for (size_t i = 0; i < json_array_size(pieces); i++)
            json_add_to(round, "orders", seal_order(leader, member, ++number, json_array_get(pieces, i)));
    }
}
