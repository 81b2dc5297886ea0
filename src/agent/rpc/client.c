#include "agent/rpc/client.h"

#include <inttypes.h>
#include <sys/resource.h>
#include <sys/socket.h>

#include "agent/rpc/frame_connection.h"
#include "agent/rpc/methods.h"
#include "agent/rpc/peer.h"
#include "agent/rpc/subscription.h"
#include "agent/state/module.h"

/* Connections leave a quarter of the descriptors, up to this many, for the jobs that they may be waiting for.
 */
#define SPARE_DESCRIPTORS 128

/* What one user's connections may hold together, in calls that are arriving or open and in replies left
 * unread. A connection that holds little is heard even so. */
#define HELD_BYTES_MAX ((size_t)256 << 20)
#define HELD_BYTES_FREE ((size_t)64 << 10)

/* A refused connection is kept until its first call, to be told why, or for as long as it makes calls that
 * make room. Past these bounds a new one takes the place of another. */
#define REFUSED_MAX 64
#define REFUSED_OF_USER_MAX 16
#define REFUSED_USEC (5 * USEC_PER_SEC)

#ifndef SO_PEERPIDFD
#define SO_PEERPIDFD 77 /* Linux 6.5 */
#endif

struct Refusal {
    int code;
    Error error;
    sd_event_source *timer;
};

typedef struct Clients {
    List admitted, refused;
    gid_t group;
    uid_t gateway, fleet;
    uint64_t job_capabilities; /* the keeper's, when one was last seen */
    sd_event_source *pardon;
} Clients;

void clients_open(Agent *agent, gid_t group, uid_t gateway, uid_t fleet) {
    *agent->clients =
        (Clients){.group = group, .gateway = gateway, .fleet = fleet, .job_capabilities = UINT64_MAX};
}

bool clients_reserve_uid(const Agent *agent, uid_t uid) {
    return uid == agent->clients->gateway || uid == agent->clients->fleet;
}

static List *list_of(const Client *client) {
    Clients *clients = client->agent->clients;
    return client->refusal ? &clients->refused : &clients->admitted;
}

Client *client_new(Agent *agent) {
    Client *client = NEW(Client);
    *client = (Client){.agent = agent, .fd = -1};
    return client;
}

void client_free(Client *client) {
    if (!client)
        return;
    list_foreach (Call, call, &client->calls, of_client) {
        call_free(call);
    }
    subscription_end(client);
    list_remove(list_of(client), &client->of_server);
    if (!client->name)
        sd_bus_close_unref(client->bus);
    descriptors_end_intake(&client->intake);
    frame_connection_free(client->frames);
    if (client->refusal)
        sd_event_source_disable_unref(client->refusal->timer);
    free(client->refusal);
    free(client->repliees);
    sd_event_source_disable_unref(client->source);
    closep(&client->fd);
    free(client->identity.groups);
    free(client);
}

void client_drop(Client *client) {
    MODULES_CALL(client->agent, client_gone, client);
    client_free(client);
}

static bool is_lack_of_room(int code) {
    return code == -EDQUOT || code == -EMFILE;
}

static bool is_barred(const Client *client) {
    return client->refusal && !is_lack_of_room(client->refusal->code);
}

static size_t held_bytes(const Client *client) {
    return client->unfinished_bytes + client->open_bytes + client->unsent_bytes + client->intake.bytes +
           client->intake.descriptors * DESCRIPTOR_BYTES;
}

static size_t held_by_user(const List *list, uid_t uid) {
    size_t bytes = 0;
    list_foreach (Client, client, list, of_server) {
        bytes += client->identity.uid == uid ? held_bytes(client) : 0;
    }
    return bytes;
}

int client_check_memory(const Client *client, size_t more_bytes, Error *error) {
    if (held_bytes(client) + more_bytes <= HELD_BYTES_FREE)
        return 0;
    const Clients *clients = client->agent->clients;
    uid_t uid = client->identity.uid;
    size_t bytes = more_bytes + held_by_user(&clients->admitted, uid) + held_by_user(&clients->refused, uid);
    if (is_barred(client) || bytes > HELD_BYTES_MAX)
        return error_set(error, EDQUOT,
                         "your connections may hold %zu MiB of unfinished calls and unread replies; try "
                         "again when the others are done",
                         HELD_BYTES_MAX >> 20);
    return 0;
}

static bool makes_room(const Agent *agent, const char *name) {
    const Method *method = method_find(agent, name);
    return method && method->makes_room;
}

