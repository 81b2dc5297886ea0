/* Fetches the fleet's changes of context and accounts when its doorbell rings, and all of them after each
 * connection. Only a sealed change that is later than what this host knows has any effect. */
#include "agent/access/owners.h"
#include "agent/fleet/link.h"
#include "agent/fleet/stamps.h"
#include "agent/fleet/users.h"
#include "agent/sharing/taking.h"
#include "agent/state/module.h"
#include "base/log.h"
#include "store/stamps.h"

#define VERSION_KEY "context_version"
#define CAUGHT_UP "context-caught-up"
#define PAGE_ROWS_MAX 2000
#define RETRY_USEC USEC_PER_SEC
#define PATIENCE_USEC (2 * USEC_PER_SEC)

/* One answer of the database. */
typedef struct Page {
    SharedFact *facts; /* by user and subject */
    size_t count, taken;
    int64_t through;
    usec_t horizon;
    bool is_there, is_last;
} Page;

typedef struct Receiver {
    bool is_connected, is_rung, is_fetching;
    int64_t cursor;  /* the version through which it has taken the changes, on this connection */
    int64_t highest; /* that the database has ever shown */
    Page page;
    json_t *strangers; /* the users whose changes were passed over, as keys */
    usec_t retry_at;
    bool must_go_on;
    List waiting, served; /* calls: for the next fetch, and for the present one */
    usec_t give_up_at;
} Receiver;

static void page_clear(Page *page) {
    for (size_t i = 0; i < page->count; i++)
        shared_fact_clear(&page->facts[i]);
    free(page->facts);
    *page = (Page){};
}

static int by_subject(const void *first, const void *second) {
    const SharedFact *a = first, *b = second;
    return strcmp(a->user, b->user) ?: strcmp(a->subject, b->subject);
}

static int by_key(const void *first, const void *second) {
    const SharedFact *a = first, *b = second;
    return by_subject(a, b) ?: strcmp(a->key, b->key) ?: shared_fact_compare(a, b->stamp, b->author);
}

static void read_page(const Agent *agent, const json_t *reply, Page *page) {
    const json_t *rows = json_object_get(reply, "rows");
    size_t count = MIN(json_array_size(rows), (size_t)PAGE_ROWS_MAX);
    *page =
        (Page){NEW_ARRAY(SharedFact, count), .through = json_integer_value(json_object_get(reply, "through")),
               .horizon = json_integer_value(json_object_get(reply, "horizon")), .is_there = true};
    page->is_last = page->through >= json_integer_value(json_object_get(reply, "version"));
    for (size_t i = 0; i < count; i++)
        page->count += shared_fact_open(fleet_membership(agent), json_array_get(rows, i),
                                        &page->facts[page->count]) >= 0;
    if (page->count < count)
        log_warning("ignoring %zu changes of context that no host of the fleet has sealed",
                    count - page->count);
    qsort(page->facts, page->count, sizeof(SharedFact), by_key);
}

static void start_over(Receiver *self) {
    page_clear(&self->page);
    self->cursor = 0;
    self->is_rung = true;
    self->retry_at = 0;
    json_object_clear(self->strangers);
}

static void on_fetched(void *userdata, int r, json_t *reply, const Error *error) {
    Agent *agent = userdata;
    Receiver *self = agent->receiver;
    self->is_fetching = false;
    if (r < 0 || !agent->is_in_fleet) {
        self->is_rung = true;
        self->retry_at = agent_now() + RETRY_USEC;
        return;
    }
    /* A backup has been restored, or a standby that lagged has taken over. */
    int64_t version = json_integer_value(json_object_get(reply, "version"));
    if (version < self->highest)
        stamps_set_sent(agent, 0);
    self->highest = version;
    if (version < self->cursor)
        start_over(self);
    else if (json_integer_value(json_object_get(reply, "after")) == self->cursor)
        read_page(agent, reply, &self->page);
}

static void release_calls(List *calls) {
    list_foreach (Call, call, calls, of_queue) {
        call->fleet.answers = call->fleet.answers ?: must(json_object());
        json_object_set_new(call->fleet.answers, CAUGHT_UP, json_object());
    }
    calls_resume(calls);
}

/* False if the rest has to wait. */
static bool take_subject(Agent *agent, const SharedFact *facts, size_t count, usec_t now) {
    Receiver *self = agent->receiver;
    const Identity *identity = NULL;
    int r = fleet_user_admit(agent, facts->user, &identity, &(Error){});
    if (r == -EPERM) {
        json_object_set_new_nocheck(self->strangers, facts->user, json_true());
        return true;
    }
    if (r < 0)
        self->retry_at = now + RETRY_USEC;
    if (r <= 0)
        return false;
    uid_t uid = identity->uid;
    if ((owner_is_needed(agent, uid) && !owner_is_known(agent, uid)) || !transaction_lock(agent, now))
        return false;
    bool is_done = take_changes(agent, uid, facts, count);
    self->must_go_on = !is_done;
    return is_done;
}

static void finish_page(Agent *agent) {
    Receiver *self = agent->receiver;
    Page page = self->page;
    page_clear(&self->page);
    self->cursor = page.through;
    if (store_is_writing(agent->store))
        store_set_number(agent->store, VERSION_KEY, self->highest);
    if (!page.is_last) {
        self->is_rung = true;
        return;
    }
    if (!stamps_are_complete(agent))
        stamp_earlier_context(agent);
    store_forget_stamps(agent->store, MIN(page.horizon, clock_usec(CLOCK_REALTIME) - STAMP_KEPT_USEC),
                        stamps_serials(agent).sent_through);
    release_calls(&self->served);
}

