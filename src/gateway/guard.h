/* What a request must pass before the agent hears of it. Each check that is false has answered. */
#pragma once

#include "gateway/exchange.h"

bool guard_rate(Exchange *exchange);
/* Refuses what a page of another site made a browser send. */
bool guard_site(Exchange *exchange, bool is_page);
/* Sets the token, and with Basic the user. Only the agent can tell whether they are good. */
bool guard_credentials(Exchange *exchange, bool basic);
bool guard_room(Exchange *exchange);
bool guard_body_size(Exchange *exchange);

/* Tells guard_rate() of a token that was accepted. */
void guard_note_answer(const Exchange *exchange);
