#include "agent/rpc/subscription.h"

#include "agent/rpc/events.h"
#include "agent/rpc/methods.h"
#include "agent/state/module.h"
#include "api/names.h"
#include "format/json.h"

/* A broker queues signals at the sender's expense, so after this many the client must answer a ping. */
#define UNCONFIRMED_MAX 128
#define PING_RETRY_USEC USEC_PER_SEC

typedef struct Subscriptions {
    List all;
} Subscriptions;

struct Subscription {
    Client *client;
    uint64_t cursor;
    size_t unconfirmed;
    sd_bus_slot *ping;
    usec_t ping_after;
    Link of_agent;
};

void subscription_end(Client *client) {
    CLEANUP(freep) Subscription *subscription = TAKE(client->subscription);
    if (!subscription)
        return;
    list_remove(&client->agent->subscriptions->all, &subscription->of_agent);
    sd_bus_slot_unref(subscription->ping);
}

bool subscriptions_exist(const Agent *agent) {
    return agent->subscriptions->all.count > 0;
}

static int method_subscribe(Call *call, const json_t *request, Error *error) {
    Client *client = call->client;
    if (!client->subscription) {
        client->subscription = NEW(Subscription);
        *client->subscription = (Subscription){client, events_end(call->agent->events)};
        list_append(&call->agent->subscriptions->all, &client->subscription->of_agent);
    }
    return call_reply(call, json_pack("{s:I}", "next", (json_int_t)client->subscription->cursor));
}

static int method_unsubscribe(Call *call, const json_t *request, Error *error) {
    subscription_end(call->client);
    return call_reply(call, json_object());
}

static int on_pong(sd_bus_message *reply, void *userdata, sd_bus_error *unused) {
    Subscription *subscription = userdata;
    subscription->ping = sd_bus_slot_unref(subscription->ping);
    if (message_is_from_broker(reply))
        subscription->ping_after = agent_now() + PING_RETRY_USEC;
    else
        subscription->unconfirmed = 0;
    return 1;
}

static void ping(Subscription *subscription, usec_t now) {
    const Client *client = subscription->client;
    CLEANUP(sd_bus_message_unrefp) sd_bus_message *message = NULL;
    if (!subscription->ping && now >= subscription->ping_after &&
        sd_bus_message_new_method_call(client->bus, &message, client->name, "/", "org.freedesktop.DBus.Peer",
                                       "Ping") >= 0)
        sd_bus_call_async(client->bus, &subscription->ping, message, on_pong, subscription, UINT64_MAX);
}

static bool has_room(const Subscription *subscription) {
    uint64_t unsent = 0;
    sd_bus_get_n_queued_write(subscription->client->bus, &unsent);
    return unsent == 0 && subscription->unconfirmed < UNCONFIRMED_MAX;
}

static void send_event(Subscription *subscription, const json_t *event) {
    const Client *client = subscription->client;
    CLEANUP(freep) char *text = json_print(event);
    CLEANUP(sd_bus_message_unrefp) sd_bus_message *message = NULL;
    if (sd_bus_message_new_signal(client->bus, &message, API_PATH, API_INTERFACE, API_SIGNAL) < 0 ||
        (client->name && sd_bus_message_set_destination(message, client->name) < 0) ||
        sd_bus_message_append(message, "s", text) < 0)
        return;
    sd_bus_send(client->bus, message, NULL);
    subscription->unconfirmed += client->name != NULL;
}

static usec_t subscriptions_settle(Agent *agent, usec_t now) {
    list_foreach (Subscription, subscription, &agent->subscriptions->all, of_agent) {
        while (subscription->cursor != events_end(agent->events) && has_room(subscription)) {
            json_auto_t *event =
                events_catch_up(agent->events, &subscription->cursor)
                    ? json_pack("{s:s}", "type", "missed")
                    : events_next(agent->events, subscription->client, &subscription->cursor);
            if (event)
                send_event(subscription, event);
        }
        if (subscription->unconfirmed >= UNCONFIRMED_MAX)
            ping(subscription, now);
    }
    return USEC_NEVER;
}

static const Method methods[] = {
    {"Subscribe", method_subscribe, STRINGS(NULL), .needs_bus = true},
    {"Unsubscribe", method_unsubscribe, STRINGS(NULL)},
    {},
};

const Module subscriptions_module = {
    .state = {offsetof(Agent, subscriptions), sizeof(Subscriptions)},
    .methods = methods,
    .settle = subscriptions_settle,
};
