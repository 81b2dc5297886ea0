/* Lowers the CPU weight of the whole tree while all that runs in it is distant, so that such work yields to
 * the rest of the host. The keeper puts the weight back when the agent goes. */
#include <sys/epoll.h>
#include <sys/inotify.h>

#include "agent/state/module.h"
#include "base/log.h"
#include "base/memory.h"
#include "host/tree_weight.h"

/* The kernel spreads a slice's weight over the CPUs on which it is busy, which leaves a service less than the
 * figures promise. Much lower, and the keeper, which is in nigh.slice too, would be slow to wake a sleeper.
 */
#define YIELDED_PART 0.05
/* systemd may write a weight several times in a row, and none of those may be overwritten unseen. */
#define QUIET_USEC (250 * USEC_PER_MSEC)

typedef struct HostShare {
    uint64_t keeper; /* the instance whose tree the rest is about */
    bool yields;     /* even if the weight could not be lowered */
    int watch;       /* above 0 while it is lowered */
    sd_event_source *inotify;
    usec_t quiet_at;
    bool has_warned;
} HostShare;

/* Not under a policy that gives distant jobs as much weight as near ones. */
static bool should_yield(const Core *core) {
    bool has_running = false;
    list_foreach (Job, job, &core->started, started) {
        if (job->progress.state != JOB_RUNNING)
            continue;
        if (job->need < PROXIMITY_DISTANT)
            return false;
        has_running = true;
    }
    const PolicyRow *rows = core->policy.rows;
    return has_running && rows[PROXIMITY_DISTANT].weight < rows[PROXIMITY_NEAR].weight;
}

static const Tree *tree_of(const Agent *agent) {
    return keeper_link_info(agent->keeper)->tree;
}

static void restore(Agent *agent) {
    HostShare *self = agent->host_share;
    if (self->watch > 0) {
        int fd = sd_event_source_get_io_fd(self->inotify);
        tree_weight_was_disturbed(tree_of(agent), fd, self->watch);
        inotify_rm_watch(fd, self->watch);
    }
    tree_weight_restore(tree_of(agent));
    self->watch = 0;
    self->yields = false;
}

static int on_inotify(sd_event_source *source, int fd, uint32_t events, void *userdata) {
    Agent *agent = userdata;
    HostShare *self = agent->host_share;
    if (!agent->keeper) {
        self->keeper = 0;
        return sd_event_source_set_enabled(source, SD_EVENT_OFF);
    }
    if (tree_weight_was_disturbed(tree_of(agent), fd, self->watch)) {
        restore(agent);
        self->quiet_at = agent_now() + QUIET_USEC;
    }
    return 0;
}

/* It stays open, since closing one takes milliseconds. */
static int obtain_inotify(Agent *agent) {
    HostShare *self = agent->host_share;
    if (self->inotify) {
        sd_event_source_set_enabled(self->inotify, SD_EVENT_ON);
        return sd_event_source_get_io_fd(self->inotify);
    }
    CLEANUP(closep) int fd = inotify_init1(IN_NONBLOCK | IN_CLOEXEC);
    int r = fd < 0 ? -errno : sd_event_add_io(agent->event, &self->inotify, fd, EPOLLIN, on_inotify, agent);
    if (r < 0)
        return r;
    sd_event_source_set_io_fd_own(self->inotify, true);
    return take_fd(&fd);
}

static void lower(Agent *agent) {
    HostShare *self = agent->host_share;
    int r = obtain_inotify(agent);
    if (r >= 0)
        r = tree_weight_lower(tree_of(agent), YIELDED_PART, r);
    self->yields = true;
    self->watch = MAX(r, 0);
    if (r >= 0 || r == -EALREADY || r == -EOPNOTSUPP || self->has_warned)
        return;
    self->has_warned = true;
    log_errno(r, "cannot lower the CPU weight of distant jobs against the rest of the host");
}

static usec_t host_share_proceed(Agent *agent, usec_t now) {
    HostShare *self = agent->host_share;
    uint64_t keeper = keeper_link_info(agent->keeper)->instance;
    bool yields = should_yield(agent->core);
    if (self->keeper != keeper || (self->yields && !yields))
        restore(agent);
    self->keeper = keeper;
    if (self->yields == yields)
        return USEC_NEVER;
    if (now < self->quiet_at)
        return self->quiet_at;
    lower(agent);
    return USEC_NEVER;
}

/* If this fails, it is tried again when it is needed. */
static int host_share_restore(Agent *agent, Error *error) {
    obtain_inotify(agent);
    return 0;
}

static void host_share_free(Agent *agent) {
    sd_event_source_disable_unref(agent->host_share->inotify);
}

const Module host_share_module = {
    .state = {offsetof(Agent, host_share), sizeof(HostShare)},
    .restore = host_share_restore,
    .free = host_share_free,
    .proceed = host_share_proceed,
};
