#include "agent/submitted/exchange.h"

#include "agent/state/budget.h"
#include "agent/state/module.h"

#define RETRY_USEC (100 * USEC_PER_MSEC)
/* Enough for a restart of the database or of nigh-fleet. */
#define DOUBT_PATIENCE_USEC (15 * USEC_PER_SEC)
/* Longer than the reservation of a dead host lasts. */
#define BUSY_PATIENCE_USEC (60 * USEC_PER_SEC)
/* So that a busy machine does not cut a small call into pieces. */
#define SLICE_STEPS_LEAST 4

typedef struct Exchanges {
    sd_id128_t agent; /* tells this agent's reservations from those of the last */
    List yielding, retrying;
    usec_t retry_at;
    Budget budget;
} Exchanges;

static json_t *id_text(sd_id128_t id) {
    return json_string(SD_ID128_TO_STRING(id));
}

void exchange_reset(Exchange *exchange) {
    Call *call = exchange->call;
    if (exchange->is_open)
        fleet_tell(call->agent, "release", json_pack("{s:o}", "token", id_text(exchange->token)));
    json_decref(exchange->question);
    json_decref(exchange->reply);
    *exchange = (Exchange){call};
}

void exchange_pose(Exchange *exchange, const char *name, json_t *body) {
    json_decref(exchange->question);
    exchange->question = must(body);
    exchange->name = name;
    exchange->posed_at = agent_now();
}

void exchange_pose_opening(Exchange *exchange, const char *name, json_t *body) {
    if (!exchange->is_open && sd_id128_randomize(&exchange->token) < 0)
        abort();
    exchange->is_open = true;
    json_object_set_new(body, "token", id_text(exchange->token));
    json_object_set_new(body, "agent", id_text(exchange->call->agent->exchanges->agent));
    exchange_pose(exchange, name, body);
}

void exchange_pose_piece(Exchange *exchange, const char *name, json_t *body, bool is_last) {
    json_object_set_new(body, "piece", json_integer(exchange->pieces++));
    json_object_set_new(body, "is_last", json_boolean(is_last));
    exchange->is_last = is_last;
    exchange_pose_opening(exchange, name, body);
}

int exchange_yield(Call *call) {
    return call_postpone(call, &call->agent->exchanges->yielding);
}

static int retry_later(Call *call) {
    Exchanges *self = call->agent->exchanges;
    if (self->retrying.count == 0)
        self->retry_at = agent_now() + RETRY_USEC;
    return call_postpone(call, &self->retrying);
}

static int say_unknown(Error *error) {
    Error cause = *error;
    return error_set(error, ETIME,
                     "it is unknown whether the fleet has taken this (%.350s); see `nigh list` once the "
                     "fleet can be reached",
                     cause.message);
}

static int handle_failure(Exchange *exchange, int r, Error *error) {
    if (r == -ECONNRESET && exchange->is_last && !exchange->is_in_doubt) {
        exchange->is_in_doubt = true;
        exchange->posed_at = agent_now();
    }
    bool may_pass = r == -ECONNRESET || (r == -ENOTCONN && exchange->is_in_doubt);
    if (may_pass && agent_now() < exchange->posed_at + DOUBT_PATIENCE_USEC)
        return retry_later(exchange->call);
    if (exchange->is_in_doubt && r != -ESTALE)
        return say_unknown(error);
    return r == -ECONNRESET ? -ENOTCONN : r;
}

int exchange_await(Exchange *exchange, Error *error) {
    Call *call = exchange->call;
    json_t *reply = NULL;
    int r = fleet_ask(call, exchange->name, json_incref(exchange->question), &reply, error);
    if (r == 0)
        return 0;
    json_decref(exchange->reply);
    exchange->reply = json_incref(reply);
    fleet_forget_answer(call, exchange->name);
    if (r < 0)
        return handle_failure(exchange, r, error);
    const char *busy = json_string_value(json_object_get(exchange->reply, "busy"));
    if (busy)
        return agent_now() < exchange->posed_at + BUSY_PATIENCE_USEC
                   ? retry_later(call)
                   : error_set(error, EAGAIN, "%.200s", busy);
    exchange->is_open &= !exchange->is_last;
    exchange->name = NULL;
    return 1;
}

Slice slice_begin(void) {
    return (Slice){agent_now() + BUDGET_USEC};
}

bool slice_is_over(Slice *slice) {
    return ++slice->steps >= SLICE_STEPS_LEAST && agent_now() >= slice->until;
}

static int exchanges_restore(Agent *agent, Error *error) {
    int r = sd_id128_randomize(&agent->exchanges->agent);
    return r < 0 ? error_errno(error, r, "cannot get random bytes") : 0;
}

/* This goes before any question of a user's, who thus never sees a dead agent's jobs arrive late. */
static void exchanges_linked(Agent *agent, bool is_linked) {
    if (is_linked)
        fleet_tell(agent, "release", json_pack("{s:o}", "agent", id_text(agent->exchanges->agent)));
}

static void exchanges_advance(Agent *agent, usec_t now) {
    Exchanges *self = agent->exchanges;
    if (self->yielding.count + self->retrying.count == 0 || !budget_begin(&self->budget, agent, now))
        return;
    /* No route would see them again, and they would be taken for local calls. */
    if (!agent->is_in_fleet) {
        Error error = {"this host has left the fleet"};
        calls_fail(&self->yielding, -ENOTCONN, &error);
        calls_fail(&self->retrying, say_unknown(&error), &error);
    }
    if (self->yielding.count > 0)
        call_resume(list_first(&self->yielding, Call, of_queue));
    if (now >= self->retry_at) {
        self->retry_at = now + RETRY_USEC;
        calls_resume(&self->retrying);
    }
}

static usec_t exchanges_settle(Agent *agent, usec_t now) {
    const Exchanges *self = agent->exchanges;
    return self->yielding.count > 0 ? now : self->retrying.count > 0 ? self->retry_at : USEC_NEVER;
}

const Module exchanges_module = {
    .state = {offsetof(Agent, exchanges), sizeof(Exchanges)},
    .restore = exchanges_restore,
    .advance = exchanges_advance,
    .settle = exchanges_settle,
    .fleet_linked = exchanges_linked,
};
