#include "gateway/job_waits.h"

#include "gateway/bus.h"

/* Well within the time for which a restarted agent keeps the jobs of earlier waits going. */
#define RETRY_USEC (200 * USEC_PER_MSEC)
#define OUTAGE_USEC (30 * USEC_PER_SEC)
/* A connection that is lost sooner has not ended an outage. */
#define STEADY_USEC (2 * USEC_PER_SEC)

struct JobWait {
    Gateway *gateway;
    Exchange *exchange; /* NULL once its client has hung up, until the agent has heard of that */
    char *token;
    json_t *request;
    sd_bus_slot *slot;
    Link link;
};

static void disconnect(JobWaits *waits) {
    list_foreach (JobWait, wait, &waits->all, link) {
        wait->slot = sd_bus_slot_unref(wait->slot);
        json_object_del(wait->request, "call");
    }
    waits->bus = sd_bus_close_unref(waits->bus);
    waits->retry = sd_event_source_disable_unref(waits->retry);
}

static void wait_free(JobWait *wait) {
    JobWaits *waits = &wait->gateway->job_waits;
    if (wait->exchange)
        wait->exchange->job_wait = NULL;
    list_remove(&waits->all, &wait->link);
    sd_bus_slot_unref(wait->slot);
    json_decref(wait->request);
    free(wait->token);
    free(wait);
    if (waits->all.count > 0)
        return;
    disconnect(waits);
    waits->lost_at = 0;
}

static void give_up(JobWaits *waits, int r) {
    list_foreach (JobWait, wait, &waits->all, link) {
        Exchange *exchange = wait->exchange;
        wait_free(wait);
        if (exchange)
            exchange_fail_to_reach(exchange, r);
    }
}

static int on_retry(sd_event_source *source, uint64_t now, void *userdata);

static void lose_connection(Gateway *gateway, int r) {
    JobWaits *waits = &gateway->job_waits;
    usec_t now = clock_usec(CLOCK_MONOTONIC);
    if (waits->lost_at == 0 || (waits->bus && now - waits->connected_at >= STEADY_USEC))
        waits->lost_at = now;
    disconnect(waits);
    if (now - waits->lost_at >= OUTAGE_USEC ||
        sd_event_add_time_relative(gateway->event, &waits->retry, CLOCK_MONOTONIC, RETRY_USEC, 1, on_retry,
                                   gateway) < 0)
        give_up(waits, r);
}

static int on_reply(sd_bus_message *message, void *userdata, sd_bus_error *unused) {
    JobWait *wait = userdata;
    const sd_bus_error *failure = sd_bus_message_get_error(message);
    if (failure && bus_refusal_status(failure) == 0) {
        lose_connection(wait->gateway, -sd_bus_error_get_errno(failure));
        return 1;
    }
    Exchange *exchange = wait->exchange;
    wait_free(wait);
    if (exchange)
        exchange_take_reply(exchange, message);
    return 1;
}

/* A wait's request then has the "call" by which its HangUp will name it. */
static int send_wait(JobWait *wait) {
    sd_bus *bus = wait->gateway->job_waits.bus;
    const char *method = wait->exchange ? "AwaitResult" : "HangUp";
    CLEANUP(freep) char *text = bus_call_text(wait->token, method, wait->request);
    CLEANUP(sd_bus_message_unrefp) sd_bus_message *message = NULL;
    uint64_t cookie = 0;
    wait->slot = sd_bus_slot_unref(wait->slot);
    int r;
    if ((r = bus_new_call(bus, method, text, &message)) < 0 ||
        (r = sd_bus_call_async(bus, &wait->slot, message, on_reply, wait, UINT64_MAX)) < 0 ||
        (r = sd_bus_message_get_cookie(message, &cookie)) < 0)
        return r;
    json_object_set_new(wait->request, "call", json_integer((json_int_t)cookie));
    return 0;
}

static int connect_and_send(Gateway *gateway) {
    JobWaits *waits = &gateway->job_waits;
    int r = bus_connect(gateway, &waits->bus);
    waits->connected_at = clock_usec(CLOCK_MONOTONIC);
    list_foreach (JobWait, wait, &waits->all, link) {
        r = r < 0 ? r : send_wait(wait);
    }
    return r;
}

static int on_retry(sd_event_source *source, uint64_t now, void *userdata) {
    Gateway *gateway = userdata;
    gateway->job_waits.retry = sd_event_source_disable_unref(gateway->job_waits.retry);
    int r = connect_and_send(gateway);
    if (r < 0)
        lose_connection(gateway, r);
    return 0;
}

/* During an outage it goes with the others, afterwards. */
static void send_if_connected(JobWait *wait) {
    int r = wait->gateway->job_waits.bus ? send_wait(wait) : 0;
    if (r < 0)
        lose_connection(wait->gateway, r);
}

void job_wait_begin(Exchange *exchange, json_t *request, Step *step) {
    Gateway *gateway = exchange->gateway;
    JobWaits *waits = &gateway->job_waits;
    JobWait *wait = exchange->job_wait = NEW(JobWait);
    *wait = (JobWait){gateway, exchange, string_copy(exchange->token), must(json_copy(request))};
    exchange->step = step;
    list_append(&waits->all, &wait->link);
    int r = 0;
    if (waits->all.count > 1)
        send_if_connected(wait);
    else if ((r = connect_and_send(gateway)) < 0)
        give_up(waits, r);
}

void job_wait_hang_up(Exchange *exchange) {
    JobWait *wait = TAKE(exchange->job_wait);
    if (!wait)
        return;
    wait->exchange = NULL;
    send_if_connected(wait);
}

void job_wait_drop(Exchange *exchange) {
    if (exchange->job_wait)
        wait_free(exchange->job_wait);
}

void job_waits_close(Gateway *gateway) {
    list_foreach (JobWait, wait, &gateway->job_waits.all, link) {
        wait_free(wait);
    }
}
