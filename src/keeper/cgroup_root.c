#include "keeper/cgroup_root.h"

#include <fcntl.h>
#include <limits.h>
#include <linux/magic.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#include "base/memory.h"
#include "host/cgroupfs.h"
#include "keeper/controllers.h"

#define RECORD "keeper.tree"
#define JOBS "jobs"

/* "/nigh-DEV-INO" */
static char *top_name(int state_fd) {
    struct stat status = {};
    fstat(state_fd, &status);
    return string_format("/nigh-%ju-%ju", (uintmax_t)status.st_dev, (uintmax_t)status.st_ino);
}

static bool ends_with(const char *text, const char *end) {
    return strlen(text) >= strlen(end) && streq(text + strlen(text) - strlen(end), end);
}

static bool is_mounted(const char *path, long magic) {
    struct statfs status;
    return statfs(path, &status) == 0 && status.f_type == magic;
}

static char *find_mount(Hierarchy hierarchy) {
    if (hierarchy != HIERARCHY_V2)
        return cgroupfs_find_mount(hierarchy_controllers[hierarchy]);
    static const char *const places[] = {"/sys/fs/cgroup", "/sys/fs/cgroup/unified"};
    for (size_t i = 0; i < COUNT_OF(places); i++)
        if (is_mounted(places[i], CGROUP2_SUPER_MAGIC))
            return string_copy(places[i]);
    return NULL;
}

/* Absolute; NULL if the hierarchy is not mounted. */
static char *find_own_cgroup(Hierarchy hierarchy) {
    CLEANUP(freep) char *path = cgroupfs_path_of(getpid(), hierarchy_controllers[hierarchy]);
    CLEANUP(freep) char *mount = path ? find_mount(hierarchy) : NULL;
    return mount ? string_format("%s%s", mount, streq(path, "/") ? "" : path) : NULL;
}

bool cgroup_root_home_is_writable(void) {
    CLEANUP(freep) char *home = find_own_cgroup(HIERARCHY_V2);
    CLEANUP(closep) int fd = home ? cgroupfs_open(AT_FDCWD, home, "cgroup.procs", O_WRONLY) : -ENOENT;
    return fd >= 0;
}

static int make_folder(const char *path) {
    return mkdir(path, 0755) < 0 && errno != EEXIST ? -errno : 0;
}

static int make_top(CgroupRoot *root, Hierarchy hierarchy, const char *home, const char *name) {
    CLEANUP(freep) char *top = string_format("%s%s", home, name);
    CLEANUP(freep) char *jobs = string_format("%s/" JOBS, top);
    int r = make_folder(top);
    if (r < 0)
        return r;
    root->tops[hierarchy] = TAKE(top);
    return make_folder(jobs);
}

static int create_v2(CgroupRoot *root, const char *name, pid_t starter, Error *error) {
    CLEANUP(freep) char *home = find_own_cgroup(HIERARCHY_V2);
    if (!home)
        return error_set(error, ENOENT,
                         "cgroup v2 is not mounted: mount it at /sys/fs/cgroup or /sys/fs/cgroup/unified");
    /* An agent that an earlier keeper moved into the leaf starts the next one there. */
    CLEANUP(freep) char *leaf = string_format("%s/" CONTROLLERS_LEAF, name);
    root->in_leaf = ends_with(home, leaf);
    if (root->in_leaf)
        home[strlen(home) - strlen(leaf)] = '\0';

    /* Cloning into a cgroup needs the right to move processes in the common ancestor. */
    CLEANUP(closep) int procs_fd = cgroupfs_open(AT_FDCWD, home, "cgroup.procs", O_WRONLY);
    int r = procs_fd < 0 ? procs_fd : make_top(root, HIERARCHY_V2, home, name);
    if (r < 0)
        return error_set(error, -r, "cannot make a cgroup in %s (%s): %s", home, strerror(-r),
                         geteuid() == 0 ? "give the container or service a writable cgroup of its own"
                                        : "run nighd as root, or under "
                                          "`systemd-run --user --scope -p Delegate=yes`");

    const char *top = root->tops[HIERARCHY_V2];
    CLEANUP(closep) int kill_fd = cgroupfs_open(AT_FDCWD, top, "cgroup.kill", O_PATH);
    if (kill_fd == -ENOENT)
        return error_set(error, ENOSYS, "this kernel cannot kill a cgroup: nigh needs Linux 5.14 or later");
    root->in_leaf |= controllers_claim(home, top, starter);
    controllers_pass_down(top, ".");
    controllers_pass_down(top, JOBS);
    return 0;
}

static int open_home(const char *top) {
    CLEANUP(freep) char *home = must(strndup(top, strrchr(top, '/') - top));
    return cgroupfs_open(AT_FDCWD, home, ".", O_RDONLY | O_DIRECTORY);
}

