#include "format/listen_address.h"

#include <arpa/inet.h>
#include <string.h>

#include "base/memory.h"
#include "format/units.h"

#define UDP_PREFIX "udp:"

static int refuse(const char *text, Error *error) {
    return error_set(error, EINVAL,
                     "\"%s\" is not an address such as 8080, 127.0.0.1:8080, [::1]:8080, udp:5353, "
                     "/tmp/web.sock, ./web.sock or @web",
                     format_excerpt(text).text);
}

static int parse_local(const char *text, ListenAddress *address, Error *error) {
    size_t length = strlen(text);
    if (length >= sizeof(address->local.sun_path))
        return error_set(error, EINVAL, "the name of a Unix socket cannot be longer than %zu bytes",
                         sizeof(address->local.sun_path) - 1);
    if (length == 1)
        return refuse(text, error);
    bool is_abstract = *text == '@';
    address->local.sun_family = AF_UNIX;
    memcpy(address->local.sun_path + is_abstract, text + is_abstract, length - is_abstract);
    address->size = offsetof(struct sockaddr_un, sun_path) + length + !is_abstract;
    return 0;
}

static bool parse_host(char *host, uint16_t port, ListenAddress *address) {
    size_t length = strlen(host);
    if (length < 2 || host[0] != '[' || host[length - 1] != ']') {
        address->v4 = (struct sockaddr_in){AF_INET, htons(port)};
        address->size = sizeof(address->v4);
        return inet_pton(AF_INET, streq(host, "localhost") ? "127.0.0.1" : host, &address->v4.sin_addr) > 0;
    }
    host[length - 1] = '\0';
    address->v6 = (struct sockaddr_in6){AF_INET6, htons(port)};
    address->size = sizeof(address->v6);
    return inet_pton(AF_INET6, host + 1, &address->v6.sin6_addr) > 0;
}

static int parse_internet(const char *text, ListenAddress *address, Error *error) {
    const char *rest = address->type == SOCK_DGRAM ? text + strlen(UDP_PREFIX) : text;
    const char *colon = strrchr(rest, ':'), *digits = colon ? colon + 1 : rest;
    if (!*digits || digits[strspn(digits, "0123456789")])
        return refuse(text, error);
    int64_t port;
    if (parse_integer(digits, 1, UINT16_MAX, &port, error) < 0)
        return error_set(error, EINVAL, "%s is not a port from 1 to %d", format_excerpt(digits).text,
                         UINT16_MAX);
    CLEANUP(freep) char *host = colon ? must(strndup(rest, (size_t)(colon - rest))) : string_copy("[::]");
    address->is_bare_port = !colon;
    if (parse_host(host, (uint16_t)port, address))
        return 0;
    return error_set(error, EINVAL,
                     "the host in \"%s\" must be an IP address such as 127.0.0.1 or [::1], or localhost",
                     format_excerpt(text).text);
}

int listen_address_parse(const char *text, ListenAddress *ret, Error *error) {
    ListenAddress address;
    memset(&address, 0, sizeof(address));
    address.type = strncmp(text, UDP_PREFIX, strlen(UDP_PREFIX)) == 0 ? SOCK_DGRAM : SOCK_STREAM;
    bool is_local = *text == '/' || *text == '@' || (*text == '.' && strchr(text, '/'));
    int r = (is_local ? parse_local : parse_internet)(text, &address, error);
    if (r >= 0)
        *ret = address;
    return r;
}

int listen_address_add(Strv *list, const char *text, Error *error) {
    ListenAddress address, other;
    int r = listen_address_parse(text, &address, error);
    if (r < 0)
        return r;
    for (size_t i = 0; i < list->count; i++)
        if (listen_address_parse(list->items[i], &other, error) >= 0 && other.type == address.type &&
            other.size == address.size && memcmp(&other.any, &address.any, address.size) == 0)
            return error_set(error, EINVAL, "%s is given twice", format_excerpt(text).text);
    if (list->count == LISTEN_MAX)
        return error_set(error, EINVAL, "a service can listen on at most %d addresses", LISTEN_MAX);
    strv_push(list, text);
    return 0;
}
