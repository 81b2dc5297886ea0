#include "gateway/callers.h"

#define TURNS_PER_TOKEN 8
#define TURNS_MAX 128
/* A call that takes longer may be stuck on a file system, so it goes on without holding up the next. */
#define TURN_USEC USEC_PER_SEC

static Caller *caller_obtain(Gateway *gateway, const char *token) {
    list_foreach (Caller, caller, &gateway->callers, link) {
        if (streq(caller->token, token))
            return caller;
    }
    Caller *caller = NEW(Caller);
    caller->token = string_copy(token);
    list_append(&gateway->callers, &caller->link);
    return caller;
}

bool caller_join(Exchange *exchange) {
    exchange->caller = caller_obtain(exchange->gateway, exchange->token);
    return ++exchange->caller->requests <= exchange->gateway->bounds.requests_per_token;
}

void caller_leave(Exchange *exchange) {
    Caller *caller = TAKE(exchange->caller);
    if (!caller || --caller->requests > 0)
        return;
    list_remove(&exchange->gateway->callers, &caller->link);
    free(caller->token);
    free(caller);
}

static void end_turn(Exchange *exchange) {
    list_remove(&exchange->gateway->turns, &exchange->of_turns);
    exchange->caller->turns--;
    exchange->turn_began_at = 0;
}

/* Whoever gets a turn goes to the back. */
static Exchange *take_next(Gateway *gateway) {
    list_foreach (Caller, caller, &gateway->callers, link) {
        Exchange *exchange = list_first(&caller->queue, Exchange, of_turns);
        if (!exchange || caller->turns >= TURNS_PER_TOKEN)
            continue;
        list_remove(&caller->queue, &exchange->of_turns);
        list_remove(&gateway->callers, &caller->link);
        list_append(&gateway->callers, &caller->link);
        return exchange;
    }
    return NULL;
}

static int on_turns_due(sd_event_source *source, uint64_t unused, void *userdata);

static void give_turns_at(Gateway *gateway, usec_t when) {
    if (!gateway->turn_timer)
        sd_event_add_time(gateway->event, &gateway->turn_timer, CLOCK_MONOTONIC, 0, 1, on_turns_due, gateway);
    sd_event_source_set_time(gateway->turn_timer, (uint64_t)when);
    sd_event_source_set_enabled(gateway->turn_timer, SD_EVENT_ONESHOT);
}

static int on_turns_due(sd_event_source *source, uint64_t unused, void *userdata) {
    Gateway *gateway = userdata;
    usec_t now = clock_usec(CLOCK_MONOTONIC);
    Exchange *exchange;
    while ((exchange = list_first(&gateway->turns, Exchange, of_turns)) &&
           exchange->turn_began_at + TURN_USEC <= now)
        end_turn(exchange);
    while (gateway->turns.count < TURNS_MAX && (exchange = take_next(gateway))) {
        list_append(&gateway->turns, &exchange->of_turns);
        exchange->caller->turns++;
        exchange->turn_began_at = now;
        exchange_send_call(exchange);
    }
    if ((exchange = list_first(&gateway->turns, Exchange, of_turns)))
        give_turns_at(gateway, exchange->turn_began_at + TURN_USEC);
    return 0;
}

void turn_request(Exchange *exchange) {
    list_append(&exchange->caller->queue, &exchange->of_turns);
    give_turns_at(exchange->gateway, 0);
}

void turn_release(Exchange *exchange) {
    if (exchange->turn_began_at > 0) {
        end_turn(exchange);
        give_turns_at(exchange->gateway, 0);
    } else if (exchange->caller) {
        list_remove(&exchange->caller->queue, &exchange->of_turns);
    }
}
