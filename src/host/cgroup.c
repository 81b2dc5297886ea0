#include "host/cgroup.h"

#include <errno.h>
#include <fcntl.h>

#include "base/memory.h"
#include "host/cgroup_private.h"
#include "host/cgroupfs.h"
#include "host/pool_group.h"
#include "host/probe_map.h"

static const ControlFile cpu_weight = {HIERARCHY_CPU, "cpu.shares", "cpu.weight"};
static const ControlFile cpu_idle = {HIERARCHY_CPU, "cpu.idle", "cpu.idle"};
static const ControlFile memory_stat = {HIERARCHY_MEMORY, "memory.stat", "memory.stat"};
static const ControlFile memory_peak = {HIERARCHY_MEMORY, "memory.max_usage_in_bytes", "memory.peak"};

CgroupName cgroup_name(const char *group, AttemptId id) {
    CgroupName name;
    snprintf(name.text, sizeof(name.text), "%s%s%s", group ?: "", group ? "/" : "", attempt_name(id).text);
    return name;
}

int cgroup_open_named(Tree *tree, CgroupName name, Cgroup **ret) {
    int parent_fd = tree_fd(tree, HIERARCHY_V2);
    uint64_t kernel_id = 0;
    int r = tree_map_fd(tree) >= 0 ? cgroupfs_read_id(parent_fd, name.text, &kernel_id) : 0;
    if (r < 0)
        return r;
    int events_fd = cgroupfs_open(parent_fd, name.text, "cgroup.events", O_RDONLY);
    if (events_fd < 0)
        return events_fd;

    *ret = NEW(Cgroup);
    **ret = (Cgroup){.tree = tree,
                     .name = name,
                     .path = string_format("%s/%s", tree_info(tree)->path, name.text),
                     .kernel_id = kernel_id,
                     .events_fd = events_fd};
    return 0;
}

/* It is looked for, since it may have started under a configuration with other pools. */
int cgroup_open(Tree *tree, AttemptId id, Cgroup **ret) {
    int r = cgroup_open_named(tree, cgroup_name(NULL, id), ret);
    if (r != -ENOENT)
        return r;
    CLEANUP(strv_clear) Strv groups = pool_groups_list(tree);
    for (size_t i = 0; r == -ENOENT && i < groups.count; i++)
        r = cgroup_open_named(tree, cgroup_name(groups.items[i], id), ret);
    return r;
}

void cgroup_free(Cgroup *cgroup) {
    if (!cgroup)
        return;
    close(cgroup->events_fd);
    free(cgroup->path);
    free(cgroup);
}

/* /proc's paths lack the mount point. Returns what follows the tree's folder in one, or NULL. */
static char *path_below(const Tree *tree, char *path) {
    const char *folder = tree_info(tree)->path;
    const char *last_two = memrchr(folder, '/', (size_t)(strrchr(folder, '/') - folder));
    char *found = strstr(path, last_two);
    size_t length = found ? (size_t)(found - path) + strlen(last_two) : 0;
    bool is_below = found && path[length] == '/' && length <= strlen(folder) &&
                    strncmp(path, folder + strlen(folder) - length, length) == 0;
    return is_below ? path + length + 1 : NULL;
}

int cgroup_attempt_of(const Tree *tree, pid_t pid, AttemptId *ret) {
    CLEANUP(freep) char *path = cgroupfs_path_of(pid, NULL);
    char *rest = path ? path_below(tree, path) : NULL;
    const char *name = strsep(&rest, "/");
    if (name && strncmp(name, POOL_GROUP_PREFIX, strlen(POOL_GROUP_PREFIX)) == 0)
        name = strsep(&rest, "/");
    return name && attempt_name_parse(name, ret) >= 0 ? 0 : -ENOENT;
}

const char *cgroup_path(const Cgroup *cgroup) {
    return cgroup->path;
}

const char *cgroup_path_end(const Cgroup *cgroup) {
    const char *path = cgroup->path, *end = path + strlen(path) - strlen(cgroup->name.text);
    for (int slashes = 0; slashes < 3 && end > path;)
        slashes += *--end == '/';
    return end;
}

bool cgroup_path_is_within(const char *path, const char *path_end) {
    const char *found = strstr(path, path_end);
    return found && (found[strlen(path_end)] == '\0' || found[strlen(path_end)] == '/');
}

static int locate(const Cgroup *cgroup, ControlFile file, const char **ret_name) {
    bool v1 = cgroup_uses_v1(cgroup, file.hierarchy);
    *ret_name = v1 ? file.v1 : file.v2;
    return tree_fd(cgroup->tree, v1 ? file.hierarchy : HIERARCHY_V2);
}

