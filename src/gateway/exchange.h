/* One request and its answer. Each step ends by answering, or by calling the agent with the next step. */
#pragma once

#include "gateway/gateway.h"

typedef struct Exchange Exchange;
typedef struct Route Route;

/* The reply stays the caller's. */
typedef void Step(Exchange *exchange, json_t *reply);

/* Where in its JSON a body stands, for one that is not kept whole. */
typedef struct Sieve {
    bool in_string, escaped;
    size_t string_bytes;
} Sieve;

struct Exchange {
    Gateway *gateway;
    struct MHD_Connection *connection;
    Link link, of_waiters;
    List *waiters; /* that it is among, if any */
    bool dispatched, suspended;

    const Route *route;
    char *name; /* the path's variable part */
    char *token, *user;
    char body[BODY_BYTES_MAX];
    size_t body_size; /* more than is kept, if it is too large */
    size_t received_bytes;
    Sieve sieve;
    json_t *request;

    sd_bus *bus;
    Step *step;
    void (*on_failure)(Exchange *exchange, unsigned status, const char *message);
    int reply_fd;
    sd_event_source *timer, *hangup;

    unsigned status;
    struct MHD_Response *response;

    /* Server-sent events that are yet to be written. */
    char *stream;
    size_t stream_size, stream_sent;
    bool stream_ended;
};

Exchange *exchange_new(Gateway *gateway, struct MHD_Connection *connection);
void exchange_free(Exchange *exchange);
const char *exchange_header(const Exchange *exchange, const char *name);
bool exchange_accepts(const Exchange *exchange, const char *type);

void exchange_suspend(Exchange *exchange);
void exchange_resume(Exchange *exchange);
/* Replaces any earlier timer. The handler gets the exchange. */
void exchange_set_timer(Exchange *exchange, usec_t delay_usec, sd_event_time_handler_t handler);
/* Counts it among the waiters, and lets go when its client leaves. Answers, and is false, if there is no
 * room. */
bool exchange_begin_waiting(Exchange *exchange);
/* The same, among those that wait for a result. */
bool exchange_begin_awaiting_result(Exchange *exchange);
void exchange_end_waiting(Exchange *exchange);

/* Takes the response over. More headers may be added afterwards. */
void exchange_answer(Exchange *exchange, unsigned status, const char *type, struct MHD_Response *response);
void exchange_answer_bytes(Exchange *exchange, const char *type, const char *bytes, size_t size);
void exchange_answer_json(Exchange *exchange, json_t *reply);
void exchange_refuse(Exchange *exchange, unsigned status, const char *message);
void exchange_add_header(Exchange *exchange, const char *name, const char *value);

/* Calls a method with the exchange's token, in place of any call under way. A failure goes to on_failure. */
void exchange_call(Exchange *exchange, const char *method, const json_t *request, Step *step);
/* The same, with no bound on the time that the answer takes. */
void exchange_hold_call(Exchange *exchange, const char *method, const json_t *request, Step *step);
void exchange_cancel_call(Exchange *exchange);
