/* The routes that can wait for a job's result: the result's own, and the start of a template. */
#include "format/units.h"
#include "gateway/job_waits.h"
#include "gateway/routes.h"

/* Takes "wait" and "hangup" out of the request. If it is to wait, it gets a place and `awaited`. False once
 * it has been refused. */
static bool read_wait(Exchange *exchange) {
    json_t *request = exchange->request;
    CLEANUP(freep) char *hangup = NULL;
    bool waits = false;
    int keeps = false;
    Error error;
    int r = json_get_boolean(request, "wait", &waits, &error);
    if (r >= 0 && (r = json_get_bytes(request, "hangup", &hangup, &error)) > 0 &&
        (r = parse_choice(hangup, STRINGS("out", "keep"), &keeps, &error)) < 0)
        error_prefix(&error, r, "hangup");
    if (r >= 0 && hangup && !waits)
        r = error_set(&error, EINVAL, "hangup is only for a request with wait=true");
    if (r < 0) {
        exchange_refuse(exchange, MHD_HTTP_BAD_REQUEST, error.message);
        return false;
    }
    for (const char *const *key = STRINGS("wait", "hangup", "await"); *key; key++)
        json_object_del(request, *key);
    exchange->awaited = waits ? must(json_pack("{s:b}", "keep", keeps)) : NULL;
    return !waits || exchange_take_place(exchange, WAIT_RESULT);
}

static void refuse_unsuccessful(Exchange *exchange, json_t *outcome) {
    const char *state = json_string_value(json_object_get(outcome, "state")) ?: "";
    CLEANUP(freep)
    char *message =
        string_format("job %lld %s%s: %s", json_integer_value(json_object_get(outcome, "id")),
                      streq(state, "failed") ? "" : "was ", state,
                      json_string_value(json_object_get(outcome, "reason")) ?: "it has no result");
    json_auto_t *body = must(json_pack("{s:s, s:O}", "error", message, "job", outcome));
    exchange_answer_json(exchange, body);
    exchange->status = MHD_HTTP_CONFLICT;
}

static void on_job_ended(Exchange *exchange, json_t *reply) {
    json_t *failure = json_array_get(json_object_get(reply, "failures"), 0);
    exchange_end_waiting(exchange);
    if (failure)
        refuse_unsuccessful(exchange, failure);
    else
        exchange_call(exchange, "OpenResult", exchange->request, answer_result);
}

/* The request is OpenResult's by now. */
static void await_result(Exchange *exchange) {
    json_object_set(exchange->awaited, "id", json_object_get(exchange->request, "id"));
    exchange_watch_client(exchange);
    job_wait_begin(exchange, exchange->awaited, on_job_ended);
}

void serve_result(Exchange *exchange) {
    Error error;
    if (!read_wait(exchange))
        return;
    /* Now, since a misspelt "hangup" would otherwise show only after the wait. */
    if (json_check_keys(exchange->request, STRINGS("id"), &error) < 0)
        exchange_refuse(exchange, MHD_HTTP_BAD_REQUEST, error.message);
    else if (exchange->awaited)
        await_result(exchange);
    else
        exchange_call(exchange, "OpenResult", exchange->request, answer_result);
}

/* A client that has left by now is noticed here, when there is a job to put out. */
static void on_started(Exchange *exchange, json_t *reply) {
    exchange->started = json_integer_value(json_object_get(reply, "id"));
    if (!exchange->awaited) {
        exchange_answer_json(exchange, reply);
        return;
    }
    json_decref(exchange->request);
    exchange->request = must(json_pack("{s:I}", "id", exchange->started));
    await_result(exchange);
}

void serve_start(Exchange *exchange) {
    const char *key = exchange_header(exchange, "Idempotency-Key");
    if (!read_wait(exchange))
        return;
    if (key)
        json_put_bytes(exchange->request, "key", key);
    if (exchange->awaited)
        json_object_set(exchange->request, "await", exchange->awaited);
    exchange_call(exchange, "StartTemplate", exchange->request, on_started);
}
