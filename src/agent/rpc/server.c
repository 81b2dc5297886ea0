#include "agent/rpc/server.h"

#include <fcntl.h>
#include <grp.h>
#include <libgen.h>
#include <pwd.h>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <systemd/sd-daemon.h>

#include "agent/exec/run.h"
#include "agent/rpc/call.h"
#include "agent/rpc/events.h"
#include "agent/rpc/frame_connection.h"
#include "agent/rpc/peer.h"
#include "agent/rpc/socket_bus.h"
#include "agent/rpc/system_bus.h"
#include "agent/state/descriptors.h"
#include "api/names.h"
#include "base/file.h"
#include "base/log.h"
#include "format/units.h"

#define DEFAULT_GROUP "nigh"
#define NO_GROUP ((gid_t)-1)
#define DEFAULT_GATEWAY "nigh-gateway"
#define NO_USER ((uid_t)-1)
#define ACCEPT_PAUSE_USEC (100 * USEC_PER_MSEC)
/* Connections leave a quarter of the descriptors, up to this many, for the jobs that they may be waiting for.
 */
#define SPARE_DESCRIPTORS 128

/* What one user's connections may hold together, in calls that are arriving or open and in replies left
 * unread. A connection that holds little is heard even so. */
#define HELD_BYTES_MAX ((size_t)256 << 20)
#define HELD_BYTES_FREE ((size_t)64 << 10)

/* A refused connection is kept until its first call, to be told why, or for as long as it makes the calls
 * below. Past these bounds a new one takes the place of another. */
#define REFUSED_MAX 64
#define REFUSED_OF_USER_MAX 16
#define REFUSED_USEC (5 * USEC_PER_SEC)

/* A user whose call took this long then gives way to others for as long as it took. */
#define SLOW_CALL_USEC (10 * USEC_PER_MSEC)

#ifndef SO_PEERPIDFD
#define SO_PEERPIDFD 77 /* Linux 6.5 */
#endif

/* What ends or steers the work for which connections wait. A bound on connections must not shut it out. */
static const char *const relieving_methods[] = {
    "Select",     "Cancel",  "CancelWorkflow", "Signal", "Pause",  "Resume",
    "SetContext", "Release", "RevokeToken",    "Drain",  "Reload", "Shutdown",
};

struct Refusal {
    int code;
    Error error;
    sd_event_source *timer;
};

struct Server {
    Agent *agent;
    int fd;
    bool bound, complained;
    gid_t group, socket_group;
    uid_t gateway;
    sd_id128_t id;
    sd_event_source *source, *pause, *pardon;
    sd_bus_vtable *vtable;
    SystemBus *system_bus;
    List clients, refused;
    uint64_t job_capabilities; /* the keeper's, when one was last seen */
};

