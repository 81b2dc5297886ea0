#include "api/frame.h"

#include <errno.h>
#include <sys/socket.h>

#include "base/memory.h"

typedef union Control {
    char bytes[CMSG_SPACE(FRAME_FDS_MAX * sizeof(int))];
    struct cmsghdr header;
} Control;

Frame frame_new(uint32_t serial, const char *const *strings) {
    Frame frame = {{FRAME_MAGIC, serial}};
    for (const char *const *string = strings; *string; string++)
        frame.head.size += strlen(*string) + 1;
    char *end = frame.body = NEW_ARRAY(char, frame.head.size);
    for (const char *const *string = strings; *string; string++)
        end = stpcpy(end, *string) + 1;
    return frame;
}

void frame_clear(Frame *frame) {
    while (frame->fd_count > 0)
        closep(&frame->fds[--frame->fd_count]);
    free(frame->body);
    *frame = (Frame){};
}

const char *frame_string(const Frame *frame, size_t place) {
    size_t at = 0;
    for (; place > 0 && at < frame->head.size; place--)
        at += strlen(frame->body + at) + 1;
    return at < frame->head.size ? frame->body + at : NULL;
}

static int outcome_of_errno(void) {
    return errno == EAGAIN ? 0 : errno == EPIPE ? -ECONNRESET : -errno;
}

int frame_send(int socket_fd, Frame *frame, const int *stdio) {
    while (frame->moved < sizeof(FrameHead) + frame->head.size) {
        size_t of_head = MIN(frame->moved, sizeof(FrameHead)), of_body = frame->moved - of_head;
        struct iovec parts[] = {{(char *)&frame->head + of_head, sizeof(FrameHead) - of_head},
                                {frame->body + of_body, frame->head.size - of_body}};
        struct msghdr message = {.msg_iov = parts, .msg_iovlen = COUNT_OF(parts)};
        Control control = {};
        if (stdio && frame->moved == 0) {
            control.header = (struct cmsghdr){.cmsg_len = CMSG_LEN(FRAME_FDS_MAX * sizeof(int)),
                                              .cmsg_level = SOL_SOCKET,
                                              .cmsg_type = SCM_RIGHTS};
            memcpy(control.bytes + CMSG_LEN(0), stdio, FRAME_FDS_MAX * sizeof(int));
            message.msg_control = &control;
            message.msg_controllen = sizeof(control);
        }
        ssize_t size = sendmsg(socket_fd, &message, MSG_DONTWAIT | MSG_NOSIGNAL);
        if (size < 0)
            return outcome_of_errno();
        frame->moved += (size_t)size;
    }
    return 1;
}

int frame_receive_head(int socket_fd, Frame *frame) {
    while (frame->moved < sizeof(FrameHead)) {
        Control control;
        struct iovec part = {(char *)&frame->head + frame->moved, sizeof(FrameHead) - frame->moved};
        /* Descriptors that there is no room for are closed. */
        struct msghdr message = {.msg_iov = &part,
                                 .msg_iovlen = 1,
                                 .msg_control = &control,
                                 .msg_controllen = frame->moved ? 0 : CMSG_LEN(sizeof(frame->fds))};
        ssize_t size = recvmsg(socket_fd, &message, MSG_DONTWAIT | MSG_CMSG_CLOEXEC);
        if (size <= 0)
            return size == 0 ? -ECONNRESET : outcome_of_errno();
        const struct cmsghdr *rights = CMSG_FIRSTHDR(&message);
        if (rights && rights->cmsg_level == SOL_SOCKET && rights->cmsg_type == SCM_RIGHTS) {
            frame->fd_count = (rights->cmsg_len - CMSG_LEN(0)) / sizeof(int);
            memcpy(frame->fds, CMSG_DATA(rights), frame->fd_count * sizeof(int));
        }
        frame->moved += (size_t)size;
    }
    return frame->head.magic == FRAME_MAGIC ? 1 : -EPROTO;
}

int frame_receive(int socket_fd, Frame *frame) {
    int r = frame_receive_head(socket_fd, frame);
    if (r <= 0)
        return r;
    /* The extra byte ends a last string that the sender left open. */
    frame->body = frame->body ?: NEW_ARRAY(char, (size_t)frame->head.size + 1);
    for (size_t got; (got = frame->moved - sizeof(FrameHead)) < frame->head.size;) {
        /* Not recv(), which would drop stray descriptors where the agent cannot see to them. */
        struct iovec part = {frame->body + got, frame->head.size - got};
        ssize_t size = recvmsg(socket_fd, &(struct msghdr){.msg_iov = &part, .msg_iovlen = 1}, MSG_DONTWAIT);
        if (size <= 0)
            return size == 0 ? -ECONNRESET : outcome_of_errno();
        frame->moved += (size_t)size;
    }
    return 1;
}
