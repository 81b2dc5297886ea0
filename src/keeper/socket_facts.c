#include "keeper/socket_facts.h"

#include <arpa/inet.h>
#include <errno.h>
#include <linux/sockios.h>
#include <poll.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/time.h>
#include <sys/un.h>

#define IPV4_IN_IPV6_OFFSET 12

typedef union RawAddress {
    struct sockaddr any;
    struct sockaddr_in ipv4;
    struct sockaddr_in6 ipv6;
    struct sockaddr_un local;
    struct sockaddr_storage room;
} RawAddress;

static SocketAddress address_of(int family, uint16_t port, const void *bytes, size_t length) {
    SocketAddress address = {family, ntohs(port), MIN(length, sizeof(address.bytes))};
    memcpy(address.bytes, bytes, address.length);
    return address;
}

static SocketAddress address_from_raw(const RawAddress *raw, size_t size) {
    const struct in6_addr *ipv6 = &raw->ipv6.sin6_addr;
    if (raw->any.sa_family == AF_INET)
        return address_of(AF_INET, raw->ipv4.sin_port, &raw->ipv4.sin_addr, sizeof(struct in_addr));
    if (raw->any.sa_family == AF_INET6 && IN6_IS_ADDR_V4MAPPED(ipv6))
        return address_of(AF_INET, raw->ipv6.sin6_port, ipv6->s6_addr + IPV4_IN_IPV6_OFFSET,
                          sizeof(struct in_addr));
    if (raw->any.sa_family == AF_INET6)
        return address_of(AF_INET6, raw->ipv6.sin6_port, ipv6, sizeof(*ipv6));
    const char *path = raw->local.sun_path;
    size_t length = size - offsetof(struct sockaddr_un, sun_path);
    return address_of(AF_UNIX, 0, path, *path ? strnlen(path, length) : length);
}

static bool read_address(int fd, bool of_peer, SocketAddress *ret) {
    RawAddress raw = {};
    socklen_t size = sizeof(raw);
    if ((of_peer ? getpeername(fd, &raw.any, &size) : getsockname(fd, &raw.any, &size)) < 0)
        return false;
    *ret = address_from_raw(&raw, size);
    return true;
}

static int read_option(int fd, int name) {
    int value = 0;
    return getsockopt(fd, SOL_SOCKET, name, &value, &(socklen_t){sizeof(value)}) < 0 ? -errno : value;
}

static int read_queue(int fd, unsigned long request) {
    int bytes = 0;
    ioctl(fd, request, &bytes);
    return bytes;
}

/* The first call has the kernel begin to note the time. That adds nothing to what the server receives. */
static usec_t read_datagram_time(int fd) {
    struct timeval stamp;
    if (ioctl(fd, SIOCGSTAMP, &stamp) < 0)
        return 0;
    usec_t age_usec = clock_usec(CLOCK_REALTIME) - (stamp.tv_sec * USEC_PER_SEC + stamp.tv_usec);
    return MAX(clock_usec(CLOCK_MONOTONIC) - MAX(age_usec, 0), 1);
}

static SocketRole role_of(int fd, const SocketFacts *facts, bool has_peer) {
    int type = read_option(fd, SO_TYPE);
    bool is_unix = facts->local.family == AF_UNIX;
    if (read_option(fd, SO_ACCEPTCONN) > 0)
        return ROLE_LISTENER;
    if (is_unix && has_peer && facts->local.length == 0 && facts->peer.length == 0)
        return ROLE_PAIR;
    if (type == SOCK_STREAM || type == SOCK_SEQPACKET)
        return has_peer ? ROLE_CONNECTION : facts->is_hung_up ? ROLE_OTHER : ROLE_CONNECTING;
    bool is_bound = is_unix ? facts->local.length > 0 : facts->local.port > 0;
    return type == SOCK_DGRAM && is_bound && !has_peer ? ROLE_RECEIVER : ROLE_OTHER;
}

/* SO_ERROR is never read, since that would clear it. */
int socket_facts_read(int fd, SocketFacts *ret) {
    int family = read_option(fd, SO_DOMAIN);
    if (family < 0)
        return family;
    if (family == AF_NETLINK)
        return -ENOTSOCK;
    if (family != AF_INET && family != AF_INET6 && family != AF_UNIX)
        return -EAFNOSUPPORT;
    struct pollfd ready = {fd, POLLIN | POLLOUT | POLLRDHUP};
    if (poll(&ready, 1, 0) < 0)
        return -errno;
    SocketFacts facts = {.is_readable = ready.revents & ~POLLOUT,
                         .is_hung_up = ready.revents & (POLLHUP | POLLRDHUP),
                         .unread_bytes = read_queue(fd, SIOCINQ)};
    read_address(fd, false, &facts.local);
    facts.role = role_of(fd, &facts, read_address(fd, true, &facts.peer));

    struct ucred peer = {};
    if (facts.role == ROLE_CONNECTION && family == AF_UNIX) {
        getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof(peer)});
        facts.peer_pid = peer.pid;
        facts.is_sending = !(ready.revents & (POLLOUT | POLLHUP));
    } else if (facts.role == ROLE_CONNECTION) {
        facts.is_sending = read_queue(fd, SIOCOUTQ) > 0;
    } else if (facts.role == ROLE_CONNECTING) {
        /* Unlike getpeername(), this names a peer that has yet to answer. It takes only the exact size. */
        RawAddress raw = {};
        socklen_t size = family == AF_INET ? sizeof(raw.ipv4) : sizeof(raw.ipv6);
        if (getsockopt(fd, SOL_SOCKET, SO_PEERNAME, &raw, &size) == 0)
            facts.peer = address_from_raw(&raw, size);
        facts.is_sending = true;
    } else if (facts.role == ROLE_RECEIVER && family != AF_UNIX) {
        facts.datagram_at = read_datagram_time(fd);
    }
    *ret = facts;
    return 0;
}

AddressText socket_address_text(const SocketAddress *address) {
    AddressText result = {};
    char host[INET6_ADDRSTRLEN];
    if (inet_ntop(address->family, address->bytes, host, sizeof(host))) {
        snprintf(result.text, sizeof(result.text), address->family == AF_INET ? "%s:%u" : "[%s]:%u", host,
                 address->port);
        return result;
    }
    if (address->length == 0)
        return (AddressText){"an unnamed socket"};
    for (size_t i = 0; i < address->length; i++) {
        uint8_t byte = address->bytes[i];
        result.text[i] = (char)(byte == 0 ? '@' : byte < ' ' || byte > '~' ? '?' : byte);
    }
    return result;
}
