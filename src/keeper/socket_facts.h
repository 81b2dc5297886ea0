/* What can be learned of another process's socket from a copy of its descriptor, without taking anything from
 * it. */
#pragma once

#include <sys/types.h>

#include "base/macro.h"
#include "base/time.h"

/* In the order in which listeners are named. */
typedef enum SocketRole {
    ROLE_LISTENER,
    ROLE_RECEIVER,   /* of datagrams: it has an address and no peer */
    ROLE_CONNECTION, /* of a stream, in either direction */
    ROLE_PAIR,       /* a Unix connection with no address at either end */
    ROLE_CONNECTING,
    ROLE_OTHER, /* a sender of datagrams, or a stream that was reset or never connected */
} SocketRole;

/* Equal addresses are equal bytes. An IPv4 address in IPv6's form is an IPv4 one. */
typedef struct SocketAddress {
    uint16_t family, port;
    uint16_t length;
    uint8_t bytes[108];
} SocketAddress;

typedef struct SocketFacts {
    SocketRole role;
    SocketAddress local, peer;
    pid_t peer_pid;     /* that made the other end of a Unix connection */
    bool is_readable;   /* for data, a connection, an end or an error */
    bool is_hung_up;    /* no more can come */
    bool is_sending;    /* it has data that its peer has not taken */
    int unread_bytes;   /* or those of the first datagram */
    usec_t datagram_at; /* as in SocketCensus */
} SocketFacts;

/* -ENOTSOCK for any other file, and for a netlink socket, whose peer is the kernel. -EAFNOSUPPORT for one
 * that is neither IP nor Unix: a user can make the polling of some of those wait. */
int socket_facts_read(int fd, SocketFacts *ret);

typedef struct AddressText {
    char text[112];
} AddressText;

AddressText socket_address_text(const SocketAddress *address);