int client_check_admitted(Client *client, const char *method, Error *error) {
    const Refusal *refusal = client->refusal;
    if (!refusal)
        return 0;
    if (is_barred(client) || (method && !makes_room(client->agent, method))) {
        *error = refusal->error;
        return refusal->code;
    }
    if (method && refusal->timer) {
        sd_event_source_set_time_relative(refusal->timer, REFUSED_USEC);
        list_remove(list_of(client), &client->of_server);
        list_append(list_of(client), &client->of_server);
    }
    return 0;
}

int client_confine_subject(const Client *client, char **subject, Error *error) {
    if (!*subject)
        *subject = string_copy(client->subject);
    else if (client->subject && !streq(*subject, client->subject))
        return error_set(error, EPERM, "this token reaches only the subject %s", client->subject);
    return 0;
}

bool clients_admit_identity(const Agent *agent, const Identity *identity) {
    const Clients *clients = agent->clients;
    bool allowed = identity->uid == 0 || identity->uid == geteuid() || identity->gid == clients->group;
    for (size_t i = 0; i < identity->group_count; i++)
        allowed |= identity->groups[i] == clients->group;
    return allowed;
}

static int64_t count_of_user(const List *list, uid_t uid) {
    int64_t count = 0;
    list_foreach (Client, client, list, of_server) {
        count += client->identity.uid == uid;
    }
    return count;
}

uint64_t clients_job_capabilities(Agent *agent) {
    if (agent->keeper)
        process_capabilities(keeper_link_info(agent->keeper)->pid, &agent->clients->job_capabilities);
    return agent->clients->job_capabilities;
}

static bool needs_root_check(const Client *client) {
    return client_is_root(client) && geteuid() == 0;
}

static int check_identity(Client *client, int pidfd, Error *error) {
    Clients *clients = client->agent->clients;
    uid_t uid = client->identity.uid;
    client->is_gateway = uid == clients->gateway;
    client->is_fleet = uid == clients->fleet;
    if (!clients_reserve_uid(client->agent, uid) && !clients_admit_identity(client->agent, &client->identity))
        return geteuid() != 0 ? error_set(error, EPERM, "this agent serves only user %u", geteuid())
                              : error_set(error, EPERM,
                                          "only members of the group %s may use this agent; join it and "
                                          "log in again",
                                          client->agent->config.group ?: DEFAULT_GROUP);
    return needs_root_check(client)
               ? peer_check_root(client->pid, pidfd, clients_job_capabilities(client->agent), error)
               : 0;
}

static int check_room(const Client *client, Error *error) {
    /* A new descriptor has the lowest free number. */
    struct rlimit files;
    getrlimit(RLIMIT_NOFILE, &files);
    if (client->fd >= 0 && (rlim_t)client->fd >= files.rlim_cur - MIN(files.rlim_cur / 4, SPARE_DESCRIPTORS))
        return error_set(
            error, EMFILE,
            "the agent is short of descriptors (its limit is %ju); try again when other commands "
            "have ended",
            (uintmax_t)files.rlim_cur);
    uid_t uid = client->identity.uid;
    int64_t connections_max = agent_limits(client->agent, uid)->connections_max;
    /* The gateway's calls count for their tokens' owners, none of whom may use up the others' room. */
    if (!client->is_gateway && count_of_user(&client->agent->clients->admitted, uid) >= connections_max)
        return error_set(error, EDQUOT,
                         "you may have %" PRId64 " connections to the agent (connections-max); end a `nigh "
                         "run`, `wait` or `logs` first, or cancel its job",
                         connections_max);
    return 0;
}

void client_admit(Client *client, int pidfd) {
    Refusal refusal = {};
    refusal.code = check_identity(client, pidfd, &refusal.error) ?: check_room(client, &refusal.error);
    if (refusal.code == 0) {
        list_append(&client->agent->clients->admitted, &client->of_server);
        return;
    }
    client->refusal = NEW(Refusal);
    *client->refusal = refusal;
}

static void admit_peer(Client *client) {
    CLEANUP(closep) int pidfd = -1;
    if (!needs_root_check(client) ||
        getsockopt(client->fd, SOL_SOCKET, SO_PEERPIDFD, &pidfd, &(socklen_t){sizeof(pidfd)}) == 0 ||
        errno == ENOPROTOOPT) {
        client_admit(client, pidfd);
        return;
    }
    client->refusal = NEW(Refusal);
    error_errno(&client->refusal->error, -errno, "cannot find the process that connected");
    client->refusal->code = -EPERM;
}

static int on_refusal_expired(sd_event_source *source, uint64_t now, void *userdata) {
    Client *client = userdata;
    if (client->calls.count == 0) {
        client_free(client);
        return 0;
    }
    sd_event_source_set_time_relative(source, REFUSED_USEC);
    return sd_event_source_set_enabled(source, SD_EVENT_ONESHOT);
}

