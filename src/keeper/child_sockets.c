#include "keeper/child_sockets.h"

#include <fcntl.h>

#include "base/memory.h"
#include "host/channel.h"
#include "host/listen_socket.h"

int child_sockets_arrange(const ChildSockets *sockets, size_t count, int *report_fd) {
    int fds[LISTEN_MAX + 2], end = CHILD_FIRST_SOCKET_FD + (int)count + 2;
    /* A missing one gets a copy of stdin, which keeps its number from being taken. */
    memcpy(fds, sockets->held, count * sizeof(int));
    fds[count] = *report_fd;
    fds[count + 1] = sockets->return_fd;
    /* First out of the way, since one may have the number that another is to get. */
    for (size_t i = 0; i < count + 2; i++)
        if ((fds[i] = fcntl(fds[i], F_DUPFD, end)) < 0)
            return -errno;
    *report_fd = fds[count];
    for (size_t i = 0; i < count + 2; i++)
        if (dup3(fds[i], CHILD_FIRST_SOCKET_FD + (int)i, i < count ? 0 : O_CLOEXEC) < 0)
            return -errno;
    *report_fd = end - 2;
    closefrom(end);
    return 0;
}

static int open_as(const char *text, int number) {
    ListenAddress address;
    int r = listen_address_parse(text, &address, &(Error){});
    CLEANUP(closep) int fd = r < 0 ? r : listen_socket_open(&address);
    return fd < 0 ? fd : dup2(fd, number) < 0 ? -errno : 0;
}

static void announce(const SpawnRequest *request) {
    CLEANUP(strv_clear) Strv names = {};
    while (names.count < request->listen.count)
        strv_push(&names, request->listen_name ?: "unknown");
    CLEANUP(freep) char *joined = strv_join(&names, ":");
    putenv(string_format("LISTEN_FDS=%zu", names.count));
    putenv(string_format("LISTEN_PID=%d", getpid()));
    putenv(string_format("LISTEN_FDNAMES=%s", joined));
    unsetenv("LISTEN_PIDFDID");
}

int child_sockets_open(const ChildSockets *sockets, const SpawnRequest *request, const char **ret_address) {
    int made[LISTEN_MAX], fd = CHILD_FIRST_SOCKET_FD;
    size_t made_count = 0;
    for (size_t i = 0; i < request->listen.count; i++, fd++) {
        *ret_address = request->listen.items[i];
        int r = sockets->held[i] ? 0 : open_as(*ret_address, fd);
        if (r < 0)
            return r;
        if (!sockets->held[i])
            made[made_count++] = fd;
        /* The flags are shared with earlier attempts, and systemd passes a socket that blocks. */
        fcntl(fd, F_SETFL, 0);
    }
    announce(request);
    return made_count > 0 ? packet_send(fd + 1, (Message){}, made, made_count) : 0;
}
