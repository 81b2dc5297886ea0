/* How nigh's own commands talk on the agent's socket. It spares a short command the bus's handshake and
 * libraries. It is no stable interface: other programs use the bus.
 *
 * A frame is a head and then strings that each end in a NUL. A call has the method's name and its arguments,
 * and a reply the error's name, or nothing, and its text. Descriptors travel with the head. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* Its first byte is not the NUL with which a bus client begins. */
#define FRAME_MAGIC 0x6e31316e
#define FRAME_FDS_MAX 3

typedef struct FrameHead {
    uint32_t magic;
    uint32_t serial; /* a reply has its call's */
    uint32_t size;   /* of the strings */
} FrameHead;

typedef struct Frame {
    FrameHead head;
    char *body;
    size_t moved; /* the bytes that have been sent or received, the head's included */
    int fds[FRAME_FDS_MAX];
    size_t fd_count;
} Frame;

/* Of strings that end with a NULL. */
Frame frame_new(uint32_t serial, const char *const *strings);
void frame_clear(Frame *frame);
/* NULL past the last. */
const char *frame_string(const Frame *frame, size_t place);

/* These never block, and go on where they left off: 1 when done, 0 if the socket is not ready. A peer that
 * has gone is -ECONNRESET. Sending lends the three descriptors at `stdio`, unless that is NULL. */
int frame_send(int socket_fd, Frame *frame, const int *stdio);
int frame_receive_head(int socket_fd, Frame *frame);
int frame_receive(int socket_fd, Frame *frame);
