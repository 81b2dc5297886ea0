/* The agent's socket, and its place on the system bus. Each connection becomes a client. */
#pragma once

#include "agent/state/agent.h"

/* Binds the socket, or takes the one that was passed. Connections wait until server_listen(). */
int server_open(Agent *agent, Error *error);
int server_listen(Agent *agent, Error *error);
/* Removes the socket, unless it was passed; connections stay. */
void server_unlisten(Agent *agent);
/* Ends every connection, and with it every call. */
void server_close(Agent *agent);
