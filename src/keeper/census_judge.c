#include "keeper/census_judge.h"

#include <netinet/in.h>

#include "base/memory.h"

#define EPHEMERAL_PORT_MIN 32768 /* the kernel's default */

typedef struct Judging {
    const SocketFacts *sockets; /* sorted */
    size_t count;
    const Pids *pids;
    SocketCensus census;
} Judging;

/* Pools of connections leave the ends of closed ones unread, often with TLS's last words. */
bool socket_has_leftovers(const SocketFacts *socket) {
    return socket->is_readable && socket->role > ROLE_RECEIVER &&
           (socket->is_hung_up || socket->role == ROLE_OTHER);
}

static int compare_addresses(const SocketAddress *a, const SocketAddress *b) {
    return COMPARE(a->family == AF_UNIX, b->family == AF_UNIX)
               ?: COMPARE(a->port, b->port) ?: memcmp(a, b, sizeof(*a));
}

static int compare_sockets(const void *first, const void *second) {
    const SocketFacts *a = first, *b = second;
    return COMPARE(a->role, b->role)
               ?: compare_addresses(&a->local, &b->local) ?: compare_addresses(&a->peer, &b->peer);
}

static bool has_socket(const Judging *judging, SocketRole role, SocketAddress local, SocketAddress peer) {
    SocketFacts key = {role, local, peer};
    return bsearch(&key, judging->sockets, judging->count, sizeof(key), compare_sockets);
}

static bool listens_on(const Judging *judging, SocketAddress address) {
    SocketAddress none = {}, any_ipv4 = {AF_INET, address.port, sizeof(struct in_addr)},
                  any_ipv6 = {AF_INET6, address.port, sizeof(struct in6_addr)};
    return has_socket(judging, ROLE_LISTENER, address, none) ||
           has_socket(judging, ROLE_LISTENER, any_ipv4, none) ||
           has_socket(judging, ROLE_LISTENER, any_ipv6, none);
}

/* An accepted socket has its listener's address. Only a Unix client can have none. */
static bool was_accepted(const Judging *judging, const SocketFacts *socket) {
    return socket->peer.length == 0 || listens_on(judging, socket->local);
}

static bool is_internal(const Judging *judging, const SocketFacts *socket) {
    if (socket->local.family == AF_UNIX)
        return pids_have(judging->pids, socket->peer_pid) ||
               (!was_accepted(judging, socket) && listens_on(judging, socket->peer));
    return has_socket(judging, ROLE_CONNECTION, socket->peer, socket->local);
}

static void note_obstacle(SocketCensus *census, SleepObstacle obstacle, const char *prefix,
                          const char *text) {
    if (census->obstacle != OBSTACLE_NONE && census->obstacle <= obstacle)
        return;
    census->obstacle = obstacle;
    snprintf(census->detail, sizeof(census->detail), "%s%.*s", prefix,
             (int)(sizeof(census->detail) - strlen(prefix) - 1), text);
}

static AddressText peer_text(const SocketFacts *socket) {
    if (socket->peer.length > 0 || socket->peer_pid <= 0)
        return socket_address_text(&socket->peer);
    AddressText result;
    snprintf(result.text, sizeof(result.text), "process %d", socket->peer_pid);
    return result;
}

/* As the kernel binds a socket that sends without having been bound. */
static bool is_unnamed(const SocketAddress *address) {
    static const uint8_t any[sizeof(address->bytes)];
    return address->port >= EPHEMERAL_PORT_MIN && memcmp(address->bytes, any, address->length) == 0;
}

static void count_listener(SocketCensus *census, const SocketFacts *socket, bool is_repeat) {
    bool is_unix = socket->local.family == AF_UNIX, is_udp = socket->role == ROLE_RECEIVER && !is_unix;
    census->listeners++;
    census->unix_listeners += is_unix;
    census->udp_listeners += is_udp;
    census->udp_unnamed += is_udp && is_unnamed(&socket->local);
    census->datagram_at = MAX(census->datagram_at, socket->datagram_at);
    AddressText address = socket_address_text(&socket->local);
    if (socket->is_readable)
        note_obstacle(census, OBSTACLE_UNREAD, is_udp ? "to udp " : "to ", address.text);

    size_t used = strlen(census->listening), room = sizeof(census->listening) - used;
    int length = snprintf(census->listening + used, room, "%s%s%s", used > 0 ? ", " : "",
                          is_udp ? "udp " : "", address.text);
    if (is_repeat || (size_t)length >= room)
        census->listening[used] = '\0';
}

static void count_connection(Judging *judging, const SocketFacts *socket) {
    SocketCensus *census = &judging->census;
    bool accepted = was_accepted(judging, socket);
    if (is_internal(judging, socket)) {
        census->internal += accepted;
    } else if (accepted) {
        /* Even if the client has closed its side, it may be waiting for the answer. */
        census->inbound++;
        note_obstacle(census, OBSTACLE_CONNECTION, "", peer_text(socket).text);
    } else {
        census->outbound += !socket->is_hung_up;
    }
}

SocketCensus census_judge(SocketFacts *sockets, size_t count, const Pids *pids) {
    if (count > 0)
        qsort(sockets, count, sizeof(*sockets), compare_sockets);
    Judging judging = {sockets, count, pids};
    for (size_t i = 0; i < count; i++) {
        const SocketFacts *socket = &sockets[i];
        if (socket->role <= ROLE_RECEIVER) {
            count_listener(&judging.census, socket, i > 0 && compare_sockets(socket - 1, socket) == 0);
            continue;
        }
        if (socket->role == ROLE_CONNECTION)
            count_connection(&judging, socket);
        if (socket->is_readable && !socket_has_leftovers(socket))
            note_obstacle(&judging.census, OBSTACLE_UNREAD, "from ", peer_text(socket).text);
        if (socket->is_sending)
            note_obstacle(&judging.census, OBSTACLE_SENDING, "", peer_text(socket).text);
    }
    return judging.census;
}
