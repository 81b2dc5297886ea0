#include "agent/state/closer.h"

#include <pthread.h>
#include <string.h>
#include <sys/socket.h>

#include "base/list.h"
#include "base/memory.h"

/* For each user. With several threads, one close that hangs does not keep their other jobs' pipes open. */
#define THREADS_MAX 16
/* Of all users. To start one for each stream of a `nigh run` would add a tenth to what that costs. */
#define IDLE_THREADS_MAX 3
#define WAITING_MAX 2048
#define STACK_BYTES (256 << 10)
#define DISCARD_BYTES (16 << 10)

/* It lasts as long as one of its threads does, or a descriptor waits. */
typedef struct Backlog {
    uid_t uid;
    int *fds;
    size_t count, threads;
    int overflow; /* a socket that holds the connections past WAITING_MAX, or -1 */
    Link link;
} Backlog;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static List backlogs;
/* Each of these backlogs is for one thread that waits. The idle ones are those that have none coming. */
static Backlog *assigned[IDLE_THREADS_MAX];
static size_t assigned_count, idle_threads;
static pthread_cond_t has_assigned = PTHREAD_COND_INITIALIZER;

static Backlog *backlog_find(uid_t uid) {
    list_foreach (Backlog, backlog, &backlogs, link) {
        if (backlog->uid == uid)
            return backlog;
    }
    return NULL;
}

/* With the lock held. */
static void work_off(Backlog *backlog) {
    while (backlog->count > 0 || backlog->overflow >= 0) {
        int fd = backlog->count > 0 ? backlog->fds[--backlog->count] : take_fd(&backlog->overflow);
        pthread_mutex_unlock(&lock);
        close(fd);
        pthread_mutex_lock(&lock);
    }
    if (--backlog->threads == 0) {
        list_remove(&backlogs, &backlog->link);
        free(backlog->fds);
        free(backlog);
    }
}

static void *serve(void *backlog) {
    pthread_mutex_lock(&lock);
    work_off(backlog);
    while (idle_threads + assigned_count < IDLE_THREADS_MAX) {
        idle_threads++;
        while (assigned_count == 0)
            pthread_cond_wait(&has_assigned, &lock);
        work_off(assigned[--assigned_count]);
    }
    pthread_mutex_unlock(&lock);
    return NULL;
}

/* If the host has no thread to spare, the user's next descriptor tries again. */
static void start_thread(Backlog *backlog) {
    if (idle_threads > 0) {
        idle_threads--;
        backlog->threads++;
        assigned[assigned_count++] = backlog;
        pthread_cond_signal(&has_assigned);
        return;
    }
    pthread_attr_t attributes;
    pthread_t thread;
    pthread_attr_init(&attributes);
    pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
    pthread_attr_setstacksize(&attributes, STACK_BYTES);
    backlog->threads += pthread_create(&thread, &attributes, serve, backlog) == 0;
    pthread_attr_destroy(&attributes);
}

void closer_add(int fd, uid_t uid) {
    pthread_mutex_lock(&lock);
    Backlog *backlog = backlog_find(uid);
    if (!backlog) {
        backlog = NEW(Backlog);
        *backlog = (Backlog){uid, .overflow = -1};
        list_append(&backlogs, &backlog->link);
    }
    GROW(backlog->fds, backlog->count);
    backlog->fds[backlog->count++] = fd;
    if (backlog->threads < THREADS_MAX)
        start_thread(backlog);
    pthread_mutex_unlock(&lock);
}

bool closer_is_full(uid_t uid) {
    pthread_mutex_lock(&lock);
    const Backlog *backlog = backlog_find(uid);
    bool full = backlog && backlog->count >= WAITING_MAX;
    pthread_mutex_unlock(&lock);
    return full;
}

/* Reads up to the first descriptor. A peek with no room for one tells of it, and leaves it where it is. */
static bool holds_descriptors(int fd) {
    char bytes[DISCARD_BYTES];
    for (;;) {
        struct msghdr message = {.msg_iov = &(struct iovec){bytes, sizeof(bytes)}, .msg_iovlen = 1};
        ssize_t size = recvmsg(fd, &message, MSG_PEEK | MSG_DONTWAIT);
        if (size <= 0)
            return false;
        if (message.msg_flags & MSG_CTRUNC || recv(fd, bytes, (size_t)size, MSG_DONTWAIT) != size)
            return true;
    }
}

/* Sends the connection and the last overflow socket into a new one, so that any number of them take one of
 * the agent's descriptors. The kernel bounds them, by what their user may have in flight. */
static bool overflow_add(Backlog *backlog, int fd) {
    int pair[2], fds[] = {fd, backlog->overflow};
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pair) < 0)
        return false;
    size_t size = backlog->overflow < 0 ? sizeof(int) : sizeof(fds);
    union {
        char bytes[CMSG_SPACE(sizeof(fds))];
        struct cmsghdr header;
    } control = {};
    control.header = (struct cmsghdr){CMSG_LEN(size), SOL_SOCKET, SCM_RIGHTS};
    memcpy(control.bytes + CMSG_LEN(0), fds, size);
    struct msghdr message = {.msg_iov = &(struct iovec){"", 1},
                             .msg_iovlen = 1,
                             .msg_control = &control,
                             .msg_controllen = CMSG_SPACE(size)};
    bool sent = sendmsg(pair[1], &message, MSG_DONTWAIT) == 1;
    if (sent) {
        close(fd);
        closep(&backlog->overflow);
        backlog->overflow = take_fd(&pair[0]);
    }
    closep(&pair[0]);
    closep(&pair[1]);
    return sent;
}

void closer_add_connection(int fd, uid_t uid) {
    /* Nothing more can arrive after this. */
    shutdown(fd, SHUT_RDWR);
    if (!holds_descriptors(fd)) {
        close(fd);
        return;
    }
    pthread_mutex_lock(&lock);
    Backlog *backlog = backlog_find(uid);
    bool taken = backlog && backlog->count >= WAITING_MAX && overflow_add(backlog, fd);
    pthread_mutex_unlock(&lock);
    if (!taken)
        closer_add(fd, uid);
}