int cgroup_write_control(const Cgroup *cgroup, ControlFile file, int64_t number) {
    const char *name;
    int folder_fd = locate(cgroup, file, &name);
    return cgroupfs_write_number(folder_fd, cgroup->name.text, name, number);
}

int cgroup_read_control(const Cgroup *cgroup, ControlFile file, const char *key, int64_t *ret) {
    const char *name;
    int folder_fd = locate(cgroup, file, &name);
    return cgroupfs_read_number(folder_fd, cgroup->name.text, name, key, ret);
}

int cgroup_set_weight(Cgroup *cgroup, uint32_t weight) {
    if (!tree_info(cgroup->tree)->weights)
        return -EOPNOTSUPP;
    /* Before Linux 5.15 there is no cpu.idle, and the least weight is the nearest thing. */
    int r = weight == WEIGHT_IDLE ? cgroup_write_control(cgroup, cpu_idle, 1) : -ENOENT;
    if (r != -ENOENT)
        return r;

    int64_t value = CLAMP(weight, WEIGHT_MIN, WEIGHT_MAX);
    if (cgroup_uses_v1(cgroup, HIERARCHY_CPU))
        value = value * 1024 / 100;
    r = cgroup_write_control(cgroup, cpu_weight, value);
    if (r != -EINVAL)
        return r;
    /* An idle group refuses a weight. */
    r = cgroup_write_control(cgroup, cpu_idle, 0);
    return r < 0 ? r : cgroup_write_control(cgroup, cpu_weight, value);
}

int cgroup_set_frozen(Cgroup *cgroup, bool frozen) {
    return cgroupfs_write_number(cgroup_parent_fd(cgroup), cgroup->name.text, "cgroup.freeze", frozen);
}

int cgroup_read_event(const Cgroup *cgroup, const char *key) {
    char text[256];
    int64_t value = 0;
    int r = cgroupfs_read_fd(cgroup->events_fd, text, sizeof(text));
    if (r >= 0)
        r = cgroupfs_parse_number(text, key, &value);
    return r < 0 ? r : value != 0;
}

int cgroup_is_frozen(Cgroup *cgroup) {
    return cgroup_read_event(cgroup, "frozen");
}

int cgroup_events_fd(const Cgroup *cgroup) {
    return cgroup->events_fd;
}

static int read_cpu_time(const Cgroup *cgroup, int64_t *ret_usec) {
    return cgroupfs_read_number(cgroup_parent_fd(cgroup), cgroup->name.text, "cpu.stat", "usage_usec",
                                ret_usec);
}

static int read_counters(const Cgroup *cgroup, Usage *usage) {
    usage->source = USAGE_CGROUP;
    cgroupfs_read_io_bytes(cgroup_parent_fd(cgroup), cgroup->name.text, &usage->io_bytes);
    return read_cpu_time(cgroup, &usage->cpu_usec);
}

/* Now and then the kernel does not show the probes a switch to a job's task, and they count that turn as a
 * wait. */
static void add_missed_turns(const Cgroup *cgroup, Usage *usage) {
    int64_t counted_usec;
    if (read_cpu_time(cgroup, &counted_usec) < 0 || counted_usec <= usage->cpu_usec)
        return;
    if (usage->wait_usec != USAGE_UNKNOWN)
        usage->wait_usec = MAX(usage->wait_usec - (counted_usec - usage->cpu_usec), 0);
    usage->cpu_usec = counted_usec;
}

int cgroup_read_usage(Cgroup *cgroup, Usage *ret) {
    Usage usage = USAGE_EMPTY;
    cgroup_read_control(cgroup, memory_peak, NULL, &usage.memory_peak_bytes);
    int map_fd = tree_map_fd(cgroup->tree);
    int r = map_fd >= 0 ? probes_read_job(map_fd, cgroup->kernel_id, &usage) : -ENOENT;
    if (r < 0)
        r = read_counters(cgroup, &usage);
    else
        add_missed_turns(cgroup, &usage);
    if (r < 0)
        return r;
    *ret = usage;
    return 0;
}

int cgroup_read_memory(Cgroup *cgroup, int64_t *ret_bytes) {
    if (!tree_info(cgroup->tree)->memory)
        return -EOPNOTSUPP;
    return cgroup_read_control(cgroup, memory_stat,
                               cgroup_uses_v1(cgroup, HIERARCHY_MEMORY) ? "total_rss" : "anon", ret_bytes);
}

int cgroup_read_held(Cgroup *cgroup, int64_t *ret_bytes) {
    int64_t own = 0, shared = 0;
    int r = cgroup_read_memory(cgroup, &own);
    if (r < 0)
        return r;
    cgroup_read_control(cgroup, memory_stat,
                        cgroup_uses_v1(cgroup, HIERARCHY_MEMORY) ? "total_shmem" : "shmem", &shared);
    *ret_bytes = own + shared;
    return 0;
}
