/* Has another host of the fleet run a method for a call, with the caller's rights.
 *
 * These work like fleet_ask(): they put the call off and return 0, and when it is run again they give 1 and
 * the reply, which the call owns, or the failure. They take the request. A failure of the method keeps its
 * code and message. -EHOSTUNREACH says that the host does not answer and -EHOSTDOWN that it has left the
 * fleet; both messages name it. */
#pragma once

#include "agent/fleet/link.h"

/* The method is one of those that relay_server.c lists, and its "id" or "ids" must be the fleet's. The host
 * may be this one. It runs the method on its local job, and tries no route. */
int relay_ask(Call *call, const char *host, const char *method, json_t *request, json_t **ret, Error *error);

#define DISPATCHER_PREFIX "dispatcher_"

/* Puts a question that changes nothing to the handler of that name, which begins with DISPATCHER_PREFIX, in
 * the nigh-fleet that dispatches. Nothing there checks the caller's rights, so check them first. */
int relay_ask_dispatcher(Call *call, const char *name, json_t *body, json_t **ret, Error *error);

/* So that the call can ask again. The host is NULL for the dispatcher. */
void relay_forget_answer(Call *call, const char *host, const char *method);

/* The host that serves a request answers within this time, and a long poll with what there is by then. */
#define RELAY_SERVE_USEC (15 * USEC_PER_SEC)
#define RELAY_POLL_USEC (5 * USEC_PER_SEC)
/* One user's requests that are open, on the host that asks and on the one that serves. */
#define RELAY_OPEN_MAX 256
