/* The agent's socket, and who is on the other end of each connection. */
#pragma once

#include <systemd/sd-bus.h>

#include "agent/agent.h"

typedef struct Refusal Refusal;
typedef struct Subscription Subscription;

typedef struct Client {
    Agent *agent;
    sd_bus *bus;
    const char *name;  /* on the system bus, which it then shares; NULL on the socket */
    Identity identity; /* as of connect() */
    pid_t pid;
    List calls;
    Refusal *refusal;
    Subscription *subscription;
    Link of_server;
} Client;

/* Binds the socket, or takes the one that was passed. Connections wait until server_listen(). */
int server_open(Agent *agent, Server **ret, Error *error);
int server_listen(Server *server, Error *error);
/* Removes the socket, unless it was passed; connections stay. */
void server_unlisten(Server *server);
void server_free(Server *server);

Client *client_new(Agent *agent);
/* Applies the rules for who may connect to its identity and pid. The pidfd may be -1. */
int client_admit(Client *client, int pidfd, Error *error);
void client_free(Client *client);

static inline bool message_is_disconnection(sd_bus_message *message) {
    return sd_bus_message_is_signal(message, "org.freedesktop.DBus.Local", "Disconnected") > 0;
}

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
