#include "host/cgroup_owner.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>

#include "base/memory.h"
#include "base/pidfd.h"
#include "host/cgroup_private.h"
#include "host/cgroupfs.h"
#include "host/pool_group.h"
#include "host/probe_map.h"

/* That of a new cgroup. */
#define KERNEL_WEIGHT 100
/* pids.max refuses more than the kernel's PID_MAX_LIMIT. */
#define TASKS_MAX_LIMIT INT64_C(4194304)

static const ControlFile memory_max = {HIERARCHY_MEMORY, "memory.limit_in_bytes", "memory.max"};
static const ControlFile swap_max = {HIERARCHY_MEMORY, "memory.memsw.limit_in_bytes", "memory.swap.max"};
static const ControlFile memory_events = {HIERARCHY_MEMORY, "memory.oom_control", "memory.events"};
static const ControlFile tasks_max = {HIERARCHY_PIDS, "pids.max", "pids.max"};

static int make_v1_groups(const Cgroup *cgroup) {
    for (Hierarchy hierarchy = HIERARCHY_CPU; hierarchy < HIERARCHY_JOB_COUNT; hierarchy++) {
        int parent_fd = cgroup_v1_parent_fd(cgroup, hierarchy);
        /* Two controllers may share a mount. */
        if (parent_fd >= 0 && mkdirat(parent_fd, cgroup->name.text, 0755) < 0 && errno != EEXIST)
            return -errno;
    }
    return 0;
}

static int limit_memory(const Cgroup *cgroup, int64_t bytes) {
    int r = cgroup_write_control(cgroup, memory_max, bytes);
    if (r < 0)
        return r;
    /* v1 limits memory and swap together, v2 swap alone. Without swap accounting there is no such file. */
    r = cgroup_write_control(cgroup, swap_max, cgroup_uses_v1(cgroup, HIERARCHY_MEMORY) ? bytes : 0);
    return r == -ENOENT ? 0 : r;
}

static bool share_mount(const Tree *tree, Hierarchy a, Hierarchy b) {
    struct stat first, second;
    return fstat(tree_fd(tree, a), &first) == 0 && fstat(tree_fd(tree, b), &second) == 0 &&
           first.st_dev == second.st_dev;
}

static bool memory_stands_apart(const Tree *tree) {
    return !share_mount(tree, HIERARCHY_MEMORY, HIERARCHY_CPU) &&
           !share_mount(tree, HIERARCHY_MEMORY, HIERARCHY_PIDS);
}

static int configure(Cgroup *cgroup, Spares *spares, const SpawnRequest *request) {
    const TreeInfo *info = tree_info(cgroup->tree);
    cgroup->without_pids = request->tasks_max <= 0;
    cgroup->is_plain =
        info->hybrid && !request->pool && !request->delegate && memory_stands_apart(cgroup->tree);
    bool is_used = spares_take(spares, cgroup);
    int r = make_v1_groups(cgroup);
    if (r >= 0 && info->weights && (is_used || request->weight != KERNEL_WEIGHT))
        r = cgroup_set_weight(cgroup, request->weight);
    if (r >= 0 && info->memory && request->memory_max_bytes > 0)
        r = limit_memory(cgroup, request->memory_max_bytes);
    if (r >= 0 && info->tasks && request->tasks_max > 0)
        r = cgroup_write_control(cgroup, tasks_max, MIN(request->tasks_max, TASKS_MAX_LIMIT));
    return r;
}

int cgroup_create(Tree *tree, Spares *spares, const SpawnRequest *request, Cgroup **ret) {
    CLEANUP(freep) char *group = request->pool ? string_format(POOL_GROUP_PREFIX "%s", request->pool) : NULL;
    CgroupName name = cgroup_name(group, request->id);
    int parent_fd = tree_fd(tree, HIERARCHY_V2);
    if (mkdirat(parent_fd, name.text, 0755) < 0)
        return -errno;

    Cgroup *cgroup;
    int r = cgroup_open_named(tree, name, &cgroup);
    if (r < 0) {
        cgroupfs_remove(parent_fd, name.text);
        return r;
    }
    r = configure(cgroup, spares, request);
    if (r < 0) {
        cgroup_remove(cgroup);
        cgroup_free(cgroup);
        return r;
    }
    *ret = cgroup;
    return 0;
}

int cgroup_start_probing(const Cgroup *cgroup) {
    return probes_add_job(tree_map_fd(cgroup->tree), cgroup->kernel_id);
}

int cgroup_open_directory(const Cgroup *cgroup, const char *below) {
    return cgroupfs_open(cgroup_parent_fd(cgroup), cgroup->name.text, below, O_PATH | O_DIRECTORY);
}

