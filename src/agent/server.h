/* The agent's socket, and who is on the other end of each connection. */
#pragma once

#include <systemd/sd-bus.h>

#include "agent/agent.h"

typedef struct Client {
    Agent *agent;
    sd_bus *bus;
    Identity identity; /* as of connect() */
    pid_t pid;
    List calls;
    Link of_server;
} Client;

/* Binds the socket, or takes the one that was passed. Connections wait until server_listen(). */
int server_open(Agent *agent, Server **ret, Error *error);
int server_listen(Server *server, Error *error);
/* Removes the socket, unless it was passed; connections stay. */
void server_unlisten(Server *server);
void server_free(Server *server);

static inline bool client_is_root(const Client *client) {
    return client->identity.uid == 0;
}

static inline bool client_may_see(const Client *client, uid_t owner) {
    return client_is_root(client) || client->identity.uid == owner;
}

/* Whose things the client sees. */
static inline uid_t client_scope(const Client *client) {
    return client_is_root(client) ? EVERY_USER : client->identity.uid;
}
