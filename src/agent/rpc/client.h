/* Who is on the other end of each connection, whether they may use the agent, and what they may see and hold.
 */
#pragma once

#include <systemd/sd-bus.h>

#include "agent/state/agent.h"
#include "agent/state/descriptors.h"

/* The largest batch with the largest environment, and room for what frames them. */
#define MESSAGE_BYTES_MAX ((size_t)80 << 20)

typedef struct FrameConnection FrameConnection;
typedef struct Refusal Refusal;
typedef struct Subscription Subscription;

typedef struct Client {
    Agent *agent;
    int fd; /* -1 on the system bus */
    sd_event_source *source;
    void (*serve)(struct Client *client); /* when the socket is ready */
    sd_bus *bus;                          /* one of these two, once it has spoken */
    FrameConnection *frames;
    Intake intake;        /* of sd-bus; the bytes are those of a message that is arriving */
    size_t message_bytes; /* of the last one that it completed */
    size_t unfinished_bytes, open_bytes, unsent_bytes; /* of an arriving frame, open calls, and replies */
    const char *name;  /* on the system bus, which it then shares; NULL on the socket */
    Identity identity; /* as of connect() */
    pid_t pid;
    bool is_gateway;     /* it can call nothing without a token */
    bool is_fleet;       /* it can only open the line to nigh-fleet */
    bool has_token;      /* it stands in for a token's owner */
    const char *subject; /* the only one that its token reaches, or NULL */
    uid_t *repliees;     /* a ring of the owners of a gateway's latest replies, or NULL */
    uint64_t reply_count;
    bool greeted, has_more, is_over;
    List calls;
    Refusal *refusal;
    Subscription *subscription;
    Link of_server;
} Client;

#define DEFAULT_GROUP "nigh"

/* Says who may connect, besides root and the agent's own user. */
void clients_open(Agent *agent, gid_t group, uid_t gateway, uid_t fleet);
/* Whether it is the account of the gateway or of nigh-fleet, which have no jobs. */
bool clients_reserve_uid(const Agent *agent, uid_t uid);
void clients_close(Agent *agent);
/* Notes what root's jobs get from the keeper, in case it is gone when root connects. */
uint64_t clients_job_capabilities(Agent *agent);
/* Handles one message from the system bus that has been read and still waits. */
void clients_catch_up(Agent *agent);
/* Serves other users' connections before this one's, until then. */
void clients_give_way(Agent *agent, uid_t uid, usec_t until);
/* Whether its user and groups may use the agent. */
bool clients_admit_identity(const Agent *agent, const Identity *identity);

Client *client_new(Agent *agent);
/* Applies the rules for who may connect to its identity and pid, and sets its refusal if they are against it.
 * The pidfd may be -1. */
void client_admit(Client *client, int pidfd);
/* The same on the socket. One that is refused is kept to be told why; this fails if there is no room for
 * that. */
int client_admit_peer(Client *client);
void client_free(Client *client);
/* The same, and it cancels the jobs of the client's `nigh run`. */
void client_drop(Client *client);
/* Fails with the reason if the connection was refused. One that only found no room may still call what makes
 * room, such as Cancel. The method is NULL while it is not known. */
int client_check_admitted(Client *client, const char *method, Error *error);
/* Whether its user's connections may hold what they do, and that much more. */
int client_check_memory(const Client *client, size_t more_bytes, Error *error);

#define GATEWAY_UNREAD_REPLIES_MAX 8192
/* Of a connection that speaks D-Bus. */
uint64_t client_unread_replies(const Client *client);
/* Whose tokens' replies a gateway has yet to read. The owner is EVERY_USER for a reply to no token. */
void client_note_reply(Client *client, uid_t owner);
size_t client_count_unread(const Client *client, uid_t owner);
/* For a token that is limited to a subject: refuses another, and fills it in for NULL. */
int client_confine_subject(const Client *client, char **subject, Error *error);

#define BROKER "org.freedesktop.DBus"

static inline bool message_is_from_broker(sd_bus_message *message) {
    return streq(sd_bus_message_get_sender(message) ?: "", BROKER);
}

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

/* Whether it may learn how much other users hold and wait for. */
static inline bool client_may_see_queue(const Client *client) {
    return client_is_root(client) || (client->agent->config.queue_visible && !client->has_token);
}

/* Its tasks need not have one subject. */
static inline bool client_may_see_array(const Client *client, uid_t owner) {
    return client_may_see(client, owner) && !client->subject;
}

/* Whose things the client sees. */
static inline uid_t client_scope(const Client *client) {
    return client_is_root(client) ? EVERY_USER : client->identity.uid;
}
