/* Runs what other hosts ask through the relay. A request's client stands in for the user of that name here.
 * The root of another host stands in as root, since all that can be asked is to see, signal and clean the
 * fleet's jobs. */
#include "agent/fleet/letters.h"
#include "agent/fleet/relay.h"
#include "agent/fleet/users.h"
#include "agent/state/module.h"
#include "base/index.h"
#include "base/text.h"

/* A request is remembered for as long as its pass may be good. */
#define PASS_USEC (30 * USEC_PER_SEC)

static const char *const relayed_methods[] = {"Show",       "Why",   "ReadLog", "ReadResult",
                                              "SignalJobs", "Clean", NULL};

typedef struct RelayServer {
    Nonce run; /* makes the passes of an earlier agent void, whose memory is gone */
    Index seen;
    List seen_by_age;
    List visits;
    List starting;
} RelayServer;

typedef struct Seen {
    Nonce nonce;
    usec_t until;
    Link link;
} Seen;

typedef struct Visit {
    Agent *agent;
    char *host, *subject;
    Nonce nonce;
    json_t *body;
    Client *client; /* NULL until the user is known, and for a question to the dispatcher */
    bool awaits_user, is_answered;
    sd_event_source *timer;
    Link link;
} Visit;

static const char *visit_text(const Visit *visit, const char *key) {
    return json_string_value(json_object_get(visit->body, key)) ?: "";
}

static json_t *visit_request(const Visit *visit) {
    return json_object_get(visit->body, "request");
}

static void visit_free(Visit *visit) {
    list_remove(&visit->agent->relay_server->visits, &visit->link);
    client_free(visit->client);
    sd_event_source_disable_unref(visit->timer);
    json_decref(visit->body);
    free(visit->host);
    free(visit->subject);
    free(visit);
}

/* Takes the answer. Without one, it says that the pass was no good. */
static void send_answer(Agent *agent, const char *host, const char *nonce, json_t *answer) {
    json_t *body = must(json_pack("{s:{s:s, s:I}, s:o*}", "pass", "run", agent->relay_server->run.text, "at",
                                  (json_int_t)clock_usec(CLOCK_BOOTTIME), "answer", answer));
    letter_send(agent, (Letter){host, nonce, true, body});
}

/* A path in the message need not be UTF-8. */
static json_t *failure_to_json(int r, const Error *error) {
    CLEANUP(freep) char *message = text_printable(error->message);
    return must(json_pack("[is]", r, message));
}

static void set_timer(Visit *visit, usec_t delay_usec) {
    sd_event_source_set_time(visit->timer, (uint64_t)(agent_now() + delay_usec));
    sd_event_source_set_enabled(visit->timer, SD_EVENT_ONESHOT);
}

/* Takes the reply. The call may still be in use, so the timer frees the visit. */
static void visit_answer(Visit *visit, json_t *reply, int r, const Error *error) {
    send_answer(visit->agent, visit->host, visit->nonce.text, reply ?: failure_to_json(r, error));
    visit->is_answered = true;
    set_timer(visit, 0);
}

static void on_delivered(Call *call, json_t *reply, int r, const Error *error) {
    list_foreach (Visit, visit, &call->agent->relay_server->visits, link) {
        if (visit->client == call->connection)
            visit_answer(visit, reply, r, error);
    }
}

static void run_method(Visit *visit) {
    Call *call = call_new(visit->client, (Request){});
    call->method = method_find(visit->agent, visit_text(visit, "method"));
    call->fleet.stays_here = true;
    call->fleet.deliver = on_delivered;
    call->fleet.reader = (uint64_t)json_integer_value(json_object_get(visit->body, "reader"));
    call->kept.request = json_incref(visit_request(visit));
    call_defer(call, &visit->agent->relay_server->starting);
    call_resume(call);
}

static Client *stand_in(Visit *visit, const Identity *identity) {
    Client *client = client_new(visit->agent);
    client->identity = *identity;
    client->identity.groups = NEW_ARRAY(gid_t, identity->group_count);
    for (size_t i = 0; i < identity->group_count; i++)
        client->identity.groups[i] = identity->groups[i];
    client->has_token = json_is_true(json_object_get(visit->body, "has_token"));
    json_get_bytes(visit->body, "subject", &visit->subject, &(Error){});
    client->subject = visit->subject;
    return client;
}

static void admit(Visit *visit) {
    const Identity *identity = &(Identity){};
    Error error;
    int r = json_is_true(json_object_get(visit->body, "is_root"))
                ? 1
                : fleet_user_admit(visit->agent, visit_text(visit, "user"), &identity, &error);
    visit->awaits_user = r == 0;
    if (r < 0)
        visit_answer(visit, NULL, r, &error);
    if (r <= 0)
        return;
    visit->client = stand_in(visit, identity);
    /* One who is uid 0 only here is not the root of the host that asks. */
    visit->client->has_token |= identity->uid == 0 && !json_is_true(json_object_get(visit->body, "is_root"));
    run_method(visit);
}

static bool is_poll(const Visit *visit) {
    return json_is_true(json_object_get(visit_request(visit), "wait"));
}

