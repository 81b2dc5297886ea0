#include "cli/listen_check.h"

#include <fcntl.h>

#include "host/listen_socket.h"

/* The port of a service that has just been removed is closed a moment after the reply. */
#define TRIES 10
#define PAUSE_USEC (30 * USEC_PER_MSEC)

static int open_patiently(const ListenAddress *address) {
    int fd = listen_socket_open(address);
    for (int tries = 1; fd == -EADDRINUSE && tries < TRIES; tries++) {
        usleep(PAUSE_USEC);
        fd = listen_socket_open(address);
    }
    return fd;
}

/* Each stays open until the last has been tried, since they may be in each other's way. */
static int try_all(const Strv *texts, Error *error) {
    int fds[LISTEN_MAX], r = 0;
    ListenAddress addresses[LISTEN_MAX];
    size_t count = 0;
    while (count < texts->count &&
           (r = listen_address_parse(texts->items[count], &addresses[count], error)) >= 0) {
        r = fds[count] = open_patiently(&addresses[count]);
        if (r < 0) {
            CLEANUP(freep) char *failure = listen_socket_failure(texts->items[count], -r);
            error_format(error, "%s", failure);
            break;
        }
        count++;
    }
    while (count-- > 0) {
        const char *path = listen_address_path(&addresses[count]);
        if (path)
            unlink(path);
        close(fds[count]);
    }
    return MIN(r, 0);
}

int listen_check(const Spec *spec, Error *error) {
    if (spec->listen.count == 0 || !spec->chdir)
        return try_all(&spec->listen, error);
    CLEANUP(closep) int here = open(".", O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (here < 0 || chdir(spec->chdir) < 0)
        return 0;
    int r = try_all(&spec->listen, error);
    return fchdir(here) < 0 ? error_errno(error, -errno, "cannot return to the current directory") : r;
}