static List *list_of(const Client *client) {
    Server *server = client->agent->server;
    return client->refusal ? &server->refused : &server->clients;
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
    runs_client_gone(client->agent, client);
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

static size_t held_by_user(const List *clients, uid_t uid) {
    size_t bytes = 0;
    list_foreach (Client, client, clients, of_server) {
        bytes += client->identity.uid == uid ? held_bytes(client) : 0;
    }
    return bytes;
}

int client_check_memory(const Client *client, size_t more_bytes, Error *error) {
    if (held_bytes(client) + more_bytes <= HELD_BYTES_FREE)
        return 0;
    const Server *server = client->agent->server;
    uid_t uid = client->identity.uid;
    size_t bytes = more_bytes + held_by_user(&server->clients, uid) + held_by_user(&server->refused, uid);
    if (is_barred(client) || bytes > HELD_BYTES_MAX)
        return error_set(error, EDQUOT,
                         "your connections may hold %zu MiB of unfinished calls and unread replies; try "
                         "again when the others are done",
                         HELD_BYTES_MAX >> 20);
    return 0;
}

static bool is_relieving(const char *method) {
    for (size_t i = 0; i < COUNT_OF(relieving_methods); i++)
        if (streq(method, relieving_methods[i]))
            return true;
    return false;
}

int client_check_admitted(Client *client, const char *method, Error *error) {
    const Refusal *refusal = client->refusal;
    if (!refusal)
        return 0;
    if (is_barred(client) || (method && !is_relieving(method))) {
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

static int read_identity(int fd, Client *client) {
    struct ucred peer;
    socklen_t size = sizeof(peer);
    if (getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &size) < 0)
        return -errno;
    size = 0;
    if (getsockopt(fd, SOL_SOCKET, SO_PEERGROUPS, NULL, &size) < 0 && errno != ERANGE)
        return -errno;
    size_t count = size / sizeof(gid_t);
    client->pid = peer.pid;
    client->identity = (Identity){peer.uid, peer.gid, NEW_ARRAY(gid_t, count), count};
    return getsockopt(fd, SOL_SOCKET, SO_PEERGROUPS, client->identity.groups, &size) < 0 ? -errno : 0;
}

bool server_admits(const Server *server, const Identity *identity) {
    bool allowed = identity->uid == 0 || identity->uid == geteuid() || identity->gid == server->group;
    for (size_t i = 0; i < identity->group_count; i++)
        allowed |= identity->groups[i] == server->group;
    return allowed;
}

static int64_t count_of_user(const List *clients, uid_t uid) {
    int64_t count = 0;
    list_foreach (Client, client, clients, of_server) {
        count += client->identity.uid == uid;
    }
    return count;
}

static uint64_t job_capabilities(Server *server) {
    if (server->agent->keeper)
        process_capabilities(keeper_link_info(server->agent->keeper)->pid, &server->job_capabilities);
    return server->job_capabilities;
}

static bool needs_root_check(const Client *client) {
    return client_is_root(client) && geteuid() == 0;
}

static int check_identity(Client *client, int pidfd, Error *error) {
    Server *server = client->agent->server;
    uid_t uid = client->identity.uid;
    client->is_gateway = uid == server->gateway;
    if (!client->is_gateway && !server_admits(server, &client->identity))
        return geteuid() != 0 ? error_set(error, EPERM, "this agent serves only user %u", geteuid())
                              : error_set(error, EPERM,
                                          "only members of the group %s may use this agent; join it and "
                                          "log in again",
                                          client->agent->config.group ?: DEFAULT_GROUP);
    return needs_root_check(client) ? peer_check_root(client->pid, pidfd, job_capabilities(server), error)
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
    if (count_of_user(&client->agent->server->clients, uid) >= connections_max)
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
        list_append(&client->agent->server->clients, &client->of_server);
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
static Client *choose_evicted(const Server *server, uid_t uid) {
    Client *chosen = NULL;
    int64_t most = 0;
    list_foreach (Client, client, &server->refused, of_server) {
        int64_t count = count_of_user(&server->refused, client->identity.uid);
        bool is_busy = client->calls.count > 0 && client_is_root(client);
        if ((uid == EVERY_USER || uid == client->identity.uid) && !is_busy && count > most) {
            chosen = client;
            most = count;
        }
    }
    return chosen;
}

static int hold_refused(Server *server, Client *client) {
    uid_t uid = client->identity.uid;
    bool user_is_full = count_of_user(&server->refused, uid) >= REFUSED_OF_USER_MAX;
    if (user_is_full || server->refused.count >= REFUSED_MAX) {
        Client *evicted = is_barred(client) ? NULL : choose_evicted(server, user_is_full ? uid : EVERY_USER);
        if (!evicted)
            return client->refusal->code;
        client_free(evicted);
    }
    list_append(&server->refused, &client->of_server);
    return sd_event_add_time_relative(server->agent->event, &client->refusal->timer, CLOCK_MONOTONIC,
                                      REFUSED_USEC, 0, on_refusal_expired, client);
}

static void hear_first_byte(Client *client) {
    const Server *server = client->agent->server;
    char first;
    ssize_t size = recv(client->fd, &first, 1, MSG_PEEK | MSG_DONTWAIT);
    if (size > 0 && first == '\0')
        socket_bus_start(client, server->id, server->vtable);
    else if (size > 0)
        frame_connection_start(client);
    else if (size == 0 || errno != EAGAIN)
        client_free(client);
}

static int on_pardon(sd_event_source *source, uint64_t now, void *userdata) {
    Server *server = userdata;
    server->pardon = sd_event_source_disable_unref(server->pardon);
    list_foreach (Client, client, &server->clients, of_server) {
        if (client->source)
            sd_event_source_set_priority(client->source, SD_EVENT_PRIORITY_NORMAL);
    }
    return 0;
}

/* The loop takes connections in turn, so others would wait for a slow call on each of this user's. */
static void give_way(Server *server, uid_t uid, usec_t until) {
    if (!server->pardon && sd_event_add_time(server->agent->event, &server->pardon, CLOCK_MONOTONIC,
                                             (uint64_t)until, 1, on_pardon, server) < 0)
        return;
    list_foreach (Client, client, &server->clients, of_server) {
        if (client->source && client->identity.uid == uid)
            sd_event_source_set_priority(client->source, SD_EVENT_PRIORITY_IDLE);
    }
}

static int on_client_ready(sd_event_source *source, int fd, uint32_t events, void *userdata) {
    Client *client = userdata;
    Server *server = client->agent->server;
    uid_t uid = client->identity.uid;
    usec_t start = clock_usec(CLOCK_MONOTONIC);
    client->serve(client);
    usec_t end = clock_usec(CLOCK_MONOTONIC);
    if (end - start >= SLOW_CALL_USEC)
        give_way(server, uid, end + (end - start));
    return 0;
}

static int on_pause_over(sd_event_source *source, uint64_t now, void *userdata) {
    Server *server = userdata;
    server->pause = sd_event_source_disable_unref(server->pause);
    return sd_event_source_set_enabled(server->source, SD_EVENT_ON);
}

static int on_connection(sd_event_source *source, int listener, uint32_t events, void *userdata) {
    Server *server = userdata;
    int fd = accept4(listener, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
    if (fd < 0 && errno == EAGAIN)
        return 0;
    if (fd < 0 && !server->complained)
        log_errno(-errno, "cannot accept connections for now");
    server->complained = fd < 0;
    if (fd < 0) {
        /* Out of descriptors the socket stays readable, and the loop would spin. */
        if (sd_event_add_time_relative(server->agent->event, &server->pause, CLOCK_MONOTONIC,
                                       ACCEPT_PAUSE_USEC, 0, on_pause_over, server) >= 0)
            sd_event_source_set_enabled(source, SD_EVENT_OFF);
        return 0;
    }
    Client *client = client_new(server->agent);
    client->fd = fd;
    client->serve = hear_first_byte;
    int r = read_identity(fd, client);
    descriptors_guard(fd, client->identity.uid, NULL);
    if (r >= 0)
        admit_peer(client);
    if (client->refusal)
        r = hold_refused(server, client);
    if (r < 0 ||
        sd_event_add_io(server->agent->event, &client->source, fd, EPOLLIN, on_client_ready, client) < 0)
        client_free(client);
    else
        client->serve(client);
    return 0;
}

/* This and the next use a name service, so they come before the loop runs. Only root can start other users'
 * jobs. */
static int find_group(const char *name, gid_t *ret, Error *error) {
    *ret = NO_GROUP;
    if (geteuid() != 0)
        return 0;
    const struct group *group = getgrnam(name ?: DEFAULT_GROUP);
    int64_t number;
    if (group)
        *ret = group->gr_gid;
    else if (name && parse_integer(name, 0, NO_GROUP - 1, &number, error) >= 0)
        *ret = (gid_t)number;
    else if (name)
        return error_set(error, EINVAL,
                         "there is no group \"%s\"; make it with groupadd, or give another --group", name);
    return 0;
}

static int find_gateway(Server *server, const char *name, Error *error) {
    server->gateway = NO_USER;
    server->socket_group = server->group;
    if (geteuid() != 0)
        return 0;
    const struct passwd *user = getpwnam(name ?: DEFAULT_GATEWAY);
    /* So that `nigh web` works from a checkout, where no account or group has been made. */
    if (server->group == NO_GROUP && (user = user || name ? user : getpwnam("nobody")))
        server->socket_group = user->pw_gid;
    int64_t number = user ? user->pw_uid : NO_USER;
    if (!user && name && parse_integer(name, 0, NO_USER - 1, &number, error) < 0)
        return error_set(error, EINVAL, "gateway-user: there is no user \"%s\"", name);
    if (number == 0)
        return error_set(error, EINVAL,
                         "gateway-user cannot be root; give the gateway an account of its own");
    server->gateway = (uid_t)number;
    return 0;
}

static int remove_stale_socket(const struct sockaddr_un *address, Error *error) {
    struct stat status;
    if (lstat(address->sun_path, &status) < 0)
        return 0;
    if (!S_ISSOCK(status.st_mode))
        return error_set(error, EEXIST, "%s exists and is not a socket; give another --socket",
                         address->sun_path);
    CLEANUP(closep) int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (connect(fd, (const struct sockaddr *)address, sizeof(*address)) == 0 || errno == EAGAIN)
        return error_set(error, EADDRINUSE,
                         "another agent is listening on %s; stop it, or give another --socket",
                         address->sun_path);
    unlink(address->sun_path);
    return 0;
}

static int bind_socket(Server *server, const char *path, Error *error) {
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    if (strlen(path) >= sizeof(address.sun_path))
        return error_set(error, ENAMETOOLONG,
                         "a socket's path has at most %zu bytes; give a shorter --socket",
                         sizeof(address.sun_path) - 1);
    memcpy(address.sun_path, path, strlen(path));
    CLEANUP(freep) char *folder = string_copy(path);
    folder_make(dirname(folder), 0755);
    int r = remove_stale_socket(&address, error);
    if (r < 0)
        return r;

    server->fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    mode_t mask = umask(server->socket_group == NO_GROUP ? 0177 : 0117);
    server->bound = bind(server->fd, (const struct sockaddr *)&address, sizeof(address)) == 0;
    umask(mask);
    if (!server->bound || lchown(path, (uid_t)-1, server->socket_group) < 0 ||
        listen(server->fd, SOMAXCONN) < 0)
        return error_errno(error, -errno, "cannot listen on %s", path);
    return 0;
}

/* A socket that the service manager passes stays the manager's, with its path and mode. */
static int obtain_socket(Server *server, const char *path, Error *error) {
    int count = sd_listen_fds(true);
    if (count < 0)
        return error_errno(error, count, "cannot take the socket that LISTEN_FDS announces");
    if (count == 0)
        return bind_socket(server, path, error);
    if (count > 1 || sd_is_socket_unix(SD_LISTEN_FDS_START, SOCK_STREAM, true, path, 0) <= 0)
        return error_set(error, EINVAL,
                         "the service manager must pass one stream socket, at %s; make ListenStream= in "
                         "nighd.socket agree with the `socket` setting",
                         path);
    server->fd = SD_LISTEN_FDS_START;
    return fcntl(server->fd, F_SETFL, O_NONBLOCK) < 0 ? error_errno(error, -errno, "cannot use %s", path) : 0;
}

int server_open(Agent *agent, Server **ret, Error *error) {
    Server *server = NEW(Server);
    *server =
        (Server){.agent = agent, .fd = -1, .vtable = socket_bus_describe(), .job_capabilities = UINT64_MAX};
    sd_id128_randomize(&server->id);
    int r = find_group(agent->config.group, &server->group, error);
    if (r < 0 || (r = find_gateway(server, agent->config.gateway_user, error)) < 0 ||
        (r = obtain_socket(server, agent->config.socket, error)) < 0) {
        server_free(server);
        return r;
    }
    *ret = server;
    return 0;
}

int server_listen(Server *server, Error *error) {
    job_capabilities(server);
    server->system_bus = system_bus_open(server->agent);
    int r =
        sd_event_add_io(server->agent->event, &server->source, server->fd, EPOLLIN, on_connection, server);
    return r < 0 ? error_errno(error, r, "cannot accept connections") : 0;
}

/* sd-bus dispatches a message that it has already read from a timer, which it resets on every turn of the
 * loop. That timer therefore loses to a client that sends one call after another, for as long as it does. */
void server_catch_up(Server *server) {
    if (!server)
        return;
    list_foreach (Client, client, &server->clients, of_server) {
        uint64_t queued = 0;
        if (!client->name || sd_bus_get_n_queued_read(client->bus, &queued) < 0 || queued == 0)
            continue;
        list_remove(&server->clients, &client->of_server);
        list_append(&server->clients, &client->of_server);
        sd_bus_process(client->bus, NULL);
        return; /* any client may have been freed */
    }
}

void server_unlisten(Server *server) {
    if (!server)
        return;
    if (server->bound)
        unlink(server->agent->config.socket);
    server->bound = false;
    server->source = sd_event_source_disable_unref(server->source);
    server->pause = sd_event_source_disable_unref(server->pause);
    /* Connections that were never accepted may hold descriptors. */
    close_later(take_fd(&server->fd), EVERY_USER);
}

void server_free(Server *server) {
    if (!server)
        return;
    server_unlisten(server);
    sd_event_source_disable_unref(server->pardon);
    system_bus_free(server->system_bus);
    list_foreach (Client, client, &server->clients, of_server) {
        client_free(client);
    }
    list_foreach (Client, client, &server->refused, of_server) {
        client_free(client);
    }
    free(server->vtable);
    free(server);
}
