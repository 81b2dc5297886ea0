#include "host/pool_group.h"

#include <dirent.h>
#include <fcntl.h>
#include <inttypes.h>
#include <math.h>
#include <sys/stat.h>

#include "base/cpulist.h"
#include "base/memory.h"
#include "host/cgroupfs.h"
#include "host/probe_map.h"

#define QUOTA_PERIOD_USEC 100000 /* the kernel's default */
#define SLOT_WEIGHT 100.0
#define LIST_BYTES 4096
#define NO_CONTROLLER                                                                                        \
    "the keeper's cgroup has no %s controller to give; add it to Delegate= in the keeper's unit, and in "    \
    "user@.service for a user's"

typedef struct Group {
    Tree *tree;
    const PoolTerms *terms;
    const char *name;
} Group;

static int make_folder(int parent_fd, const char *name) {
    return mkdirat(parent_fd, name, 0755) < 0 && errno != EEXIST ? -errno : 0;
}

static int write_in(const Group *group, Hierarchy hierarchy, const char *file, const char *text) {
    return cgroupfs_write(tree_fd(group->tree, hierarchy), group->name, file, text);
}

static bool uses_v1(const Group *group, Hierarchy hierarchy) {
    return tree_fd(group->tree, hierarchy) >= 0;
}

static bool passes_down(int fd, const char *folder, const char *controller) {
    char list[256];
    cgroupfs_read(fd, folder, "cgroup.subtree_control", list, sizeof(list));
    return cgroupfs_lists(list, controller);
}

static int make_group(const Group *group) {
    static const char *const changes[] = {"+cpu", "+memory", "+pids", "+io"};
    int r = 0, fd = tree_fd(group->tree, HIERARCHY_V2);
    for (Hierarchy hierarchy = 0; r >= 0 && hierarchy < HIERARCHY_JOB_COUNT; hierarchy++)
        if (tree_fd(group->tree, hierarchy) >= 0)
            r = make_folder(tree_fd(group->tree, hierarchy), group->name);
    for (size_t i = 0; r >= 0 && i < COUNT_OF(changes); i++)
        if (passes_down(fd, ".", changes[i] + 1))
            r = write_in(group, HIERARCHY_V2, "cgroup.subtree_control", changes[i]);
    return r;
}

static int set_weight(const Group *group, double slot_weight) {
    int64_t weight = MAX(llround(slot_weight * (double)group->terms->slots), 1);
    bool v1 = uses_v1(group, HIERARCHY_CPU);
    return cgroupfs_write_number(tree_fd(group->tree, v1 ? HIERARCHY_CPU : HIERARCHY_V2), group->name,
                                 v1 ? "cpu.shares" : "cpu.weight", v1 ? weight * 1024 / 100 : weight);
}

static int limit_quota(const Group *group, Error *error) {
    int64_t usec = llround(group->terms->quota * QUOTA_PERIOD_USEC);
    if (!tree_info(group->tree)->weights)
        return usec > 0 ? error_set(error, EOPNOTSUPP, "quota: " NO_CONTROLLER, "cpu") : 0;
    CLEANUP(freep) char *text = usec > 0 ? string_format("%" PRId64, usec) : NULL;
    int r = uses_v1(group, HIERARCHY_CPU) ? write_in(group, HIERARCHY_CPU, "cpu.cfs_quota_us", text ?: "-1")
                                          : write_in(group, HIERARCHY_V2, "cpu.max", text ?: "max");
    if (r == -ENOENT)
        return text ? error_set(error, EOPNOTSUPP, "quota: the kernel lacks CFS_BANDWIDTH; use cpus") : 0;
    return r < 0 ? error_errno(error, r, "quota: must be within that of the keeper's own cgroup") : 0;
}

/* As for a job, swap is no way round the limit. Without swap accounting its files are missing. */
static int limit_memory(const Group *group, Error *error) {
    int64_t bytes = group->terms->memory_bytes;
    if (!tree_info(group->tree)->memory)
        return bytes > 0 ? error_set(error, EOPNOTSUPP, "memory: " NO_CONTROLLER, "memory") : 0;
    CLEANUP(freep) char *text = bytes > 0 ? string_format("%" PRId64, bytes) : NULL;
    int r;
    if (uses_v1(group, HIERARCHY_MEMORY)) {
        /* The limit with swap may never be the lower of the two. */
        write_in(group, HIERARCHY_MEMORY, "memory.memsw.limit_in_bytes", "-1");
        r = write_in(group, HIERARCHY_MEMORY, "memory.limit_in_bytes", text ?: "-1");
        write_in(group, HIERARCHY_MEMORY, "memory.memsw.limit_in_bytes", text ?: "-1");
    } else {
        r = write_in(group, HIERARCHY_V2, "memory.max", text ?: "max");
        write_in(group, HIERARCHY_V2, "memory.swap.max", text ? "0" : "max");
    }
    return r < 0 ? error_errno(error, r, "memory: must be more than the pool's running jobs hold") : 0;
}