static int open_tree(CgroupRoot *root) {
    int fds[HIERARCHY_COUNT];
    for (Hierarchy hierarchy = 0; hierarchy < HIERARCHY_COUNT; hierarchy++) {
        const char *top = root->tops[hierarchy];
        int fd = -ENOENT;
        if (top)
            fd = hierarchy == HIERARCHY_CPUSET ? open_home(top)
                                               : cgroupfs_open(AT_FDCWD, top, JOBS, O_RDONLY | O_DIRECTORY);
        if (fd < 0 && hierarchy == HIERARCHY_V2)
            return fd;
        fds[hierarchy] = MAX(fd, -1);
    }
    CLEANUP(freep) char *path = string_format("%s/" JOBS, root->tops[HIERARCHY_V2]);
    root->tree = tree_new(path, fds);
    return 0;
}

int cgroup_root_create(CgroupRoot *root, int state_fd, pid_t starter, Error *error) {
    CLEANUP(freep) char *name = top_name(state_fd);
    int r = create_v2(root, name, starter, error);
    if (r < 0)
        return r;

    /* nigh does without a v1 controller that it cannot find or write. */
    for (Hierarchy hierarchy = HIERARCHY_CPU; hierarchy < HIERARCHY_COUNT; hierarchy++) {
        CLEANUP(freep) char *home = find_own_cgroup(hierarchy);
        /* The agent makes this one, if a pool has a CPU set. */
        if (home && hierarchy == HIERARCHY_CPUSET)
            root->tops[hierarchy] = string_format("%s%s", home, name);
        else if (home)
            make_top(root, hierarchy, home, name);
    }
    r = open_tree(root);
    return r < 0 ? error_errno(error, r, "cannot open %s/" JOBS, root->tops[HIERARCHY_V2]) : 0;
}

int cgroup_root_job_depth(const CgroupRoot *root) {
    return root->in_leaf ? 1 : 3;
}

Strv cgroup_root_tops(const CgroupRoot *root) {
    Strv tops = {};
    for (Hierarchy hierarchy = 0; hierarchy < HIERARCHY_COUNT; hierarchy++)
        strv_push(&tops, root->tops[hierarchy] ?: "");
    return tops;
}

int cgroup_root_reopen(CgroupRoot *root, const Strv *tops) {
    for (Hierarchy hierarchy = 0; hierarchy < HIERARCHY_COUNT && hierarchy < tops->count; hierarchy++)
        root->tops[hierarchy] = *tops->items[hierarchy] ? string_copy(tops->items[hierarchy]) : NULL;
    return open_tree(root);
}

/* A line for each hierarchy, empty where there is no folder. */
int cgroup_root_record(const CgroupRoot *root, int state_fd) {
    CLEANUP(closep) int fd = openat(state_fd, RECORD ".new", O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    if (fd < 0)
        return -errno;
    for (Hierarchy hierarchy = 0; hierarchy < HIERARCHY_COUNT; hierarchy++)
        if (dprintf(fd, "%s\n", root->tops[hierarchy] ?: "") < 0)
            return -errno;
    return renameat(state_fd, RECORD ".new", state_fd, RECORD) < 0 ? -errno : 0;
}

void cgroup_root_recall(CgroupRoot *root, int state_fd) {
    CLEANUP(freep) char *name = top_name(state_fd);
    CLEANUP(fclosep) FILE *record = cgroupfs_stream(state_fd, ".", RECORD);
    char line[PATH_MAX];
    for (Hierarchy hierarchy = 0; hierarchy < HIERARCHY_COUNT; hierarchy++) {
        if (!record || !fgets(line, sizeof(line), record))
            break;
        line[strcspn(line, "\n")] = '\0';
        /* A copied state directory names the original's tree, whose jobs are not ours to kill. */
        long magic = hierarchy == HIERARCHY_V2 ? CGROUP2_SUPER_MAGIC : CGROUP_SUPER_MAGIC;
        if (ends_with(line, name) && is_mounted(line, magic))
            root->tops[hierarchy] = string_copy(line);
    }
    open_tree(root);
}

void cgroup_root_erase_record(int state_fd) {
    unlinkat(state_fd, RECORD, 0);
}

void cgroup_root_remove(CgroupRoot *root, const CgroupRoot *kept) {
    tree_free(root->tree);
    for (Hierarchy hierarchy = 0; hierarchy < HIERARCHY_COUNT; hierarchy++) {
        CLEANUP(freep) char *top = root->tops[hierarchy];
        if (!top || (kept && kept->tops[hierarchy] && streq(top, kept->tops[hierarchy])))
            continue;
        CLEANUP(closep) int home_fd = cgroupfs_open(AT_FDCWD, top, "..", O_PATH | O_DIRECTORY);
        const char *name = strrchr(top, '/') + 1;
        if (home_fd >= 0 && hierarchy == HIERARCHY_V2 && root->in_leaf) {
            /* A controller cannot be taken back while a pool passes it down. */
            CLEANUP(freep) char *jobs = string_format("%s/" JOBS, name);
            cgroupfs_remove(home_fd, jobs);
            controllers_give_back(top, JOBS);
        }
        if (home_fd >= 0)
            cgroupfs_remove(home_fd, name);
    }
    *root = (CgroupRoot){};
}
