/* Server-sent events. The next page is asked for only when the last is written, so a slow reader costs one
 * page of memory, and the agent checks the token again for each. */
#include "gateway/routes.h"

#define BLOCK_BYTES 16384
#define RETRY_USEC (250 * USEC_PER_MSEC)

/* Only while nothing is left to write. Takes the text over. */
static void send_text(Exchange *exchange, char *text) {
    free(exchange->stream);
    exchange->stream = text;
    exchange->stream_size = strlen(text);
    exchange->stream_sent = 0;
    exchange_resume(exchange);
}

static void send_page(Exchange *exchange, json_t *page) {
    char *text = NULL;
    size_t size, i;
    FILE *out = must(open_memstream(&text, &size));
    if (json_is_true(json_object_get(page, "missed")))
        fputs("data: {\"type\":\"missed\"}\n\n", out);
    json_t *events = json_object_get(page, "events"), *event;
    json_array_foreach (events, i, event) {
        CLEANUP(freep) char *line = json_print(event);
        fprintf(out, "id: %lld\ndata: %s\n\n", json_integer_value(json_object_get(event, "sequence")), line);
    }
    if (json_array_size(events) == 0)
        fputs(":\n\n", out);
    fclose(out);
    json_object_set(exchange->request, "after", json_object_get(page, "next"));
    send_text(exchange, text);
}

/* A comment keeps proxies from closing a quiet stream. */
static int on_quiet(sd_event_source *source, uint64_t now, void *exchange) {
    exchange_cancel_call(exchange);
    send_text(exchange, string_copy(":\n\n"));
    return 0;
}

static void on_stream_failure(Exchange *exchange, unsigned status, const char *message) {
    if (status == MHD_HTTP_SERVICE_UNAVAILABLE) {
        exchange_set_timer(exchange, RETRY_USEC, on_quiet);
        return;
    }
    json_auto_t *body = json_pack("{s:s}", "error", message);
    CLEANUP(freep) char *line = json_print(body);
    exchange->stream_ended = true;
    send_text(exchange, string_format("event: error\ndata: %s\n\n", line));
}

static ssize_t read_stream(void *userdata, uint64_t position, char *buffer, size_t room) {
    Exchange *exchange = userdata;
    size_t size = MIN(room, exchange->stream_size - exchange->stream_sent);
    if (size > 0) {
        memcpy(buffer, exchange->stream + exchange->stream_sent, size);
        exchange->stream_sent += size;
        return (ssize_t)size;
    }
    if (exchange->stream_ended || exchange->gateway->stopping)
        return MHD_CONTENT_READER_END_OF_STREAM;
    exchange_suspend(exchange);
    exchange_call(exchange, "Events", exchange->request, send_page);
    if (exchange->bus)
        exchange_set_timer(exchange, WAIT_USEC, on_quiet);
    return 0;
}

static void begin_stream(Exchange *exchange, json_t *page) {
    if (!exchange_begin_waiting(exchange))
        return;
    exchange->on_failure = on_stream_failure;
    json_object_set_new(exchange->request, "wait", json_true());
    exchange_answer(
        exchange, MHD_HTTP_OK, "text/event-stream",
        MHD_create_response_from_callback(MHD_SIZE_UNKNOWN, BLOCK_BYTES, read_stream, exchange, NULL));
    send_page(exchange, page);
}

/* The first call does not wait, so that a refusal can still be the status. */
void serve_events(Exchange *exchange) {
    const char *last = exchange_header(exchange, "Last-Event-ID");
    if (last)
        json_object_set_new(exchange->request, "after", json_integer(strtoll(last, NULL, 10)));
    json_object_del(exchange->request, "wait");
    exchange_call(exchange, "Events", exchange->request, begin_stream);
}