static int check_cpus(const char *wanted, char *usable, Error *error) {
    CpuList asked = {}, had = {};
    cpulist_parse(wanted, &asked, error);
    cpulist_parse(usable, &had, error);
    usable[strcspn(usable, "\n")] = '\0';
    for (int cpu = 0; cpu < CPULIST_MAX; cpu++)
        if (cpulist_has(&asked, cpu) && !cpulist_has(&had, cpu))
            return error_set(error, EINVAL, "cpus: the keeper's cgroup may not use CPU %d; choose among %s",
                             cpu, usable);
    return 0;
}

/* nigh-DEV-INO/GROUP, from the keeper's own v1 cpuset. With "" it is the top folder. */
static char *cpuset_path(const Tree *tree, const char *group) {
    const char *path = tree_info(tree)->path, *end = strrchr(path, '/');
    const char *top = (const char *)memrchr(path, '/', end - path) + 1;
    return string_format("%.*s/%s", (int)(end - top), top, group);
}

/* A v1 cpuset takes no process until it has both CPUs and memory nodes. */
static int make_v1_cpuset(int home_fd, const char *path, const char *cpus) {
    char nodes[LIST_BYTES];
    int r = cgroupfs_read(home_fd, ".", "cpuset.effective_mems", nodes, sizeof(nodes));
    if (r >= 0)
        r = make_folder(home_fd, path);
    if (r >= 0)
        r = cgroupfs_write(home_fd, path, "cpuset.mems", nodes);
    return r < 0 ? r : cgroupfs_write(home_fd, path, "cpuset.cpus", cpus);
}

static int limit_cpus_v1(const Group *group, Error *error) {
    int home_fd = tree_fd(group->tree, HIERARCHY_CPUSET);
    const char *cpus = group->terms->cpus;
    CLEANUP(freep) char *top = cpuset_path(group->tree, ""), *path = cpuset_path(group->tree, group->name);
    if (!*cpus && faccessat(home_fd, path, F_OK, 0) < 0)
        return 0;
    char usable[LIST_BYTES];
    int r = cgroupfs_read(home_fd, ".", "cpuset.effective_cpus", usable, sizeof(usable));
    if (r >= 0 && check_cpus(cpus, usable, error) < 0)
        return -EINVAL;
    if (r >= 0)
        r = make_v1_cpuset(home_fd, top, usable);
    if (r >= 0)
        r = make_v1_cpuset(home_fd, path, *cpus ? cpus : usable);
    return r < 0 ? error_errno(error, r, "cpus: the keeper needs a cpuset cgroup that it can write") : 0;
}

static int limit_cpus_v2(const Group *group, Error *error) {
    static const char *const above[] = {"../..", "..", "."};
    int fd = tree_fd(group->tree, HIERARCHY_V2);
    const char *cpus = group->terms->cpus;
    if (!*cpus) {
        write_in(group, HIERARCHY_V2, "cpuset.cpus", "\n");
        return 0;
    }
    /* A cgroup that passes nothing down may hold processes, and granting cpuset there would close the tree.
     */
    for (size_t i = 0; i < COUNT_OF(above); i++)
        if ((passes_down(fd, above[i], "cpu") || passes_down(fd, above[i], "memory")) &&
            cgroupfs_write(fd, above[i], "cgroup.subtree_control", "+cpuset") == -EPERM)
            return error_set(error, EPERM, "cpus: the agent needs CAP_SYS_NICE to turn on CPU sets");
    if (!passes_down(fd, ".", "cpuset"))
        return error_set(error, EOPNOTSUPP, "cpus: " NO_CONTROLLER, "cpuset");
    char usable[LIST_BYTES];
    int r = cgroupfs_read(fd, ".", "cpuset.cpus.effective", usable, sizeof(usable));
    if (r >= 0 && check_cpus(cpus, usable, error) < 0)
        return -EINVAL;
    if (r >= 0)
        r = write_in(group, HIERARCHY_V2, "cpuset.cpus", cpus);
    return r < 0 ? error_errno(error, r, "cpus: cannot set them") : 0;
}

