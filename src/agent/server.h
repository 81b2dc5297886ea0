/* The agent's socket, and who is on the other end of each connection. */
#pragma once

#include <systemd/sd-bus.h>

#include "agent/agent.h"

typedef struct Refusal Refusal;
typedef struct Subscription Subscription;

typedef struct Client {
    Agent *agent;
    sd_bus *bus;
    sd_event_source *first_read;
    const char *name;  /* on the system bus, which it then shares; NULL on the socket */
    Identity identity; /* as of connect() */
    pid_t pid;
    bool is_gateway;     /* it can call nothing without a token */
    bool has_token;      /* it stands in for a token's owner */
    const char *subject; /* the only one that its token reaches, or NULL */
    uid_t *repliees;     /* a ring of the owners of a gateway's latest replies, or NULL */
    uint64_t reply_count;
    bool greeted;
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

/* Whose tokens' replies a gateway has yet to read. The owner is EVERY_USER for a reply to no token. */
void client_note_reply(Client *client, uid_t owner);
size_t client_count_unread(const Client *client, uid_t owner);
/* For a token that is limited to a subject: refuses another, and fills it in for NULL. */
int client_confine_subject(const Client *client, char **subject, Error *error);

static inline bool message_is_disconnection(sd_bus_message *message) {
    return sd_bus_message_is_signal(message, "org.freedesktop.DBus.Local", "Disconnected") > 0;
}

static inline bool client_is_root(const Client *client) {
    return client->identity.uid == 0 && !client->has_token;
}

static inline bool client_may_see(const Client *client, uid_t owner) {
    return client_is_root(client) || client->identity.uid == owner;
}

/* For what belongs to a subject, or to none for NULL. */
static inline bool client_may_see_subject(const Client *client, uid_t owner, const char *subject) {
    return client_may_see(client, owner) && (!client->subject || streq(client->subject, subject ?: ""));
}

static inline bool client_may_see_live_job(const Client *client, const Job *job) {
    return client_may_see_subject(client, job->user->uid, job->window ? job->window->subject->name : NULL);
}

/* Whose things the client sees. */
static inline uid_t client_scope(const Client *client) {
    return client_is_root(client) ? EVERY_USER : client->identity.uid;
}
