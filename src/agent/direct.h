/* A connection on which one of nigh's commands sends frames. */
#pragma once

#include "agent/server.h"
#include "api/frame.h"

/* Takes over the client's socket, and reads what has come. The client may be gone afterwards. */
void direct_start(Client *client);
void direct_free(Direct *direct);
/* The error's name is "" for success. */
void direct_reply(Client *client, uint32_t serial, const char *error_name, const char *text);
