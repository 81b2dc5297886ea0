#include "agent/fleet/stamps.h"

#include "agent/fleet/link.h"
#include "agent/fleet/users.h"
#include "agent/state/module.h"
#include "format/condition.h"
#include "store/stamps.h"

#define SENT_KEY "stamps_sent"
#define COMPLETE_KEY "stamps_complete"

typedef struct Stamps {
    int64_t highest;
    Serials serials;
    int64_t stored_sent_through;
    bool is_complete;
} Stamps;

/* A subject's traffic is that of one host's services. */
bool stamps_cover(const Agent *agent, uid_t uid, const char *key) {
    return agent->is_in_fleet && !streq(key, TRAFFIC_KEY) && fleet_check_uid(agent, uid, &(Error){}) >= 0;
}

static void put(Agent *agent, const Stamp *stamp) {
    agent->stamps->highest = MAX(agent->stamps->highest, stamp->stamp);
    store_redo_begin(agent->store);
    store_put_stamp(agent->store, stamp);
    store_redo_end(agent->store);
}

/* An observation counts from when it was made, so that it does not replace a later one that is on its way. It
 * stays clear of the stamps that other hosts may have forgotten. */
static int64_t next_stamp(Agent *agent, const Stamp *change, int64_t present, usec_t now) {
    CLEANUP(freep) char *author = NULL;
    int64_t known = store_get_stamp(agent->store, change->uid, change->subject, change->key, &author);
    return MAX(present - CLAMP(now - change->at, 0, STAMP_KEPT_USEC / 2), known + 1);
}

static bool is_proximity(const Fact *fact, Proximity proximity) {
    return streq(fact->key, "proximity") && strcasecmp(fact->value, proximity_names[proximity]) == 0;
}

static usec_t over_at(const Agent *agent, const Fact *fact, usec_t now) {
    if (!*fact->value || is_proximity(fact, PROXIMITY_DISTANT) || is_proximity(fact, PROXIMITY_CLOSED))
        return now;
    return is_proximity(fact, PROXIMITY_OUT) ? MIN(fact->expires_at, now + agent->core->policy.grace_usec)
                                             : fact->expires_at;
}

void stamps_note(Agent *agent, uid_t uid, const char *subject, const Facts *facts) {
    if (!agent->is_in_fleet)
        return;
    Stamps *self = agent->stamps;
    usec_t now = clock_usec(CLOCK_REALTIME);
    int64_t present = MAX(now, self->highest + 1), serial = self->serials.last + 1;
    for (const Fact *fact = facts->items; fact < facts->items + facts->count; fact++) {
        if (!stamps_cover(agent, uid, fact->key))
            continue;
        Stamp change = {
            uid,   subject, fact->key, 0, fleet_membership(agent)->host, fact->at, over_at(agent, fact, now),
            serial};
        change.stamp = next_stamp(agent, &change, present, now);
        put(agent, &change);
        self->serials.last = serial;
        if (!is_proximity(fact, PROXIMITY_CLOSED))
            continue;
        /* Under a key of its own, so that a subject that reopens at once is still seen to have closed. */
        change.key = SHARED_CLOSED;
        change.stamp = MAX(change.stamp, next_stamp(agent, &change, present, now));
        change.at = now;
        put(agent, &change);
    }
}

void stamps_note_key(Agent *agent, uid_t uid, const char *subject, const char *key, bool has_value) {
    Fact fact = {(char *)key, has_value ? "yes" : "", clock_usec(CLOCK_REALTIME), USEC_NEVER};
    stamps_note(agent, uid, subject, &(Facts){&fact, 1});
}

bool stamp_is_foreign(Agent *agent, uid_t uid, const char *subject, const char *key) {
    if (!agent->is_in_fleet)
        return false;
    CLEANUP(freep) char *author = NULL;
    store_get_stamp(agent->store, uid, subject, key, &author);
    return author && !streq(author, fleet_membership(agent)->host);
}

int stamps_compare(Agent *agent, uid_t uid, const SharedFact *fact) {
    CLEANUP(freep) char *author = NULL;
    int64_t known = store_get_stamp(agent->store, uid, fact->subject, fact->key, &author);
    return author ? shared_fact_compare(fact, known, author) : fact->stamp > known;
}

void stamps_take(Agent *agent, uid_t uid, const SharedFact *fact) {
    put(agent, &(Stamp){uid, fact->subject, fact->key, fact->stamp, fact->author, fact->at,
                        MAX(shared_fact_over_at(fact), clock_usec(CLOCK_REALTIME))});
}

void stamps_send_again(Agent *agent, uid_t uid, const SharedFact *fact) {
    store_renumber_stamp(agent->store, uid, fact->subject, fact->key, ++agent->stamps->serials.last);
}

Serials stamps_serials(const Agent *agent) {
    return agent->stamps->serials;
}

void stamps_set_sent(Agent *agent, int64_t through) {
    agent->stamps->serials.sent_through = through;
}

bool stamps_are_complete(const Agent *agent) {
    return agent->stamps->is_complete;
}

void stamps_set_complete(Agent *agent) {
    agent->stamps->is_complete = true;
    store_set_number(agent->store, COMPLETE_KEY, 1);
}

static int stamps_restore(Agent *agent, Error *error) {
    int64_t sent_through = store_get_number(agent->store, SENT_KEY);
    *agent->stamps = (Stamps){store_highest_stamp(agent->store),
                              {MAX(store_highest_serial(agent->store), sent_through), sent_through},
                              sent_through,
                              store_get_number(agent->store, COMPLETE_KEY)};
    return 0;
}

static void stamps_write(Agent *agent, usec_t now) {
    Stamps *self = agent->stamps;
    if (!agent->is_in_fleet && (self->highest > 0 || self->is_complete)) {
        store_redo_begin(agent->store);
        store_clear_stamps(agent->store);
        store_set_number(agent->store, COMPLETE_KEY, 0);
        store_redo_end(agent->store);
        self->highest = 0;
        self->is_complete = false;
    }
    /* Sending a change twice does no harm, so this is not worth a commit of its own. */
    if (self->stored_sent_through != self->serials.sent_through && store_is_writing(agent->store)) {
        self->stored_sent_through = self->serials.sent_through;
        store_set_number(agent->store, SENT_KEY, self->stored_sent_through);
    }
}

const Module stamps_module = {
    .state = {offsetof(Agent, stamps), sizeof(Stamps)},
    .restore = stamps_restore,
    .write = stamps_write,
};
