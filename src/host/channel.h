/* One end of the socket between the agent and the keeper. It never blocks: what the socket cannot take waits
 * in a queue. */
#pragma once

#include <systemd/sd-event.h>

#include "host/protocol.h"

#define PACKET_MAX_FDS 16

typedef struct Packet {
    Message message;
    int fds[PACKET_MAX_FDS];
    size_t fd_count; /* lower than was sent if either side ran out of descriptors */
} Packet;

/* Closes its descriptors. */
void packet_clear(Packet *packet);
/* 1 for a packet, 0 once the peer has gone and all that it sent has been read, or -EAGAIN. */
int packet_receive(int socket_fd, Packet *ret);
/* -EAGAIN if the socket has no room. The descriptors stay the caller's. */
int packet_send(int socket_fd, Message message, const int *fds, size_t fd_count);

typedef struct Channel Channel;

/* The packet is NULL at the end, after which nothing follows. The handler may free the channel. */
typedef void (*ChannelHandler)(void *userdata, const Packet *packet);

/* Takes over the socket, even if it fails. */
int channel_new(sd_event *event, int socket_fd, ChannelHandler handler, void *userdata, Channel **ret);
/* Sends what is queued, if the socket takes it. */
void channel_free(Channel *channel);

void channel_send(Channel *channel, Message message);
/* The descriptors stay the caller's. Fails, having sent nothing, if they must wait and cannot be copied. */
int channel_send_fds(Channel *channel, Message message, const int *fds, size_t fd_count);
/* For a peer that has died while another process has its socket: the end follows what it had sent. */
void channel_hang_up(Channel *channel);
