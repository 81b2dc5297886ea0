#include "agent/state/descriptors.h"

#include <errno.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/syscall.h>

#include "agent/state/closer.h"
#include "base/memory.h"

/* The kernel's SCM_MAX_FD: one read brings no more. */
#define MESSAGE_FDS_MAX 253

typedef enum Role {
    ROLE_NONE,
    ROLE_GUARDED,
    ROLE_RECEIVED,
} Role;

typedef struct Entry {
    Role role;
    uid_t uid;
    Intake *intake;
} Entry;

typedef union Rights {
    char bytes[CMSG_SPACE(MESSAGE_FDS_MAX * sizeof(int))];
    struct cmsghdr header;
} Rights;

/* By descriptor. Other threads find it empty. */
static _Thread_local Entry *entries;
static _Thread_local size_t entry_count;

static Entry entry_get(int fd) {
    return (size_t)fd < entry_count ? entries[fd] : (Entry){};
}

static void entry_set(int fd, Entry entry) {
    while (entry_count <= (size_t)fd) {
        GROW(entries, entry_count);
        entries[entry_count++] = (Entry){};
    }
    if (entries[fd].role == ROLE_RECEIVED && entries[fd].intake)
        entries[fd].intake->descriptors--;
    if (entry.role == ROLE_RECEIVED && entry.intake)
        entry.intake->descriptors++;
    entries[fd] = entry;
}

void close_later(int fd, uid_t uid) {
    if (fd < 0)
        return;
    entry_set(fd, (Entry){});
    closer_add(fd, uid);
}

void descriptors_guard(int socket_fd, uid_t uid, Intake *intake) {
    if (socket_fd < 0)
        return;
    /* Otherwise a read drops an out-of-band byte, and the descriptors that came with it. */
    setsockopt(socket_fd, SOL_SOCKET, SO_OOBINLINE, &(int){true}, sizeof(int));
    entry_set(socket_fd, (Entry){ROLE_GUARDED, uid, intake});
}

void descriptors_end_intake(Intake *intake) {
    for (size_t fd = 0; intake->descriptors > 0; fd++)
        if (entries[fd].role == ROLE_RECEIVED && entries[fd].intake == intake)
            close_later((int)fd, entries[fd].uid);
}

int close(int fd) {
    Entry entry = entry_get(fd);
    if (entry.role == ROLE_NONE)
        return (int)syscall(SYS_close, fd);
    entry_set(fd, (Entry){});
    (entry.role == ROLE_GUARDED ? closer_add_connection : closer_add)(fd, entry.uid);
    return 0;
}

/* Reads into the caller's buffer, and fills in the fields of `message` that describe the rights. */
static ssize_t read_into(int fd, struct iovec part, struct msghdr *message, int flags) {
    message->msg_iov = &part;
    message->msg_iovlen = 1;
    ssize_t size = syscall(SYS_recvmsg, fd, message, flags | MSG_DONTWAIT | MSG_CMSG_CLOEXEC);
    message->msg_iov = NULL;
    return size;
}

/* Copies of the descriptors that come with these bytes. False if some found no room. */
static bool peek_descriptors(int fd, struct iovec part, int ret_fds[MESSAGE_FDS_MAX], size_t *ret_count) {
    Rights rights = {};
    struct msghdr message = {.msg_control = &rights, .msg_controllen = sizeof(rights)};
    if (read_into(fd, part, &message, MSG_PEEK) < 0)
        return false;
    if (message.msg_controllen > 0 && rights.header.cmsg_type == SCM_RIGHTS) {
        *ret_count = (rights.header.cmsg_len - CMSG_LEN(0)) / sizeof(int);
        memcpy(ret_fds, rights.bytes + CMSG_LEN(0), *ret_count * sizeof(int));
    }
    return !(message.msg_flags & MSG_CTRUNC);
}

/* Gives the caller as many as it has room for, as the kernel would. */
static void hand_over(struct msghdr *message, const int *fds, size_t count, const Entry *source) {
    size_t room = (MAX(message->msg_controllen, CMSG_LEN(0)) - CMSG_LEN(0)) / sizeof(int);
    size_t given = MIN(count, room);
    for (size_t i = 0; i < count; i++)
        if (i < given)
            entry_set(fds[i], (Entry){ROLE_RECEIVED, source->uid, source->intake});
        else
            closer_add(fds[i], source->uid);
    message->msg_flags = given < count ? MSG_CTRUNC : 0;
    message->msg_controllen = given > 0 ? CMSG_LEN(given * sizeof(int)) : 0;
    if (given == 0)
        return;
    struct cmsghdr *header = message->msg_control;
    *header = (struct cmsghdr){message->msg_controllen, SOL_SOCKET, SCM_RIGHTS};
    memcpy(CMSG_DATA(header), fds, given * sizeof(int));
}

/* The kernel lets go of descriptors that a read has no room or number for, and if nobody else holds them,
 * their last close is the reader's. So they are taken with a peek, and the read drops only a spare copy. */
static ssize_t receive_guarded(int fd, const Entry *entry, struct msghdr *message) {
    struct iovec part = message->msg_iov[0];
    struct msghdr peeked = {};
    ssize_t size = read_into(fd, part, &peeked, MSG_PEEK);
    if (size < 0)
        return -errno;
    part.iov_len = (size_t)size;
    int fds[MESSAGE_FDS_MAX];
    size_t count = 0;
    if (peeked.msg_flags & MSG_CTRUNC) {
        if (closer_is_full(entry->uid))
            return -ETOOMANYREFS;
        if (!peek_descriptors(fd, part, fds, &count)) {
            hand_over(&(struct msghdr){}, fds, count, entry);
            return -EMFILE;
        }
    }
    if (size > 0 && read_into(fd, part, &(struct msghdr){}, 0) != size) {
        hand_over(&(struct msghdr){}, fds, count, entry);
        return -EIO;
    }
    hand_over(message, fds, count, entry);
    if (entry->intake)
        entry->intake->bytes += (size_t)size;
    return size;
}

ssize_t recvmsg(int fd, struct msghdr *message, int flags) {
    Entry entry = entry_get(fd);
    if (entry.role != ROLE_GUARDED)
        return syscall(SYS_recvmsg, fd, message, flags);
    ssize_t size = receive_guarded(fd, &entry, message);
    if (size < 0)
        errno = (int)-size;
    return MAX(size, -1);
}
