/* One end of the socket between the agent and the keeper. It never blocks: what the socket cannot take waits
 * in a queue. */
#pragma once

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

typedef struct ChannelHandlers {
    /* The packet is NULL at the end, after which nothing follows. The handler may free the channel. */
    void (*packet)(void *userdata, const Packet *packet);
    /* The owner watches the socket, at first for EPOLLIN. This changes the events; 0 means none. */
    void (*watch)(void *userdata, int socket_fd, uint32_t events);
} ChannelHandlers;

/* Takes over the socket. */
Channel *channel_new(int socket_fd, const ChannelHandlers *handlers, void *userdata);
/* For when the socket has those events. */
void channel_serve(Channel *channel, uint32_t events);
/* Sends what is queued, if the socket takes it. */
void channel_free(Channel *channel);

/* Whether messages wait in the queue. */
bool channel_is_behind(const Channel *channel);
void channel_send(Channel *channel, Message message);
/* The descriptors stay the caller's. Fails, having sent nothing, if they must wait and cannot be copied. */
int channel_send_fds(Channel *channel, Message message, const int *fds, size_t fd_count);
/* For a peer that has died while another process has its socket: the end follows what it had sent. */
void channel_hang_up(Channel *channel);
