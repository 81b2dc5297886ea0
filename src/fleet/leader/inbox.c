/* The rows of the inbox, from when they are read until a round deletes them. */
#include "base/log.h"
#include "fleet/leader/internal.h"
#include "format/units.h"

static bool take_submitted(Leader *leader, Message *message, usec_t now) {
    JobId first = (JobId)json_clamped(message->body, "first", JOB_ID_MAX);
    JobId last = (JobId)json_clamped(message->body, "last", JOB_ID_MAX);
    if (first > 0 && first <= last)
        arrivals_add(leader, first, last, message);
    return true;
}

/* The hosts come with the read that has such a message. */
static bool take_nothing(Leader *leader, Message *message, usec_t now) {
    return true;
}

static const MessageKind own_kinds[] = {
    {"submitted", take_submitted},
    {"reports", reports_take},
    {"host", take_nothing},
    {},
};

static const MessageKind *kind_among(const MessageKind *kinds, const char *name) {
    for (; kinds->name; kinds++)
        if (streq(kinds->name, name))
            return kinds;
    return NULL;
}

static const MessageKind *find_kind(const char *name) {
    static const MessageKind unknown = {"", take_nothing};
    const MessageKind *kind = kind_among(own_kinds, name) ?: kind_among(steering_kinds, name);
    extensions_foreach (extension, kinds)
        kind = kind ?: kind_among(extension->kinds, name);
    if (!kind)
        log_warning("the fleet's inbox has a row of the unknown kind \"%s\"", format_excerpt(name).text);
    return kind ?: &unknown;
}

void inbox_add(Leader *leader, int64_t id, const char *host, const char *kind, const char *body) {
    Message *message = NEW(Message);
    *message = (Message){id, string_copy(host), json_loads(body, 0, NULL), find_kind(kind)};
    list_append(&leader->messages, &message->link);
}

json_t *inbox_known(const Leader *leader) {
    json_t *ids = must(json_array());
    list_foreach (Message, message, &leader->messages, link) {
        json_array_append_new(ids, json_integer(message->id));
    }
    return ids;
}

void inbox_take(Leader *leader, usec_t now) {
    bool is_blocked[LANE_COUNT] = {};
    list_foreach (Message, message, &leader->messages, link) {
        Lane lane = message->kind->lane;
        if (!message->is_taken && !is_blocked[lane])
            message->is_taken = message->kind->take(leader, message, now);
        is_blocked[lane] |= lane != LANE_NONE && (!message->is_taken || message->holds > 0);
    }
}

static void message_free(Leader *leader, Message *message) {
    list_remove(&leader->messages, &message->link);
    json_decref(message->body);
    free(message->host);
    free(message);
}

void inbox_write(Leader *leader, json_t *round, bool is_recorded) {
    const Entry *unwritten = list_first(&leader->backlog, Entry, backlog);
    bool is_blocked[LANE_COUNT] = {};
    list_foreach (Message, message, &leader->messages, link) {
        const MessageKind *kind = message->kind;
        bool is_done = message->is_taken && message->holds == 0;
        if (is_done && !message->is_placed && !is_recorded)
            message->ticket = leader->ticket;
        message->is_placed = is_done;
        is_blocked[kind->lane] |= !is_done || (unwritten && unwritten->ticket <= message->ticket);
        if (!is_done || (kind->lane != LANE_NONE && !kind->is_once && is_blocked[kind->lane]))
            continue;
        if (kind->lane == LANE_STEERING)
            json_object_set_new(round, "steered", json_true());
        json_add_to(round, "taken", json_integer(message->id));
        message_free(leader, message);
    }
}

void inbox_clear(Leader *leader) {
    list_foreach (Message, message, &leader->messages, link) {
        message_free(leader, message);
    }
}
