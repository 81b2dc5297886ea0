/* One request and its answer. Each step ends by answering, or by calling the agent with the next step. */
#pragma once

#include "gateway/gateway.h"

typedef struct Caller Caller;
typedef struct Exchange Exchange;
typedef struct JobWait JobWait;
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
    Link link;
    Caller *caller;     /* NULL without a token */
    WaitKind wait_kind; /* of the place that it has */
    bool dispatched, suspended;

    const Route *route;
    char *name; /* the path's variable part */
    char *token, *user;
    char *body;       /* from exchange_body() */
    size_t body_size; /* more than is kept, if it is too large */
    size_t received_bytes;
    Sieve sieve;
    json_t *request;

    json_t *awaited; /* AwaitResult's request, if it waits for a result */
    JobWait *job_wait;
    json_int_t started; /* the job, or 0 */
    unsigned pages;     /* of a list, that had no job */

    const char *call_method;
    char *call_text; /* until it is sent */
    Link of_turns;
    usec_t turn_began_at; /* 0 unless it has one */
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
/* Room for BODY_BYTES_MAX, which only a request with a body pays for. */
char *exchange_body(Exchange *exchange);
const char *exchange_header(const Exchange *exchange, const char *name);
bool exchange_accepts(const Exchange *exchange, const char *type);

void exchange_suspend(Exchange *exchange);
void exchange_resume(Exchange *exchange);
/* Replaces any earlier timer. The handler gets the exchange. */
void exchange_set_timer(Exchange *exchange, usec_t delay_usec, sd_event_time_handler_t handler);
/* Counts it among those that wait. Answers, and is false, if there is no room. */
bool exchange_take_place(Exchange *exchange, WaitKind kind);
/* Lets go when its client leaves. */
void exchange_watch_client(Exchange *exchange);
/* Both, for a long poll or a stream. */
bool exchange_begin_waiting(Exchange *exchange);
void exchange_end_waiting(Exchange *exchange);

/* Takes the response over. More headers may be added afterwards. */
void exchange_answer(Exchange *exchange, unsigned status, const char *type, struct MHD_Response *response);
void exchange_answer_bytes(Exchange *exchange, const char *type, const char *bytes, size_t size);
void exchange_answer_json(Exchange *exchange, json_t *reply);
void exchange_refuse(Exchange *exchange, unsigned status, const char *message);
void exchange_add_header(Exchange *exchange, const char *name, const char *value);

/* Calls a method with the exchange's token, in place of any call under way. A failure goes to on_failure. */
void exchange_call(Exchange *exchange, const char *method, const json_t *request, Step *step);
void exchange_cancel_call(Exchange *exchange);
/* Once it has its turn. */
void exchange_send_call(Exchange *exchange);
/* Passes the agent's reply to the step, or to on_failure. */
void exchange_take_reply(Exchange *exchange, sd_bus_message *message);
void exchange_fail_to_reach(Exchange *exchange, int r);