int cgroup_enter_v1(const Cgroup *cgroup) {
    for (Hierarchy hierarchy = HIERARCHY_CPU; hierarchy < HIERARCHY_JOB_COUNT; hierarchy++) {
        int parent_fd = cgroup_v1_parent_fd(cgroup, hierarchy);
        /* Only "0" in `tasks` spares the kernel a global lock that can take milliseconds. */
        int r = parent_fd >= 0 ? cgroupfs_write(parent_fd, cgroup->name.text, "tasks", "0") : 0;
        if (r < 0)
            return r;
    }
    const char *name = cgroup->name.text, *slash = strchr(name, '/');
    CLEANUP(freep) char *group = slash ? must(strndup(name, slash - name)) : NULL;
    return group ? pool_group_enter_cpuset(cgroup->tree, group) : 0;
}

typedef struct Delivery {
    const char *path_end;
    pid_t leader;
    uid_t sender;
    int signal;
    uint32_t reached;
} Delivery;

/* By its real or its saved user, as kill() goes. */
static bool belongs_to(pid_t pid, uid_t uid) {
    CLEANUP(freep) char *folder = string_format("/proc/%d", pid);
    char status[1024];
    char *ids = cgroupfs_read(AT_FDCWD, folder, "status", status, sizeof(status)) < 0
                    ? NULL
                    : strstr(status, "\nUid:");
    if (!ids)
        return false;
    unsigned long real = strtoul(ids + strlen("\nUid:"), &ids, 10);
    strtoul(ids, &ids, 10);
    return real == uid || strtoul(ids, NULL, 10) == uid;
}

static bool is_addressee(const Delivery *delivery, pid_t pid) {
    if (delivery->sender != 0 && !belongs_to(pid, delivery->sender))
        return false;
    /* A leader that has only just been cloned does not have its group yet. */
    if (delivery->leader > 0 && pid != delivery->leader && getpgid(pid) != delivery->leader)
        return false;
    CLEANUP(freep) char *path = cgroupfs_path_of(pid, NULL);
    return path && cgroup_path_is_within(path, delivery->path_end);
}

static void signal_members(int folder_fd, const char *group, void *userdata) {
    Delivery *delivery = userdata;
    CLEANUP(fclosep) FILE *procs = cgroupfs_stream(folder_fd, group, "cgroup.procs");
    for (pid_t pid; cgroupfs_next_pid(procs, &pid);) {
        /* The number may have passed to another process. The check follows the open, so if it passes again
         * the signal goes to one that is dead. */
        CLEANUP(closep) int pidfd = process_open(pid);
        if (pidfd >= 0 && is_addressee(delivery, pid))
            delivery->reached += process_signal(pidfd, delivery->signal) == 0;
    }
}

uint32_t cgroup_signal(const Cgroup *cgroup, pid_t leader, uid_t sender, int signal) {
    Delivery delivery = {cgroup_path_end(cgroup), leader, sender, signal};
    cgroupfs_walk(cgroup_parent_fd(cgroup), cgroup->name.text, signal_members, &delivery);
    return delivery.reached;
}

void cgroup_signal_child(const Cgroup *cgroup, pid_t child, uid_t sender, int signal) {
    if (is_addressee(&(Delivery){cgroup_path_end(cgroup), .sender = sender}, child))
        kill(child, signal);
}

int cgroup_kill(const Cgroup *cgroup) {
    return cgroupfs_write(cgroup_parent_fd(cgroup), cgroup->name.text, "cgroup.kill", "1");
}

int cgroup_is_populated(const Cgroup *cgroup) {
    return cgroup_read_event(cgroup, "populated");
}

bool cgroup_ran_out_of_memory(const Cgroup *cgroup) {
    int64_t kills = 0;
    cgroup_read_control(cgroup, memory_events, "oom_kill", &kills);
    return kills > 0;
}

/* In v1 a kill is counted only in the victim's own group, so none of those below is seen. */
bool cgroup_ran_out_only_below(const Cgroup *cgroup) {
    int64_t in_all = 0, here = 0;
    cgroupfs_read_number(cgroup_parent_fd(cgroup), cgroup->name.text, "memory.events", "oom", &in_all);
    cgroupfs_read_number(cgroup_parent_fd(cgroup), cgroup->name.text, "memory.events.local", "oom", &here);
    return in_all > 0 && here == 0;
}

int cgroup_remove(const Cgroup *cgroup) {
    if (tree_map_fd(cgroup->tree) >= 0)
        probes_remove_job(tree_map_fd(cgroup->tree), cgroup->kernel_id);
    /* v2 is made first and removed last, so that a successor finds every leftover by looking there. */
    for (Hierarchy hierarchy = HIERARCHY_CPU; hierarchy < HIERARCHY_JOB_COUNT; hierarchy++) {
        int parent_fd = cgroup_v1_parent_fd(cgroup, hierarchy);
        int r = parent_fd >= 0 ? cgroupfs_remove(parent_fd, cgroup->name.text) : 0;
        if (r < 0)
            return r;
    }
    return cgroupfs_remove(cgroup_parent_fd(cgroup), cgroup->name.text);
}