static void take_page(Agent *agent, usec_t now) {
    Page *page = &agent->receiver->page;
    while (page->taken < page->count) {
        const SharedFact *first = &page->facts[page->taken];
        size_t count = 1;
        while (page->taken + count < page->count && by_subject(first, first + count) == 0)
            count++;
        if (!take_subject(agent, first, count, now))
            return;
        page->taken += count;
    }
    finish_page(agent);
}

static void fetch(Agent *agent) {
    Receiver *self = agent->receiver;
    self->is_rung = false;
    self->is_fetching =
        fleet_request(agent, "context-fetch", json_pack("{s:I}", "after", (json_int_t)self->cursor),
                      on_fetched, agent, &(Error){}) >= 0;
    list_foreach (Call, call, &self->waiting, of_queue) {
        call_defer(call, &self->served);
    }
}

static void receiver_advance(Agent *agent, usec_t now) {
    Receiver *self = agent->receiver;
    self->must_go_on = false;
    bool is_stuck = !self->is_connected || self->retry_at > now;
    if (self->waiting.count + self->served.count > 0 && (is_stuck || self->give_up_at <= now)) {
        release_calls(&self->served);
        release_calls(&self->waiting);
    }
    if (is_stuck)
        return;
    self->retry_at = 0;
    if (self->page.is_there && transaction_may_write(agent))
        take_page(agent, now);
    if ((self->is_rung || self->waiting.count > 0) && !self->is_fetching && !self->page.is_there)
        fetch(agent);
}

static usec_t receiver_proceed(Agent *agent, usec_t now) {
    return agent->receiver->must_go_on ? 0 : USEC_NEVER;
}

static usec_t receiver_next(Agent *agent, usec_t now) {
    const Receiver *self = agent->receiver;
    return MIN(self->is_connected && self->retry_at > 0 ? self->retry_at : USEC_NEVER,
               self->waiting.count + self->served.count > 0 ? self->give_up_at : USEC_NEVER);
}

/* One who has been admitted since their changes were passed over gets them now. */
static void welcome(Call *call) {
    Agent *agent = call->agent;
    const char *name = NULL;
    const Identity *identity;
    if (fleet_user_name(agent, call->client->identity.uid, &name, &(Error){}) > 0 &&
        json_object_get(agent->receiver->strangers, name) &&
        fleet_user_admit(agent, name, &identity, &(Error){}) > 0)
        start_over(agent->receiver);
}

/* Puts the call off until this host has every change that the fleet had when the call came, and returns 0. It
 * returns 1 then, and at once if the fleet cannot be reached. */
static int catch_up(Call *call) {
    Receiver *self = call->agent->receiver;
    if (!self->is_connected || fleet_has_answer(call, CAUGHT_UP))
        return 1;
    if (json_object_size(self->strangers) > 0)
        welcome(call);
    if (self->waiting.count + self->served.count == 0)
        self->give_up_at = agent_now() + PATIENCE_USEC;
    return call_postpone(call, &self->waiting);
}

/* An edit of a list, and an observation with its time, depend on what the key has now. */
static int route_set_context(Call *call, json_t *request, Error *error) {
    bool depends = json_object_get(request, "at");
    const char *key;
    const json_t *value;
    json_object_foreach (json_object_get(request, "context"), key, value)
        depends |= json_is_object(value);
    return depends && catch_up(call) == 0 ? 0 : ROUTE_ON;
}

static int route_when_caught_up(Call *call, json_t *request, Error *error) {
    return catch_up(call) == 0 ? 0 : ROUTE_ON;
}

static void receiver_linked(Agent *agent, bool is_linked) {
    agent->receiver->is_connected = false;
    start_over(agent->receiver);
}

static void receiver_heard(Agent *agent, const char *name, json_t *body) {
    Receiver *self = agent->receiver;
    if (streq(name, "context-rung"))
        self->is_rung = true;
    if (!streq(name, "context-connection"))
        return;
    self->is_connected = json_is_true(json_object_get(body, "connected"));
    start_over(self);
}

static int receiver_restore(Agent *agent, Error *error) {
    agent->receiver->strangers = must(json_object());
    agent->receiver->highest = store_get_number(agent->store, VERSION_KEY);
    return 0;
}

static void receiver_free(Agent *agent) {
    page_clear(&agent->receiver->page);
    json_decref(agent->receiver->strangers);
}

static const Route routes[] = {
    {"SetContext", route_set_context},           {"GetContext", route_when_caught_up},
    {"GetContextHistory", route_when_caught_up}, {"SetAccount", route_when_caught_up},
    {"ListAccounts", route_when_caught_up},      {},
};

const Module receiver_module = {
    .state = {offsetof(Agent, receiver), sizeof(Receiver)},
    .routes = routes,
    .restore = receiver_restore,
    .free = receiver_free,
    .advance = receiver_advance,
    .proceed = receiver_proceed,
    .settle = receiver_next,
    .fleet_linked = receiver_linked,
    .fleet_heard = receiver_heard,
};
