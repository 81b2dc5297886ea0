#include "doctor/storage.h"

#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <sys/sysinfo.h>

#include "base/memory.h"
#include "host/cgroupfs.h"

static bool has_file(const char *folder, const char *name) {
    CLEANUP(closep) int fd = cgroupfs_open(AT_FDCWD, folder, name, O_PATH);
    return fd >= 0;
}

/* A line of io.cost.qos begins "8:0 enable=1". */
static bool has_cost_model(const char *disk) {
    char device[32];
    cgroupfs_read(AT_FDCWD, disk, "dev", device, sizeof(device));
    CLEANUP(freep) char *start = string_format("%.*s enable=1", (int)strcspn(device, "\n"), device);
    CLEANUP(fclosep) FILE *file = fopen("/sys/fs/cgroup/io.cost.qos", "re");
    for (char line[256]; file && fgets(line, sizeof(line), file);)
        if (strncmp(line, start, strlen(start)) == 0)
            return true;
    return false;
}

static void add_disk(Disks *disks, const char *disk, bool has_weights) {
    char list[128];
    int64_t sectors = 0;
    cgroupfs_read_number(AT_FDCWD, disk, "size", NULL, &sectors);
    /* Loop devices, zram and the device mapper have no device of their own. */
    if (sectors == 0 || !has_file(disk, "device") ||
        cgroupfs_read(AT_FDCWD, disk, "queue/scheduler", list, sizeof(list)) < 0)
        return;
    char *rest = strchr(list, '[') ? strchr(list, '[') + 1 : list;
    const char *scheduler = strsep(&rest, "]\n");
    bool bfq = streq(scheduler, "bfq"), cost = has_weights && has_cost_model(disk);
    CLEANUP(freep) char *name = string_format("%s (%s)", basename(disk), cost ? "io.cost" : scheduler);
    if (cost || (bfq && has_weights))
        strv_push(&disks->weighing, name);
    else
        strv_push(bfq || streq(scheduler, "mq-deadline") ? &disks->by_class : &disks->indifferent, name);
}

Disks disks_survey(const char *tree) {
    Disks disks = {};
    glob_t found = {};
    glob("/sys/block/*", 0, NULL, &found);
    for (size_t i = 0; i < found.gl_pathc; i++)
        add_disk(&disks, found.gl_pathv[i], has_file(tree, "io.stat"));
    globfree(&found);
    return disks;
}

void disks_clear(Disks *disks) {
    strv_clear(&disks->weighing);
    strv_clear(&disks->by_class);
    strv_clear(&disks->indifferent);
}

int64_t swap_usable_bytes(void) {
    struct sysinfo info = {};
    int64_t swappiness = 1;
    sysinfo(&info);
    cgroupfs_read_number(AT_FDCWD, "/proc/sys/vm", "swappiness", NULL, &swappiness);
    return swappiness > 0 ? (int64_t)info.totalswap * info.mem_unit : 0;
}

/* With memory_recursiveprot, which systemd sets, a cgroup shares in its parent's protection without a claim
 * of its own. So it is the one just below the root that decides. */
int64_t protection_bound_bytes(const char *tree) {
    if (!has_file(tree, "memory.low"))
        return -1;
    CLEANUP(freep) char *path = string_copy(tree);
    int64_t bound = INT64_MAX;
    for (int level = 1; strrchr(path, '/'); level++) {
        *strrchr(path, '/') = '\0';
        int64_t bytes = INT64_MAX;
        if (cgroupfs_read_number(AT_FDCWD, path, "memory.low", NULL, &bytes) == -ENOENT)
            break;
        /* The first is the tree's top, which the agent sets. */
        bound = level > 1 ? bytes : bound;
    }
    return bound;
}
