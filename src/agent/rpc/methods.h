/* From requests to the methods of docs/api.md. Each module has a table of its own, and a method's row says
 * what it takes and who may call it. */
#pragma once

#include "agent/rpc/call.h"

#define OPEN_CALLS_MAX 16
#define OPEN_CALLS_REFUSAL "a connection can have %d calls open at once"

/* What a token needs to call a method. */
typedef enum Scope {
    SCOPE_NONE, /* no token can */
    SCOPE_CONTEXT,
    SCOPE_READ,
    SCOPE_START,
    SCOPE_CONTROL,
    SCOPE_METRICS,
} Scope;

typedef struct Method {
    const char *name;
    int (*run)(Call *call, const json_t *request, Error *error);
    const char *const *keys; /* of its request; NULL if it takes jobs and their origin instead */
    Scope scope;
    const char
        *administers; /* if only root and the agent's user may call it: what others are told they cannot do */
    bool makes_room;  /* it ends or steers what connections wait for, so a bound on connections must not shut
                         it out */
    bool writes;      /* to the store, and not only by way of the core */
    bool takes_stdio, takes_token, gives_file, needs_bus;
} Method;

/* A fleet's part in a method. It does what a method does, or returns ROUTE_ON. Then the next module's route
 * is tried, and last the method itself. It may first change the request, which the call keeps if it is put
 * off, or set the call's `fleet.amend`. */
typedef struct Route {
    const char *method;
    int (*run)(Call *call, json_t *request, Error *error);
} Route;

#define ROUTE_ON 2

/* NULL if there is none. */
const Method *method_find(const Agent *agent, const char *name);

/* The caller frees it. The handler finds the client, and passes the message to methods_call(). */
sd_bus_vtable *methods_describe(const Agent *agent, sd_bus_message_handler_t on_call);
/* Takes the frame. */
void methods_call(Client *client, Request whole);
/* For WithToken: runs another method as part of the same call. */
int methods_run(Call *call, const char *name, const json_t *request, Error *error);

/* Runs again each call that was put off in this list. One that is put off anew stays for the next time. */
void calls_resume(List *queue);
void call_resume(Call *call);
