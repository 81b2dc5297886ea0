/* Calls to the agent. Each has a connection of its own: closing that is the only way to withdraw a call that
 * waits, and the next call finds a restarted agent by itself. */
#include <fcntl.h>
#include <sys/un.h>

#include "api/names.h"
#include "gateway/exchange.h"

#define ANSWER_USEC USEC_PER_MINUTE

static const struct {
    const char *name;
    unsigned status;
} refusals[] = {
    {API_ERROR_INVALID, MHD_HTTP_BAD_REQUEST},
    {API_INTERFACE ".Error.Unauthenticated", MHD_HTTP_UNAUTHORIZED},
    {API_ERROR_DENIED, MHD_HTTP_FORBIDDEN},
    {API_ERROR_NOT_FOUND, MHD_HTTP_NOT_FOUND},
    {API_ERROR_LIMIT, MHD_HTTP_TOO_MANY_REQUESTS},
    {API_ERROR_FAILED, MHD_HTTP_INTERNAL_SERVER_ERROR},
};

void exchange_cancel_call(Exchange *exchange) {
    exchange->timer = sd_event_source_disable_unref(exchange->timer);
    exchange->bus = sd_bus_close_unref(exchange->bus);
}

static void fail_to_reach(Exchange *exchange, int r) {
    Error error;
    error_errno(&error, r, "the gateway cannot reach the agent");
    exchange_cancel_call(exchange);
    exchange->on_failure(exchange, MHD_HTTP_SERVICE_UNAVAILABLE, error.message);
}

static void pass_failure(Exchange *exchange, const sd_bus_error *failure) {
    for (size_t i = 0; i < COUNT_OF(refusals); i++)
        if (sd_bus_error_has_name(failure, refusals[i].name)) {
            exchange->on_failure(exchange, refusals[i].status, failure->message ?: failure->name);
            return;
        }
    fail_to_reach(exchange, -sd_bus_error_get_errno(failure));
}

static int read_reply(Exchange *exchange, sd_bus_message *message, json_t **ret) {
    const char *text;
    int fd, r = sd_bus_message_read(message, "s", &text);
    if (r <= 0 || json_parse_object(text, strlen(text), ret, &(Error){}) < 0)
        return -EBADMSG;
    if (!sd_bus_message_has_signature(message, "sh"))
        return 0;
    if ((r = sd_bus_message_read(message, "h", &fd)) < 0)
        return r;
    exchange->reply_fd = fcntl(fd, F_DUPFD_CLOEXEC, 0);
    return exchange->reply_fd < 0 ? -errno : 0;
}

static int on_reply(sd_bus_message *message, void *userdata, sd_bus_error *unused) {
    Exchange *exchange = userdata;
    exchange_cancel_call(exchange);
    const sd_bus_error *failure = sd_bus_message_get_error(message);
    json_auto_t *reply = NULL;
    int r;
    if (failure)
        pass_failure(exchange, failure);
    else if ((r = read_reply(exchange, message, &reply)) < 0)
        fail_to_reach(exchange, r);
    else
        exchange->step(exchange, reply);
    return 1;
}

static int connect_agent(Exchange *exchange) {
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    snprintf(address.sun_path, sizeof(address.sun_path), "%s", exchange->gateway->settings.socket);
    CLEANUP(closep) int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (fd < 0 || connect(fd, (struct sockaddr *)&address, sizeof(address)) < 0)
        return -errno;
    int r;
    if ((r = sd_bus_new(&exchange->bus)) < 0 || (r = sd_bus_set_fd(exchange->bus, fd, fd)) < 0)
        return r;
    take_fd(&fd);
    r = sd_bus_start(exchange->bus);
    return r < 0 ? r : sd_bus_attach_event(exchange->bus, exchange->gateway->event, 0);
}

static void begin_call(Exchange *exchange, const char *method, const json_t *request, Step *step,
                       uint64_t patience_usec) {
    exchange_cancel_call(exchange);
    exchange->step = step;
    /* Its reply has a descriptor, which WithToken cannot pass on. */
    bool direct = streq(method, "OpenResult");
    json_auto_t *copy = request ? json_deep_copy(request) : json_object();
    json_auto_t *whole =
        direct ? json_incref(copy) : json_pack("{s:s, s:O}", "method", method, "request", copy);
    json_object_set_new(whole, "token", json_string(exchange->token));
    CLEANUP(freep) char *text = json_print(whole);

    CLEANUP(sd_bus_message_unrefp) sd_bus_message *message = NULL;
    int r;
    if ((r = connect_agent(exchange)) < 0 ||
        (r = sd_bus_message_new_method_call(exchange->bus, &message, NULL, API_PATH, API_INTERFACE,
                                            direct ? method : "WithToken")) < 0 ||
        (r = sd_bus_message_append(message, "s", text)) < 0 ||
        (r = sd_bus_call_async(exchange->bus, NULL, message, on_reply, exchange, patience_usec)) < 0)
        fail_to_reach(exchange, r);
}

void exchange_call(Exchange *exchange, const char *method, const json_t *request, Step *step) {
    begin_call(exchange, method, request, step, ANSWER_USEC);
}

void exchange_hold_call(Exchange *exchange, const char *method, const json_t *request, Step *step) {
    begin_call(exchange, method, request, step, UINT64_MAX);
}
