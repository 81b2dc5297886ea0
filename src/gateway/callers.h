/* What each token has open, and its turns at the agent.
 *
 * A thousand waits can end together, and each then needs a call. So calls queue here, a few of a token's go
 * to the agent at once, and the tokens take turns. */
#pragma once

#include "gateway/exchange.h"

struct Caller {
    char *token;
    size_t requests, turns;
    size_t waits[WAIT_KIND_COUNT];
    List queue; /* of exchanges that want a turn */
    Link link;
};

/* Counts the exchange for its token. False if that has too many. */
bool caller_join(Exchange *exchange);
void caller_leave(Exchange *exchange);

/* exchange_send_call() follows, from the loop. */
void turn_request(Exchange *exchange);
/* Whether it has one, waits for one, or neither. */
void turn_release(Exchange *exchange);
