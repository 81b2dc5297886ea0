#include "host/listen_socket.h"

#include <limits.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include "base/memory.h"

static int remove_stale_file(const ListenAddress *address) {
    const char *path = listen_address_path(address);
    struct stat status;
    if (!path || lstat(path, &status) < 0)
        return 0;
    if (!S_ISSOCK(status.st_mode))
        return -EEXIST;
    CLEANUP(closep) int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (fd < 0)
        return -errno;
    if (connect(fd, &address->any, address->size) == 0 || errno != ECONNREFUSED)
        return 0;
    return unlink(path) < 0 ? -errno : 0;
}

static int set_option(int fd, int level, int name, int value) {
    return setsockopt(fd, level, name, &value, sizeof(value));
}

static int open_as_given(const ListenAddress *address) {
    CLEANUP(closep) int fd = socket(address->any.sa_family, address->type | SOCK_CLOEXEC, 0);
    bool is_stream = address->type == SOCK_STREAM;
    /* For UDP, SO_REUSEADDR would let another user share the port. The kernel lowers the backlog to its
     * limit. */
    if (fd < 0 || (is_stream && set_option(fd, SOL_SOCKET, SO_REUSEADDR, 1) < 0) ||
        (address->is_bare_port && set_option(fd, IPPROTO_IPV6, IPV6_V6ONLY, 0) < 0) ||
        bind(fd, &address->any, address->size) < 0 || (is_stream && listen(fd, INT_MAX) < 0))
        return -errno;
    return take_fd(&fd);
}

int listen_socket_open(const ListenAddress *address) {
    int r = remove_stale_file(address);
    if (r >= 0)
        r = open_as_given(address);
    if (r != -EAFNOSUPPORT || !address->is_bare_port)
        return r;
    return open_as_given(&(ListenAddress){
        .type = address->type, .size = sizeof(address->v4), .v4 = {AF_INET, address->v6.sin6_port}});
}

char *listen_socket_failure(const char *text, int code) {
    bool is_path = strchr(text, '/') && *text != '@';
    const char *cause = code == EADDRINUSE           ? "another program or service has taken it"
                        : code == EADDRNOTAVAIL      ? "this host does not have that address"
                        : code == EEXIST             ? "a file that is no socket is in the way"
                        : code == ENOENT             ? "its folder does not exist"
                        : code == EACCES && !is_path ? "only root may use that port"
                                                     : strerror(code);
    return string_format("cannot listen on %s: %s", text, cause);
}
