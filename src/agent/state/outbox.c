#include "agent/state/outbox.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>

#include "agent/state/module.h"
#include "base/memory.h"

#define FOLDER_FLAGS (O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC)

/* A batch asks about one folder twice for each job. */
#define KEPT_USEC USEC_PER_SEC

/* The folder that was opened last. */
typedef struct Outbox {
    int fd;
    uid_t uid;
    usec_t until; /* 0 if none is open */
} Outbox;

static char *top_path(const Agent *agent, uid_t uid) {
    return string_format("%s%s", agent->config.state_dir, uid == geteuid() ? "/outbox" : "-outbox");
}

char *outbox_path(const Agent *agent, uid_t uid, JobId id) {
    CLEANUP(freep) char *top = top_path(agent, uid);
    return string_format("%s/%u/%" PRIu64, top, uid, id);
}

static int open_top(const Agent *agent, uid_t uid, bool make, struct statx *status) {
    CLEANUP(freep) char *path = top_path(agent, uid);
    int fd = open(path, FOLDER_FLAGS);
    if (fd < 0 && errno == ENOENT && make && mkdir(path, 0700) == 0 && chmod(path, 0711) == 0)
        fd = open(path, FOLDER_FLAGS);
    if (fd < 0)
        return -errno;
    /* In a folder such as /tmp, anybody could have made it. */
    if (statx(fd, "", AT_EMPTY_PATH | AT_STATX_DONT_SYNC, STATX_UID | STATX_MODE, status) == 0 &&
        status->stx_uid == geteuid() && !(status->stx_mode & (S_IWGRP | S_IWOTH)))
        return fd;
    close(fd);
    return -EPERM;
}

static int open_folder(const Agent *agent, uid_t uid, bool make) {
    struct statx top = {}, status;
    CLEANUP(closep) int top_fd = open_top(agent, uid, make, &top);
    if (top_fd < 0)
        return top_fd;
    CLEANUP(freep) char *name = string_format("%u", uid);
    CLEANUP(closep) int fd = openat(top_fd, name, FOLDER_FLAGS);
    if (fd < 0 && errno == ENOENT && make && mkdirat(top_fd, name, 0700) == 0)
        fd = openat(top_fd, name, FOLDER_FLAGS);
    if (fd < 0 || statx(fd, "", AT_EMPTY_PATH | AT_STATX_DONT_SYNC, STATX_UID, &status) < 0)
        return -errno;
    /* Its user can mount a file system there that never answers. */
    if (status.stx_dev_major != top.stx_dev_major || status.stx_dev_minor != top.stx_dev_minor)
        return -EXDEV;
    if (make && status.stx_uid != uid && fchownat(fd, "", uid, (gid_t)-1, AT_EMPTY_PATH) < 0)
        return -errno;
    return take_fd(&fd);
}

static void outbox_close(Agent *agent) {
    if (agent->outbox->until > 0)
        close(agent->outbox->fd);
    agent->outbox->until = 0;
}

/* It stays the module's. */
static int obtain_folder(Agent *agent, uid_t uid, bool make) {
    Outbox *self = agent->outbox;
    struct statx status;
    if (self->until > 0 && self->uid == uid &&
        statx(self->fd, "", AT_EMPTY_PATH | AT_STATX_DONT_SYNC, STATX_UID | STATX_NLINK, &status) == 0 &&
        status.stx_nlink > 0 && status.stx_uid == uid)
        return self->fd;
    outbox_close(agent);
    int fd = open_folder(agent, uid, make);
    if (fd >= 0)
        *self = (Outbox){fd, uid, agent_now() + KEPT_USEC};
    return fd;
}

static int remove_entry(Agent *agent, uid_t uid, JobId id, bool make) {
    int fd = obtain_folder(agent, uid, make);
    CLEANUP(freep) char *name = string_format("%" PRIu64, id);
    if (fd >= 0 && unlinkat(fd, name, 0) < 0 && errno == EISDIR)
        unlinkat(fd, name, AT_REMOVEDIR);
    return MIN(fd, 0);
}

int outbox_prepare(Agent *agent, uid_t uid, JobId id) {
    return remove_entry(agent, uid, id, true);
}

void outbox_remove(Agent *agent, uid_t uid, JobId id) {
    remove_entry(agent, uid, id, false);
}

static bool exists(int folder_fd, const char *path) {
    return statx(folder_fd, path, AT_SYMLINK_NOFOLLOW | AT_STATX_DONT_SYNC, 0, &(struct statx){}) == 0;
}

bool outbox_is_used(Agent *agent, uid_t uid, JobId id) {
    int fd = obtain_folder(agent, uid, false);
    /* Jobs must be able to end while the agent has no descriptor to spare. */
    bool by_path = fd == -EMFILE || fd == -ENFILE;
    CLEANUP(freep) char *path = by_path ? outbox_path(agent, uid, id) : string_format("%" PRIu64, id);
    return by_path ? exists(AT_FDCWD, path) : fd >= 0 && exists(fd, path);
}

static usec_t outbox_settle(Agent *agent, usec_t now) {
    if (agent->outbox->until <= now || agent->core->started.count == 0)
        outbox_close(agent);
    return agent->outbox->until ?: USEC_NEVER;
}

const Module outbox_module = {
    .state = {offsetof(Agent, outbox), sizeof(Outbox)},
    .free = outbox_close,
    .settle = outbox_settle,
};