static int tell_probes(const Group *group, const char *probes_error, Error *error) {
    int map_fd = tree_map_fd(group->tree);
    if (map_fd < 0 && group->terms->bandwidth > 0)
        return error_set(error, EOPNOTSUPP,
                         "bandwidth: needs the eBPF probes (%s); enable them, or remove it", probes_error);
    if (map_fd < 0)
        return 0;
    uint64_t id = 0;
    int r = cgroupfs_read_id(tree_fd(group->tree, HIERARCHY_V2), group->name, &id);
    if (r >= 0)
        r = probes_set_pool(map_fd, id, group->terms->bandwidth);
    return r < 0 ? error_errno(error, r, "cannot tell the probes of it") : 0;
}

static int apply(const Group *group, double slot_weight, const char *probes_error, Error *error) {
    int r = make_group(group);
    if (r >= 0 && tree_info(group->tree)->weights)
        r = set_weight(group, slot_weight);
    if (r < 0)
        return error_errno(error, r, "cannot make its cgroup");
    r = (uses_v1(group, HIERARCHY_CPUSET) ? limit_cpus_v1 : limit_cpus_v2)(group, error);
    if (r < 0 || (r = limit_quota(group, error)) < 0 || (r = limit_memory(group, error)) < 0)
        return r;
    return tell_probes(group, probes_error, error);
}

static void remove_if_empty(const Tree *tree, const char *name) {
    int fd = tree_fd(tree, HIERARCHY_V2);
    uint64_t id = 0;
    cgroupfs_read_id(fd, name, &id);
    if (unlinkat(fd, name, AT_REMOVEDIR) < 0)
        return;
    if (tree_map_fd(tree) >= 0)
        probes_remove_job(tree_map_fd(tree), id);
    CLEANUP(freep) char *cpuset = cpuset_path(tree, name);
    for (Hierarchy hierarchy = HIERARCHY_CPU; hierarchy < HIERARCHY_COUNT; hierarchy++)
        if (tree_fd(tree, hierarchy) >= 0)
            unlinkat(tree_fd(tree, hierarchy), hierarchy == HIERARCHY_CPUSET ? cpuset : name, AT_REMOVEDIR);
}

/* One that stays for its jobs keeps its limits, and its entry in the probes' map. */
static void remove_others(const Tree *tree, const PoolTerms *pools, size_t count) {
    CLEANUP(strv_clear) Strv groups = pool_groups_list(tree);
    for (size_t i = 0; i < groups.count; i++) {
        size_t place = 0;
        while (place < count && !streq(pools[place].name, groups.items[i] + strlen(POOL_GROUP_PREFIX)))
            place++;
        if (place == count)
            remove_if_empty(tree, groups.items[i]);
    }
}

int pool_groups_apply(Tree *tree, const PoolTerms *pools, size_t count, const char *probes_error,
                      Error *error) {
    remove_others(tree, pools, count);
    double slot_weight = SLOT_WEIGHT;
    for (size_t i = 0; i < count; i++)
        slot_weight = MIN(slot_weight, WEIGHT_MAX / (double)pools[i].slots);
    for (size_t i = 0; i < count; i++) {
        CLEANUP(freep) char *name = string_format(POOL_GROUP_PREFIX "%s", pools[i].name);
        int r = apply(&(Group){tree, &pools[i], name}, slot_weight, probes_error, error);
        if (r < 0)
            return error_prefix(error, r, "[pool %s]", pools[i].name);
    }
    return 0;
}

Strv pool_groups_list(const Tree *tree) {
    Strv groups = {};
    struct dirent **entries = NULL;
    int count = scandirat(tree_fd(tree, HIERARCHY_V2), ".", &entries, NULL, NULL);
    for (int i = 0; i < count; i++) {
        if (strncmp(entries[i]->d_name, POOL_GROUP_PREFIX, strlen(POOL_GROUP_PREFIX)) == 0)
            strv_push(&groups, entries[i]->d_name);
        free(entries[i]);
    }
    free(entries);
    return groups;
}

int pool_group_enter_cpuset(const Tree *tree, const char *group) {
    int home_fd = tree_fd(tree, HIERARCHY_CPUSET);
    CLEANUP(freep) char *path = cpuset_path(tree, group);
    int r = home_fd < 0 ? 0 : cgroupfs_write(home_fd, path, "tasks", "0");
    return r == -ENOENT ? 0 : r;
}