/* The longest silent of the user who has the most, or of this one unless that is EVERY_USER. Root's stay
 * while a call is open, since a shutdown takes time. */
static Client *choose_evicted(const Clients *clients, uid_t uid) {
    Client *chosen = NULL;
    int64_t most = 0;
    list_foreach (Client, client, &clients->refused, of_server) {
        int64_t count = count_of_user(&clients->refused, client->identity.uid);
        bool is_busy = client->calls.count > 0 && client_is_root(client);
        if ((uid == EVERY_USER || uid == client->identity.uid) && !is_busy && count > most) {
            chosen = client;
            most = count;
        }
    }
    return chosen;
}

static int hold_refused(Clients *clients, Client *client) {
    uid_t uid = client->identity.uid;
    bool user_is_full = count_of_user(&clients->refused, uid) >= REFUSED_OF_USER_MAX;
    if (user_is_full || clients->refused.count >= REFUSED_MAX) {
        Client *evicted = is_barred(client) ? NULL : choose_evicted(clients, user_is_full ? uid : EVERY_USER);
        if (!evicted)
            return client->refusal->code;
        client_free(evicted);
    }
    list_append(&clients->refused, &client->of_server);
    return sd_event_add_time_relative(client->agent->event, &client->refusal->timer, CLOCK_MONOTONIC,
                                      REFUSED_USEC, 0, on_refusal_expired, client);
}

static int on_pardon(sd_event_source *source, uint64_t now, void *userdata) {
    Clients *clients = userdata;
    clients->pardon = sd_event_source_disable_unref(clients->pardon);
    list_foreach (Client, client, &clients->admitted, of_server) {
        if (client->source)
            sd_event_source_set_priority(client->source, SD_EVENT_PRIORITY_NORMAL);
    }
    return 0;
}

/* The loop takes connections in turn, so others would wait for a slow call on each of this user's. */
void clients_give_way(Agent *agent, uid_t uid, usec_t until) {
    Clients *clients = agent->clients;
    if (!clients->pardon && sd_event_add_time(agent->event, &clients->pardon, CLOCK_MONOTONIC,
                                              (uint64_t)until, 1, on_pardon, clients) < 0)
        return;
    list_foreach (Client, client, &clients->admitted, of_server) {
        if (client->source && client->identity.uid == uid)
            sd_event_source_set_priority(client->source, SD_EVENT_PRIORITY_IDLE);
    }
}

/* sd-bus dispatches a message that it has already read from a timer, which it resets on every turn of the
 * loop. That timer therefore loses to a client that sends one call after another, for as long as it does. */
void clients_catch_up(Agent *agent) {
    Clients *clients = agent->clients;
    list_foreach (Client, client, &clients->admitted, of_server) {
        uint64_t queued = 0;
        if (!client->name || sd_bus_get_n_queued_read(client->bus, &queued) < 0 || queued == 0)
            continue;
        list_remove(&clients->admitted, &client->of_server);
        list_append(&clients->admitted, &client->of_server);
        sd_bus_process(client->bus, NULL);
        return; /* any client may have been freed */
    }
}

uint64_t client_unread_replies(const Client *client) {
    uint64_t unread = 0;
    sd_bus_get_n_queued_write(client->bus, &unread);
    return unread;
}

void client_note_reply(Client *client, uid_t owner) {
    /* The agent's own user runs the gateway of a personal agent. */
    if (!client->repliees && owner != EVERY_USER && (client->is_gateway || client->identity.uid == geteuid()))
        client->repliees = NEW_ARRAY(uid_t, GATEWAY_UNREAD_REPLIES_MAX);
    if (client->repliees)
        client->repliees[client->reply_count++ % GATEWAY_UNREAD_REPLIES_MAX] = owner;
}

size_t client_count_unread(const Client *client, uid_t owner) {
    uint64_t unread = client_unread_replies(client);
    size_t count = 0;
    for (uint64_t age = 1; age <= MIN(unread, client->reply_count); age++)
        count += client->repliees[(client->reply_count - age) % GATEWAY_UNREAD_REPLIES_MAX] == owner;
    return count;
}

int client_admit_peer(Client *client) {
    admit_peer(client);
    return client->refusal ? hold_refused(client->agent->clients, client) : 0;
}

void clients_close(Agent *agent) {
    Clients *clients = agent->clients;
    clients->pardon = sd_event_source_disable_unref(clients->pardon);
    list_foreach (Client, client, &clients->admitted, of_server) {
        client_free(client);
    }
    list_foreach (Client, client, &clients->refused, of_server) {
        client_free(client);
    }
}

const Module clients_module = {.state = {offsetof(Agent, clients), sizeof(Clients)}};
