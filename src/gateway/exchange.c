#include "gateway/exchange.h"

#include <netinet/tcp.h>

#include "base/text.h"
#include "gateway/callers.h"
#include "gateway/job_waits.h"

/* A client that has vanished without a word is given up after a minute. */
#define PROBE_AFTER_S 30
#define PROBE_EVERY_S 10
#define PROBES_MAX 3

static const char *const safety_headers[][2] = {
    {"Content-Security-Policy",
     "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; "
     "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"},
    {"X-Content-Type-Options", "nosniff"},
    {"Cross-Origin-Resource-Policy", "same-origin"},
    {"Cross-Origin-Opener-Policy", "same-origin"},
    {"Referrer-Policy", "no-referrer"},
    {"Cache-Control", "no-store"},
};

Exchange *exchange_new(Gateway *gateway, struct MHD_Connection *connection) {
    Exchange *exchange = NEW(Exchange);
    exchange->gateway = gateway;
    exchange->connection = connection;
    exchange->on_failure = exchange_refuse;
    exchange->reply_fd = -1;
    list_append(&gateway->exchanges, &exchange->link);
    return exchange;
}

void exchange_free(Exchange *exchange) {
    exchange_cancel_call(exchange);
    list_remove(&exchange->gateway->exchanges, &exchange->link);
    job_wait_drop(exchange);
    exchange_end_waiting(exchange);
    caller_leave(exchange);
    if (exchange->response)
        MHD_destroy_response(exchange->response);
    closep(&exchange->reply_fd);
    json_decref(exchange->request);
    json_decref(exchange->awaited);
    free(exchange->body);
    free(exchange->name);
    free(exchange->token);
    free(exchange->user);
    free(exchange->stream);
    free(exchange);
}

char *exchange_body(Exchange *exchange) {
    return exchange->body = exchange->body ?: must(malloc(BODY_BYTES_MAX));
}

const char *exchange_header(const Exchange *exchange, const char *name) {
    return MHD_lookup_connection_value(exchange->connection, MHD_HEADER_KIND, name);
}

bool exchange_accepts(const Exchange *exchange, const char *type) {
    return strncasecmp(exchange_header(exchange, "Accept") ?: "", type, strlen(type)) == 0;
}

void exchange_suspend(Exchange *exchange) {
    if (!exchange->suspended)
        MHD_suspend_connection(exchange->connection);
    exchange->suspended = true;
}

void exchange_resume(Exchange *exchange) {
    if (exchange->suspended)
        MHD_resume_connection(exchange->connection);
    exchange->suspended = false;
}

void exchange_set_timer(Exchange *exchange, usec_t delay_usec, sd_event_time_handler_t handler) {
    exchange->timer = sd_event_source_disable_unref(exchange->timer);
    sd_event_add_time_relative(exchange->gateway->event, &exchange->timer, CLOCK_MONOTONIC,
                               (uint64_t)delay_usec, 0, handler, exchange);
}

static int on_hangup(sd_event_source *source, int fd, uint32_t events, void *userdata) {
    Exchange *exchange = userdata;
    exchange->hangup = sd_event_source_disable_unref(exchange->hangup);
    exchange_cancel_call(exchange);
    job_wait_hang_up(exchange);
    exchange->stream_ended = true;
    exchange_refuse(exchange, MHD_HTTP_BAD_REQUEST, "the connection was closed while the request waited");
    return 0;
}

void exchange_watch_client(Exchange *exchange) {
    int fd = MHD_get_connection_info(exchange->connection, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd;
    setsockopt(fd, SOL_SOCKET, SO_KEEPALIVE, &(int){1}, sizeof(int));
    setsockopt(fd, IPPROTO_TCP, TCP_KEEPIDLE, &(int){PROBE_AFTER_S}, sizeof(int));
    setsockopt(fd, IPPROTO_TCP, TCP_KEEPINTVL, &(int){PROBE_EVERY_S}, sizeof(int));
    setsockopt(fd, IPPROTO_TCP, TCP_KEEPCNT, &(int){PROBES_MAX}, sizeof(int));
    /* The library does not watch a connection that is suspended. */
    sd_event_add_io(exchange->gateway->event, &exchange->hangup, fd, EPOLLRDHUP, on_hangup, exchange);
}

bool exchange_take_place(Exchange *exchange, WaitKind kind) {
    Gateway *gateway = exchange->gateway;
    const Bounds *bounds = &gateway->bounds;
    if (gateway->waits[kind] >= bounds->waits[kind] ||
        exchange->caller->waits[kind] >= bounds->waits_per_token[kind]) {
        CLEANUP(freep)
        char *message =
            string_format("%zu requests may wait%s at once, and %zu with one token", bounds->waits[kind],
                          kind == WAIT_RESULT ? " for a result" : "", bounds->waits_per_token[kind]);
        exchange_refuse(exchange, MHD_HTTP_TOO_MANY_REQUESTS, message);
        return false;
    }
    exchange->wait_kind = kind;
    gateway->waits[kind]++;
    exchange->caller->waits[kind]++;
    return true;
}

bool exchange_begin_waiting(Exchange *exchange) {
    if (!exchange_take_place(exchange, WAIT_POLL))
        return false;
    exchange_watch_client(exchange);
    return true;
}

void exchange_end_waiting(Exchange *exchange) {
    if (exchange->wait_kind != WAIT_NONE) {
        exchange->gateway->waits[exchange->wait_kind]--;
        exchange->caller->waits[exchange->wait_kind]--;
    }
    exchange->wait_kind = WAIT_NONE;
    exchange->hangup = sd_event_source_disable_unref(exchange->hangup);
}

void exchange_add_header(Exchange *exchange, const char *name, const char *value) {
    MHD_add_response_header(exchange->response, name, value);
}

void exchange_answer(Exchange *exchange, unsigned status, const char *type, struct MHD_Response *response) {
    if (exchange->response)
        MHD_destroy_response(exchange->response);
    exchange->status = status;
    exchange->response = must(response);
    exchange_add_header(exchange, "Content-Type", type);
    for (size_t i = 0; i < COUNT_OF(safety_headers); i++)
        exchange_add_header(exchange, safety_headers[i][0], safety_headers[i][1]);
    if (exchange->started > 0) {
        CLEANUP(freep) char *id = string_format("%lld", exchange->started);
        exchange_add_header(exchange, "Nigh-Job", id);
    }
    exchange_resume(exchange);
}

void exchange_answer_bytes(Exchange *exchange, const char *type, const char *bytes, size_t size) {
    exchange_answer(exchange, MHD_HTTP_OK, type,
                    MHD_create_response_from_buffer(size, (void *)bytes, MHD_RESPMEM_MUST_COPY));
}

void exchange_answer_json(Exchange *exchange, json_t *reply) {
    CLEANUP(freep) char *text = json_print(reply), *line = string_format("%s\n", text);
    exchange_answer_bytes(exchange, "application/json", line, strlen(line));
}

void exchange_refuse(Exchange *exchange, unsigned status, const char *message) {
    CLEANUP(freep) char *line = text_printable(message);
    json_auto_t *body = json_pack("{s:s}", "error", line);
    exchange_answer_json(exchange, body);
    exchange->status = status;
    if (status == MHD_HTTP_UNAUTHORIZED)
        exchange_add_header(exchange, "WWW-Authenticate",
                            exchange->user ? "Basic realm=\"nigh\"" : "Bearer realm=\"nigh\"");
    if (status == MHD_HTTP_TOO_MANY_REQUESTS || status == MHD_HTTP_SERVICE_UNAVAILABLE)
        exchange_add_header(exchange, "Retry-After", "1");
}
