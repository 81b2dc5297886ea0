/* Sends this host's changes of context and accounts to the fleet, in order and one call at a time. A change
 * is in force here whether or not it can be sent. It leaves before this host's own commit, since a job on
 * another host may be waiting for it. */
#include "agent/context/subject_facts.h"
#include "agent/fleet/link.h"
#include "agent/fleet/stamps.h"
#include "agent/fleet/users.h"
#include "agent/state/module.h"
#include "base/log.h"
#include "store/stamps.h"

#define CALL_KEYS 500
#define RETRY_USEC USEC_PER_SEC

typedef struct Sender {
    bool is_connected;
    int64_t sending_after, sending_through; /* the serials of the open call; the last is 0 for none */
    int64_t late_through;                   /* these could not be sent when they were made */
    usec_t retry_at;
    /* The first flush with a change that is not in a call yet, and that of the open call; 0 for none. */
    uint64_t waiting_since, sending_since;
    int64_t seen_through;
} Sender;

typedef struct Load {
    Agent *agent;
    json_t *rows;
    int64_t through;
    int r; /* 1 while every user's name was at hand */
} Load;

static char *read_proximity(const Agent *agent, const Stamp *stamp, SharedFact *fact) {
    const Subject *subject = core_find_subject(agent->core, stamp->uid, stamp->subject);
    if (!subject || subject->proximity == PROXIMITY_DISTANT)
        return string_copy("");
    if (subject->proximity == PROXIMITY_OUT)
        fact->lapses_at = subject->since + wall_offset() + agent->core->policy.grace_usec;
    return string_copy(proximity_names[subject->proximity]);
}

/* As it is now: one that has expired meanwhile is sent as removed. */
static char *read_value(const Agent *agent, const Stamp *stamp, SharedFact *fact) {
    if (streq(stamp->key, SHARED_ACCOUNT)) {
        const Account *account = core_find_account(agent->core, stamp->uid, stamp->subject);
        return shared_account_print(account ? account_terms(account) : ACCOUNT_TERMS_USUAL);
    }
    const Fact *held = facts_find(facts_of_subject(agent, stamp->uid, stamp->subject), stamp->key);
    if (held)
        fact->expires_at = held->expires_at;
    return streq(stamp->key, "proximity") ? read_proximity(agent, stamp, fact)
                                          : string_copy(held ? held->value : "");
}

static void load_change(const Stamp *stamp, void *userdata) {
    Load *load = userdata;
    Agent *agent = load->agent;
    const char *user = NULL;
    if (load->r <= 0)
        return;
    int r = fleet_user_name(agent, stamp->uid, &user, &(Error){});
    load->through = stamp->serial;
    if (r == -ENOENT)
        return;
    if ((load->r = r) <= 0)
        return;
    SharedFact fact = {(char *)user,
                       (char *)stamp->subject,
                       (char *)stamp->key,
                       NULL,
                       (char *)stamp->author,
                       stamp->stamp,
                       stamp->at,
                       USEC_NEVER,
                       USEC_NEVER};
    CLEANUP(freep) char *value = fact.value = read_value(agent, stamp, &fact);
    json_t *row = shared_fact_seal(fleet_membership(agent), &fact);
    bool is_late =
        stamp->serial <= agent->sender->late_through || stamp->at + RETRY_USEC < clock_usec(CLOCK_REALTIME);
    json_object_set_new(row, "late", json_boolean(is_late));
    json_array_append_new(load->rows, row);
}

static void pause_sending(Agent *agent) {
    agent->sender->retry_at = agent_now() + RETRY_USEC;
}

static void on_sent(void *userdata, int r, json_t *reply, const Error *error) {
    Agent *agent = userdata;
    Sender *self = agent->sender;
    /* Unless it has been told meanwhile to begin again. */
    if (r >= 0 && stamps_serials(agent).sent_through == self->sending_after)
        stamps_set_sent(agent, self->sending_through);
    if (r < 0)
        pause_sending(agent);
    if (r < 0 && r != -ENOTCONN && r != -ECONNRESET)
        log_warning("cannot send context to the fleet: %s", error->message);
    self->sending_through = 0;
    self->sending_since = 0;
}

static void send_next(Agent *agent) {
    Sender *self = agent->sender;
    Serials serials = stamps_serials(agent);
    json_auto_t *rows = must(json_array());
    Load load = {agent, rows, serials.last, 1};
    if (store_visit_stamps(agent->store, serials.sent_through, CALL_KEYS, load_change, &load) < 0 ||
        load.r < 0 || (json_array_size(rows) == 0 && transaction_failure(agent))) {
        pause_sending(agent);
        return;
    }
    if (load.r == 0)
        return;
    uint64_t since = self->waiting_since;
    self->waiting_since = load.through < serials.last ? since : 0;
    if (json_array_size(rows) == 0) {
        stamps_set_sent(agent, load.through);
        self->retry_at = agent_now();
    } else if (fleet_request(agent, "context-send", json_pack("{s:O}", "rows", rows), on_sent, agent,
                             &(Error){}) >= 0) {
        self->sending_after = serials.sent_through;
        self->sending_through = load.through;
        self->sending_since = since;
    }
}

static void sender_advance(Agent *agent, usec_t now) {
    Sender *self = agent->sender;
    Serials serials = stamps_serials(agent);
    if (serials.last > self->seen_through)
        self->waiting_since = self->waiting_since ?: agent->flush_count;
    self->seen_through = serials.last;
    if (!self->is_connected || self->retry_at > now) {
        self->late_through = serials.last;
        return;
    }
    self->retry_at = 0;
    if (serials.last > serials.sent_through && self->sending_through == 0)
        send_next(agent);
}

static usec_t sender_next(Agent *agent, usec_t now) {
    const Sender *self = agent->sender;
    return self->is_connected && self->retry_at > 0 ? self->retry_at : USEC_NEVER;
}

/* So a job that is submitted after the reply, on any host, reaches the dispatcher after the change. */
static bool sender_is_applying(const Call *call) {
    const Sender *self = call->agent->sender;
    uint64_t since = self->sending_since ?: self->waiting_since;
    return self->is_connected && self->retry_at == 0 && since > 0 && since <= call->flush &&
           (call->subject || streq(call->method->name, "SetAccount"));
}

static void sender_linked(Agent *agent, bool is_linked) {
    agent->sender->is_connected = false;
}

static void sender_heard(Agent *agent, const char *name, json_t *body) {
    if (!streq(name, "context-connection"))
        return;
    agent->sender->is_connected = json_is_true(json_object_get(body, "connected"));
    agent->sender->retry_at = 0;
}

const Module sender_module = {
    .state = {offsetof(Agent, sender), sizeof(Sender)},
    .advance = sender_advance,
    .settle = sender_next,
    .fleet_linked = sender_linked,
    .fleet_heard = sender_heard,
    .is_applying = sender_is_applying,
};
