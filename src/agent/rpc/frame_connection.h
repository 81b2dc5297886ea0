/* A connection on which one of nigh's commands sends frames. */
#pragma once

#include "agent/rpc/client.h"

/* Takes over the client's socket, and reads what has come. The client may be gone afterwards. */
void frame_connection_start(Client *client);
void frame_connection_free(FrameConnection *frames);
/* The error's name is "" for success. */
void frame_connection_reply(Client *client, uint32_t serial, const char *error_name, const char *text);