static int on_timer(sd_event_source *source, uint64_t now, void *userdata) {
    Visit *visit = userdata;
    Call *call = visit->client ? list_first(&visit->client->calls, Call, of_client) : NULL;
    Error error;
    if (visit->is_answered) {
        visit_free(visit);
    } else if (call && call->is_polling && is_poll(visit)) {
        call_free(call);
        json_object_del(visit_request(visit), "wait");
        set_timer(visit, LETTER_PATIENCE_USEC);
        run_method(visit);
    } else {
        if (call)
            call_free(call);
        visit->awaits_user = false;
        const Membership *membership = fleet_membership(visit->agent);
        int r = error_set(&error, EHOSTUNREACH, "the host %s took too long to answer; try again",
                          membership ? membership->host : "that was asked");
        visit_answer(visit, NULL, r, &error);
    }
    return 0;
}

/* nigh-fleet answers every question, if only by going away, so this visit's timer is off until then. */
static void on_dispatcher_answer(void *visit, int r, json_t *reply, const Error *error) {
    visit_answer(visit, json_incref(reply), r, error);
}

static bool is_fleet_id(const json_t *id) {
    return json_integer_value(id) > 0 && id_is_fleets((uint64_t)json_integer_value(id));
}

static int check_request(const Visit *visit, Error *error) {
    const char *name = visit_text(visit, "method");
    const json_t *request = visit_request(visit);
    const json_t *id = json_object_get(request, "id"), *ids = json_object_get(request, "ids");
    bool has_only_fleets = id ? is_fleet_id(id) : json_array_size(ids) > 0;
    for (size_t i = 0; i < json_array_size(ids); i++)
        has_only_fleets &= is_fleet_id(json_array_get(ids, i));
    const Method *method = name_index(relayed_methods, name) >= 0 ? method_find(visit->agent, name) : NULL;
    if (!method || !has_only_fleets)
        return error_set(error, EPERM, "another host can only read, signal and clean the fleet's jobs");
    return json_check_keys(request, method->keys, error);
}

static int check_room(const Visit *visit, Error *error) {
    size_t count = 0;
    list_foreach (Visit, other, &visit->agent->relay_server->visits, link) {
        count += !other->is_answered && streq(visit_text(other, "user"), visit_text(visit, "user"));
    }
    return count <= RELAY_OPEN_MAX
               ? 0
               : error_set(error, EDQUOT, "a host serves %d of your requests from the fleet at once",
                           RELAY_OPEN_MAX);
}

static int begin(Visit *visit, Error *error) {
    const char *method = visit_text(visit, "method");
    int r = check_room(visit, error);
    if (r >= 0 && strncmp(method, DISPATCHER_PREFIX, strlen(DISPATCHER_PREFIX)) == 0)
        return fleet_request(visit->agent, method, json_incref(visit_request(visit)), on_dispatcher_answer,
                             visit, error);
    if (r < 0 || (r = check_request(visit, error)) < 0)
        return r;
    set_timer(visit, is_poll(visit) ? RELAY_POLL_USEC : RELAY_SERVE_USEC);
    admit(visit);
    return 0;
}

static void forget_until(RelayServer *self, usec_t now) {
    list_foreach (Seen, seen, &self->seen_by_age, link) {
        if (seen->until > now)
            break;
        index_remove(&self->seen, seen);
        list_remove(&self->seen_by_age, &seen->link);
        free(seen);
    }
}

static bool is_good(const RelayServer *self, const json_t *pass, usec_t now) {
    return streq(json_string_value(json_object_get(pass, "run")) ?: "", self->run.text) &&
           json_integer_value(json_object_get(pass, "at")) > now - PASS_USEC;
}

static void on_request(Agent *agent, const Letter *letter) {
    RelayServer *self = agent->relay_server;
    usec_t now = clock_usec(CLOCK_BOOTTIME);
    Nonce nonce = {};
    snprintf(nonce.text, sizeof(nonce.text), "%s", letter->nonce);
    forget_until(self, now);
    if (index_find(&self->seen, &nonce) || !json_is_object(json_object_get(letter->body, "request")))
        return;
    if (!is_good(self, json_object_get(letter->body, "pass"), now)) {
        send_answer(agent, letter->host, letter->nonce, NULL);
        return;
    }
    Seen *seen = NEW(Seen);
    *seen = (Seen){nonce, now + PASS_USEC};
    index_add(&self->seen, seen);
    list_append(&self->seen_by_age, &seen->link);

    Visit *visit = NEW(Visit);
    *visit = (Visit){agent, string_copy(letter->host), .nonce = nonce, .body = json_incref(letter->body)};
    list_append(&self->visits, &visit->link);
    if (sd_event_add_time(agent->event, &visit->timer, CLOCK_MONOTONIC, UINT64_MAX, 1, on_timer, visit) < 0) {
        visit_free(visit);
        return;
    }
    Error error;
    int r = begin(visit, &error);
    if (r < 0)
        visit_answer(visit, NULL, r, &error);
}

static void server_users_known(Agent *agent, usec_t now) {
    list_foreach (Visit, visit, &agent->relay_server->visits, link) {
        if (visit->awaits_user)
            admit(visit);
    }
}

static int server_restore(Agent *agent, Error *error) {
    agent->relay_server->run = nonce_new();
    agent->relay_server->seen.compare = index_compare_text;
    letter_hooks(agent)->request = on_request;
    return 0;
}

static void server_free(Agent *agent) {
    list_foreach (Visit, visit, &agent->relay_server->visits, link) {
        visit_free(visit);
    }
    forget_until(agent->relay_server, USEC_NEVER);
}

const Module relay_server_module = {
    .state = {offsetof(Agent, relay_server), sizeof(RelayServer)},
    .restore = server_restore,
    .fleet_users_known = server_users_known,
    .free = server_free,
};
