/* Calls to the agent. Each has a connection of its own: closing that withdraws a long poll, and the next call
 * finds a restarted agent by itself. */
#include <fcntl.h>

#include "gateway/bus.h"
#include "gateway/callers.h"

#define ANSWER_USEC USEC_PER_MINUTE

void exchange_cancel_call(Exchange *exchange) {
    exchange->timer = sd_event_source_disable_unref(exchange->timer);
    exchange->bus = sd_bus_close_unref(exchange->bus);
    free(TAKE(exchange->call_text));
    turn_release(exchange);
}

void exchange_fail_to_reach(Exchange *exchange, int r) {
    Error error;
    error_errno(&error, r, "the gateway cannot reach the agent");
    exchange_cancel_call(exchange);
    exchange->on_failure(exchange, MHD_HTTP_SERVICE_UNAVAILABLE, error.message);
}

static int read_reply(Exchange *exchange, sd_bus_message *message, json_t **ret) {
    int fd, r = bus_read_reply(message, ret);
    if (r < 0 || !sd_bus_message_has_signature(message, "sh") ||
        (r = sd_bus_message_read(message, "h", &fd)) < 0)
        return r;
    exchange->reply_fd = fcntl(fd, F_DUPFD_CLOEXEC, 0);
    return exchange->reply_fd < 0 ? -errno : 0;
}

void exchange_take_reply(Exchange *exchange, sd_bus_message *message) {
    const sd_bus_error *failure = sd_bus_message_get_error(message);
    json_auto_t *reply = NULL;
    int r = failure ? -sd_bus_error_get_errno(failure) : read_reply(exchange, message, &reply);
    if (failure && bus_refusal_status(failure))
        exchange->on_failure(exchange, bus_refusal_status(failure), failure->message ?: failure->name);
    else if (r < 0)
        exchange_fail_to_reach(exchange, r);
    else
        exchange->step(exchange, reply);
}

static int on_reply(sd_bus_message *message, void *exchange, sd_bus_error *unused) {
    exchange_cancel_call(exchange);
    exchange_take_reply(exchange, message);
    return 1;
}

void exchange_send_call(Exchange *exchange) {
    CLEANUP(freep) char *text = TAKE(exchange->call_text);
    CLEANUP(sd_bus_message_unrefp) sd_bus_message *message = NULL;
    int r;
    if ((r = bus_connect(exchange->gateway, &exchange->bus)) < 0 ||
        (r = bus_new_call(exchange->bus, exchange->call_method, text, &message)) < 0 ||
        (r = sd_bus_call_async(exchange->bus, NULL, message, on_reply, exchange, ANSWER_USEC)) < 0)
        exchange_fail_to_reach(exchange, r);
}

void exchange_call(Exchange *exchange, const char *method, const json_t *request, Step *step) {
    exchange_cancel_call(exchange);
    exchange->step = step;
    exchange->call_method = method;
    exchange->call_text = bus_call_text(exchange->token, method, request);
    /* Long polls have their own bound, and would only sit on a turn. */
    if (exchange->wait_kind == WAIT_POLL)
        exchange_send_call(exchange);
    else
        turn_request(exchange);
}
