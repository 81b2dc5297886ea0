/* A connection on which a client speaks D-Bus to the agent, with no broker. */
#pragma once

#include "agent/rpc/client.h"

/* The caller frees it. */
sd_bus_vtable *socket_bus_describe(const Agent *agent);
/* Takes over the client's socket. The client is gone if that fails. */
void socket_bus_start(Client *client, sd_id128_t server_id, const sd_bus_vtable *vtable);
