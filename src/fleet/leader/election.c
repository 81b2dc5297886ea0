/* Every nigh-fleet stands for dispatcher: when the present one's lease ends, or when that rings as it goes.
 * The one that leads also prunes the tables. */
#include "base/log.h"
#include "fleet/leader/internal.h"
#include "fleet/leader/queue.h"

/* After failures in a row. The longest outlasts a lease, so that another host gets its turn. */
#define PAUSE_MIN_USEC (10 * USEC_PER_MSEC)
#define PAUSE_MAX_USEC (8 * USEC_PER_SEC)
#define PRUNE_INTERVAL_USEC (15 * USEC_PER_SEC)
#define PRUNE_PAUSE_USEC (20 * USEC_PER_MSEC)

typedef struct Candidate {
    Leader *leader;
    sd_event_source *timer, *prune_timer;
    int64_t epoch; /* its last; 0 before its first try, and -1 if that failed */
    bool is_asking, was_rung, is_pruning;
    usec_t pause_usec;
} Candidate;

static void set_timer(sd_event_source *timer, usec_t after_usec) {
    if (!timer)
        return;
    sd_event_source_set_time_relative(timer, (uint64_t)after_usec);
    sd_event_source_set_enabled(timer, SD_EVENT_ONESHOT);
}

static void try_later(Candidate *self) {
    self->pause_usec = CLAMP(2 * self->pause_usec, PAUSE_MIN_USEC, PAUSE_MAX_USEC);
    set_timer(self->timer, self->pause_usec);
}

static void on_ended(void *userdata, int r, const Error *error) {
    Candidate *self = userdata;
    log_warning("no longer the fleet's dispatcher: %s", error->message);
    if (r == -ESTALE || clock_usec(CLOCK_MONOTONIC) - self->leader->elected_at > 2 * PAUSE_MAX_USEC)
        self->pause_usec = 0;
    try_later(self);
}

static void on_answer(void *userdata, int r, json_t *reply, const Error *error) {
    Session *session = userdata;
    Candidate *self = session->candidate;
    self->is_asking = false;
    if (r < 0) {
        if (r != -ENOTCONN && r != -ECONNRESET)
            log_warning("cannot stand for dispatcher: %s", error->message);
        try_later(self);
        return;
    }
    Election election = {json_clamped(reply, "epoch", INT64_MAX),
                         json_clamped(reply, "order_number", JOB_ID_MAX),
                         json_clamped(reply, "lease_usec", USEC_PER_HOUR)};
    self->epoch = election.epoch ?: -1;
    if (election.epoch == 0) {
        usec_t wait_usec = json_clamped(reply, "wait_usec", USEC_PER_MINUTE);
        set_timer(self->timer, self->was_rung ? 0 : wait_usec + USEC_PER_MSEC);
        return;
    }
    self->leader = leader_new(session, election, on_ended, self);
    set_timer(self->prune_timer, PRUNE_INTERVAL_USEC);
}

static bool is_leading(const Candidate *self) {
    return self->leader && self->leader->stage != STAGE_OVER;
}

static int on_timer(sd_event_source *source, uint64_t now, void *userdata) {
    Session *session = userdata;
    Candidate *self = session->candidate;
    if (is_leading(self) || self->is_asking)
        return 0;
    self->leader = leader_free(self->leader);
    if (session->has_failed)
        return 0;
    self->is_asking = true;
    self->was_rung = false;
    database_call(session->home, "lead", must(json_pack("{s:I}", "epoch", (json_int_t)self->epoch)),
                  on_answer, session);
    return 0;
}

static void on_pruned(void *userdata, int r, json_t *reply, const Error *error) {
    Candidate *self = userdata;
    self->is_pruning = false;
    if (r < 0 && r != -ENOTCONN && r != -ECONNRESET)
        log_warning("cannot prune the fleet's tables: %s", error->message);
    set_timer(self->prune_timer,
              json_is_true(json_object_get(reply, "more")) ? PRUNE_PAUSE_USEC : PRUNE_INTERVAL_USEC);
}

static int on_prune_timer(sd_event_source *source, uint64_t now, void *userdata) {
    Session *session = userdata;
    Candidate *self = session->candidate;
    if (!is_leading(self) || self->is_pruning)
        return 0;
    self->is_pruning = true;
    database_call(session->errands, "prune", must(json_object()), on_pruned, self);
    return 0;
}

static sd_event_source *timer_new(Session *session, sd_event_time_handler_t handler) {
    sd_event_source *timer = NULL;
    sd_event_add_time(session->event, &timer, CLOCK_MONOTONIC, UINT64_MAX, 1, handler, session);
    return must(timer);
}

static void election_begin(Session *session) {
    session->candidate->timer = timer_new(session, on_timer);
    session->candidate->prune_timer = timer_new(session, on_prune_timer);
}

static void election_end(Session *session) {
    Candidate *self = session->candidate;
    self->timer = sd_event_source_disable_unref(self->timer);
    self->prune_timer = sd_event_source_disable_unref(self->prune_timer);
    if (is_leading(self))
        leader_resign(self->leader);
    self->leader = leader_free(self->leader);
}

static void election_connected(Session *session, const Error *error) {
    if (error)
        return;
    session->candidate->pause_usec = 0;
    set_timer(session->candidate->timer, 0);
}

static void election_rung(Session *session, const char *channel) {
    Candidate *self = session->candidate;
    if (!streq(channel, "nigh_leader"))
        return;
    self->was_rung = true;
    set_timer(self->timer, 0);
}

static void answer(Session *session, json_t *body, uint32_t question,
                   int (*ask)(const Leader *leader, const json_t *request, json_t **ret, Error *error)) {
    const Candidate *self = session->candidate;
    json_t *reply = NULL;
    Error error = {};
    int r = self->leader && self->leader->stage == STAGE_LEADING
                ? ask(self->leader, body, &reply, &error)
                : error_set(&error, EAGAIN, "the fleet is changing its dispatcher; try again");
    if (r < 0)
        liaison_refuse(session->agent, question, r, &error);
    else
        liaison_answer(session->agent, question, reply);
}

static void handle_why(Session *session, json_t *body, uint32_t question) {
    answer(session, body, question, leader_explain);
}

static void handle_queue(Session *session, json_t *body, uint32_t question) {
    answer(session, body, question, leader_list_queue);
}

static const Handler handlers[] = {
    {"dispatcher_queue", handle_queue},
    {"dispatcher_why", handle_why},
    {},
};

const Part election_part = {
    .state = {offsetof(Session, candidate), sizeof(Candidate)},
    .handlers = handlers,
    .begin = election_begin,
    .end = election_end,
    .connected = election_connected,
    .rung = election_rung,
};
