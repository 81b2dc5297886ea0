/* The routes. openapi.json describes the same ones. */
#pragma once

#include "gateway/exchange.h"

typedef enum Access {
    ACCESS_BEARER,
    ACCESS_BASIC,
    ACCESS_PUBLIC,
} Access;

struct Route {
    const char *verb;
    const char *path; /* with at most one {KEY}, whose value goes into the request */
    const char *method;
    Step *answer;
    void (*serve)(Exchange *exchange); /* if there is more to do than call the method */
    Access access;
};

/* Ends in an empty entry. */
extern const Route routes[];

/* Finds the route once the head has arrived, or refuses the request. The path is still escaped. */
void route_admit(Exchange *exchange, const char *verb, const char *path);
/* Once the body has arrived as well. */
void route_serve(Exchange *exchange);

/* Makes the agent's request of the path, the query and the body. */
int request_read(Exchange *exchange, Error *error);

void serve_events(Exchange *exchange);
void serve_owntracks(Exchange *exchange);
void serve_result(Exchange *exchange);
void serve_start(Exchange *exchange);
void serve_file(Exchange *exchange);
void serve_openapi(Exchange *exchange);
void answer_result(Exchange *exchange, json_t *reply);
