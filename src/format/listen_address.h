/* The address of a service's --listen, in the forms of systemd's ListenStream=: a port, HOST:PORT,
 * [IPV6]:PORT, a path, or @NAME. "udp:" before one with a port asks for datagrams. No name is ever looked up.
 */
#pragma once

#include <netinet/in.h>
#include <sys/un.h>

#include "base/error.h"
#include "base/strv.h"

#define LISTEN_MAX 8 /* addresses of one service */

typedef struct ListenAddress {
    int type;          /* SOCK_STREAM or SOCK_DGRAM */
    bool is_bare_port; /* so it is the IPv6 wildcard, and stands for IPv4's too */
    socklen_t size;
    union {
        struct sockaddr any;
        struct sockaddr_in v4;
        struct sockaddr_in6 v6;
        struct sockaddr_un local;
    };
} ListenAddress;

int listen_address_parse(const char *text, ListenAddress *ret, Error *error);
/* Adds the text to a list, if it is an address that the list lacks and has room for. */
int listen_address_add(Strv *list, const char *text, Error *error);

/* NULL unless it is a socket file. */
static inline const char *listen_address_path(const ListenAddress *address) {
    return address->any.sa_family == AF_UNIX && address->local.sun_path[0] ? address->local.sun_path : NULL;
}
