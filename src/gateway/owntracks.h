/* Where a request of the OwnTracks app is treated unlike others, before its route serves it. */
#pragma once

#include "gateway/exchange.h"

/* Room for a phone's photo, in base64. */
#define OWNTRACKS_BYTES_MAX ((size_t)64 << 20)

bool owntracks_is_route(const Exchange *exchange);
/* Adds a piece to the body, in which a long string such as a photo becomes an empty one. */
void owntracks_take_body(Exchange *exchange, const char *data, size_t size);
/* In place of a refusal's status, one after which the app tries again if that can help. */
unsigned owntracks_status(unsigned status);
