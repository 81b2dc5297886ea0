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

#include "agent/rpc/frame_connection.h"
#include "agent/rpc/socket_bus.h"
#include "agent/rpc/system_bus.h"
#include "agent/state/descriptors.h"
#include "api/names.h"
#include "base/file.h"
#include "base/log.h"
#include "base/memory.h"
#include "format/units.h"

#define NO_GROUP ((gid_t)-1)
#define DEFAULT_GATEWAY "nigh-gateway"
#define NO_USER ((uid_t)-1)
#define ACCEPT_PAUSE_USEC (100 * USEC_PER_MSEC)

/* A user whose call took this long then gives way to others for as long as it took. */
#define SLOW_CALL_USEC (10 * USEC_PER_MSEC)

typedef struct Server {
    Agent *agent;
    int fd;
    bool bound, complained;
    gid_t group, socket_group;
    uid_t gateway, fleet;
    sd_id128_t id;
    sd_event_source *source, *pause;
    sd_bus_vtable *vtable;
    SystemBus *system_bus;
} Server;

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

static int on_client_ready(sd_event_source *source, int fd, uint32_t events, void *userdata) {
    Client *client = userdata;
    Agent *agent = client->agent;
    uid_t uid = client->identity.uid;
    usec_t start = clock_usec(CLOCK_MONOTONIC);
    client->serve(client);
    usec_t end = clock_usec(CLOCK_MONOTONIC);
    if (end - start >= SLOW_CALL_USEC)
        clients_give_way(agent, uid, end + (end - start));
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
        r = client_admit_peer(client);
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

/* The account of one of nigh's other programs, which a setting names or numbers. Without the setting it is
 * the usual one, if there is that. */
static int find_account(const char *setting, const char *name, const struct passwd *user, uid_t *ret,
                        Error *error) {
    int64_t number = user ? user->pw_uid : NO_USER;
    if (!user && name && parse_integer(name, 0, NO_USER - 1, &number, error) < 0)
        return error_set(error, EINVAL, "%s: there is no user \"%s\"", setting, name);
    if (number == 0)
        return error_set(error, EINVAL, "%s cannot be root; give that program an account of its own",
                         setting);
    *ret = (uid_t)number;
    return 0;
}

static int find_accounts(Server *server, const Config *config, Error *error) {
    server->gateway = server->fleet = NO_USER;
    server->socket_group = server->group;
    if (geteuid() != 0)
        return 0;
    const char *name = config->gateway_user;
    const struct passwd *user = getpwnam(name ?: DEFAULT_GATEWAY);
    /* So that `nigh web` works from a checkout, where no account or group has been made. */
    if (server->group == NO_GROUP && (user = user || name ? user : getpwnam("nobody")))
        server->socket_group = user->pw_gid;
    int r = find_account("gateway-user", name, user, &server->gateway, error);
    name = config->fleet_user;
    if (r < 0 ||
        (r = find_account("fleet-user", name, getpwnam(name ?: FLEET_ACCOUNT), &server->fleet, error)) < 0)
        return r;
    return server->fleet != NO_USER && server->fleet == server->gateway
               ? error_set(error, EINVAL, "fleet-user and gateway-user must be different accounts")
               : 0;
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

int server_open(Agent *agent, Error *error) {
    Server *server = agent->server = NEW(Server);
    *server = (Server){.agent = agent, .fd = -1, .vtable = socket_bus_describe(agent)};
    sd_id128_randomize(&server->id);
    int r = find_group(agent->config.group, &server->group, error);
    if (r < 0 || (r = find_accounts(server, &agent->config, error)) < 0)
        return r;
    clients_open(agent, server->group, server->gateway, server->fleet);
    return obtain_socket(server, agent->config.socket, error);
}

int server_listen(Agent *agent, Error *error) {
    Server *server = agent->server;
    clients_job_capabilities(agent);
    server->system_bus = system_bus_open(server->agent);
    int r =
        sd_event_add_io(server->agent->event, &server->source, server->fd, EPOLLIN, on_connection, server);
    return r < 0 ? error_errno(error, r, "cannot accept connections") : 0;
}

void server_unlisten(Agent *agent) {
    Server *server = agent->server;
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

void server_close(Agent *agent) {
    if (!agent->server)
        return;
    server_unlisten(agent);
    system_bus_free(agent->server->system_bus);
    clients_close(agent);
    free(agent->server->vtable);
    free(TAKE(agent->server));
}
