#include "host/channel.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/epoll.h>
#include <sys/socket.h>

#include "base/list.h"
#include "base/memory.h"

typedef struct Queued {
    Link link;
    Packet packet;
} Queued;

struct Channel {
    int fd;
    List queue;
    ChannelHandlers handlers;
    void *userdata;
};

typedef union Control {
    char bytes[CMSG_SPACE(PACKET_MAX_FDS * sizeof(int))];
    struct cmsghdr header;
} Control;

void packet_clear(Packet *packet) {
    while (packet->fd_count > 0)
        closep(&packet->fds[--packet->fd_count]);
}

int packet_receive(int socket_fd, Packet *ret) {
    *ret = (Packet){};
    Control control;
    struct iovec part = {&ret->message, sizeof(ret->message)};
    struct msghdr header = {
        .msg_iov = &part, .msg_iovlen = 1, .msg_control = &control, .msg_controllen = sizeof(control)};
    ssize_t size = recvmsg(socket_fd, &header, MSG_DONTWAIT | MSG_CMSG_CLOEXEC);
    /* A peer that dies with packets unread causes one ECONNRESET, ahead of those that it had sent. */
    if (size < 0)
        return errno == ECONNRESET || errno == EINTR ? -EAGAIN : -errno;

    const struct cmsghdr *rights = CMSG_FIRSTHDR(&header);
    if (rights && rights->cmsg_level == SOL_SOCKET && rights->cmsg_type == SCM_RIGHTS) {
        ret->fd_count = (rights->cmsg_len - CMSG_LEN(0)) / sizeof(int);
        memcpy(ret->fds, CMSG_DATA(rights), ret->fd_count * sizeof(int));
    }
    return size > 0;
}

int packet_send(int socket_fd, Message message, const int *fds, size_t fd_count) {
    Control control = {};
    struct iovec part = {&message, sizeof(message)};
    struct msghdr header = {.msg_iov = &part, .msg_iovlen = 1};
    if (fd_count > 0) {
        header.msg_control = &control;
        header.msg_controllen = CMSG_SPACE(fd_count * sizeof(int));
        control.header = (struct cmsghdr){
            .cmsg_len = CMSG_LEN(fd_count * sizeof(int)), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS};
        memcpy(control.bytes + CMSG_LEN(0), fds, fd_count * sizeof(int));
    }
    return sendmsg(socket_fd, &header, MSG_DONTWAIT | MSG_NOSIGNAL) < 0 ? -errno : 0;
}

/* False if the packet must wait. */
static bool deliver(Channel *channel, Message message, const int *fds, size_t fd_count) {
    int r = packet_send(channel->fd, message, fds, fd_count);
    /* With too many descriptors in flight the peer still gets the message, and sees what is missing. */
    if (r == -ETOOMANYREFS)
        r = packet_send(channel->fd, message, NULL, 0);
    /* Any other failure means that the peer has gone, which reading will find. */
    return r != -EAGAIN && r != -ENOBUFS && r != -ENOMEM;
}

static void drop(Channel *channel, Queued *queued) {
    list_remove(&channel->queue, &queued->link);
    packet_clear(&queued->packet);
    free(queued);
}

static void flush(Channel *channel) {
    list_foreach (Queued, queued, &channel->queue, link) {
        if (!deliver(channel, queued->packet.message, queued->packet.fds, queued->packet.fd_count))
            return;
        drop(channel, queued);
    }
    channel->handlers.watch(channel->userdata, channel->fd, EPOLLIN);
}

void channel_serve(Channel *channel, uint32_t events) {
    if (events & EPOLLOUT)
        flush(channel);

    CLEANUP(packet_clear) Packet packet;
    int r = packet_receive(channel->fd, &packet);
    if (r == -EAGAIN)
        return;
    if (r <= 0)
        channel->handlers.watch(channel->userdata, channel->fd, 0);
    channel->handlers.packet(channel->userdata, r > 0 ? &packet : NULL);
}

Channel *channel_new(int socket_fd, const ChannelHandlers *handlers, void *userdata) {
    Channel *channel = NEW(Channel);
    *channel = (Channel){.fd = socket_fd, .handlers = *handlers, .userdata = userdata};
    return channel;
}

void channel_free(Channel *channel) {
    if (!channel)
        return;
    flush(channel);
    list_foreach (Queued, queued, &channel->queue, link)
        drop(channel, queued);
    channel->handlers.watch(channel->userdata, channel->fd, 0);
    /* A child that has not reached its exec has a copy of the socket, so closing it is not enough. */
    channel_hang_up(channel);
    close(channel->fd);
    free(channel);
}

bool channel_is_behind(const Channel *channel) {
    return channel->queue.count > 0;
}

void channel_send(Channel *channel, Message message) {
    channel_send_fds(channel, message, NULL, 0);
}

int channel_send_fds(Channel *channel, Message message, const int *fds, size_t fd_count) {
    if (channel->queue.count == 0 && deliver(channel, message, fds, fd_count))
        return 0;

    Queued *queued = NEW(Queued);
    queued->packet.message = message;
    list_append(&channel->queue, &queued->link);
    for (size_t i = 0; i < fd_count; i++) {
        int copy = fcntl(fds[i], F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
        if (copy < 0) {
            int r = -errno;
            drop(channel, queued);
            return r;
        }
        queued->packet.fds[queued->packet.fd_count++] = copy;
    }
    channel->handlers.watch(channel->userdata, channel->fd, EPOLLIN | EPOLLOUT);
    return 0;
}

void channel_hang_up(Channel *channel) {
    shutdown(channel->fd, SHUT_RDWR);
}
