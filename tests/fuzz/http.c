#include "http.h"

#include "format/condition.h"
#include "fuzz.h"
#include "gateway/job_waits.h"
#include "gateway/routes.h"

static Gateway gateway = {.settings.requests_per_s = INT32_MAX};
static struct iovec body;

/* The agent's stand-in answers each call at once, so none is ever open. */
void exchange_cancel_call(Exchange *exchange) {
}

void exchange_send_call(Exchange *exchange) {
}

void job_wait_hang_up(Exchange *exchange) {
}

void job_wait_drop(Exchange *exchange) {
}

static bool takes_context(json_t *context) {
    const char *key;
    json_t *value;
    json_object_foreach (context, key, value) {
        CLEANUP(fact_clear) Fact fact = {};
        if (fact_parse(key, json_string_value(value) ?: "", &fact, &error) < 0)
            return false;
    }
    return true;
}

void exchange_call(Exchange *exchange, const char *method, const json_t *request, Step *step) {
    json_auto_t *token = json_string(exchange->token), *reply = json_object();
    REQUIRE(token != NULL);
    CLEANUP(freep) char *text = json_print(request ?: reply);
    if (!streq(method, "Whoami") && !streq(method, "SetContext"))
        exchange->on_failure(exchange, MHD_HTTP_NOT_FOUND, text);
    else if (takes_context(json_object_get(request, "context")))
        step(exchange, reply);
    else
        exchange->on_failure(exchange, MHD_HTTP_BAD_REQUEST, error.message);
}

void job_wait_begin(Exchange *exchange, json_t *request, Step *step) {
    exchange_call(exchange, "AwaitResult", request, step);
}

static enum MHD_Result on_request(void *unused, struct MHD_Connection *connection, const char *path,
                                  const char *verb, const char *version, const char *data, size_t *size,
                                  void **context) {
    Exchange *exchange = exchange_new(&gateway, connection);
    route_admit(exchange, verb, path);
    exchange->body_size = body.iov_len;
    memcpy(exchange->body, body.iov_base, MIN(body.iov_len, BODY_BYTES_MAX));
    if (!exchange->response)
        route_serve(exchange);
    REQUIRE(exchange->response && exchange->status < MHD_HTTP_INTERNAL_SERVER_ERROR);
    exchange_free(exchange);
    return MHD_NO;
}

static size_t keep_escapes(void *unused, struct MHD_Connection *connection, char *text) {
    return strlen(text);
}

void fuzz_http(const char *text, size_t size) {
    static struct MHD_Daemon *daemon;
    if (!daemon) {
        REQUIRE(sd_event_new(&gateway.event) >= 0);
        daemon = must(MHD_start_daemon(MHD_USE_NO_LISTEN_SOCKET, 0, NULL, NULL, on_request, NULL,
                                       MHD_OPTION_UNESCAPE_CALLBACK, keep_escapes, NULL, MHD_OPTION_END));
    }
    const char *gap = memmem(text, size, "\n\n", 2);
    if (!gap)
        return;
    size_t head_size = (size_t)(gap + 2 - text);
    body = (struct iovec){(char *)text + head_size, size - head_size};

    int fds[2];
    REQUIRE(socketpair(AF_UNIX, SOCK_STREAM, 0, fds) == 0);
    CLEANUP(closep) int client = fds[1];
    REQUIRE(write(client, text, head_size) == (ssize_t)head_size && shutdown(client, SHUT_WR) == 0);
    const Address address = {.v4 = {.sin_family = AF_INET}};
    REQUIRE(MHD_add_connection(daemon, fds[0], &address.any, sizeof(address.v4)) == MHD_YES);
    do
        MHD_run(daemon);
    while (MHD_get_daemon_info(daemon, MHD_DAEMON_INFO_CURRENT_CONNECTIONS)->num_connections > 0);
}
