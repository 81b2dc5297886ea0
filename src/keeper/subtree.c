#include "keeper/subtree.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>

#include "base/memory.h"
#include "host/cgroup_owner.h"
#include "host/cgroupfs.h"
#include "keeper/controllers.h"

/* Each cgroup costs kernel memory, and time in the keeper's loop when the job ends. */
#define DEPTH_MAX 16
#define DESCENDANTS_MAX 256

/* A cgroup's other files say what it gets from its parent, and are not given away. */
static int hand_over(int job_fd, const char *group, uid_t uid, gid_t gid) {
    static const char *const files[] = {"cgroup.procs", "cgroup.threads", "cgroup.subtree_control", "."};
    for (size_t i = 0; i < COUNT_OF(files); i++) {
        CLEANUP(freep) char *path = string_format("%s/%s", group, files[i]);
        if (fchownat(job_fd, path, uid, gid, 0) < 0)
            return -errno;
    }
    return 0;
}

int subtree_create(const Cgroup *cgroup, uid_t uid, gid_t gid) {
    CLEANUP(closep) int job_fd = cgroup_open_directory(cgroup, ".");
    if (job_fd < 0)
        return job_fd;
    if (mkdirat(job_fd, SUBTREE_TOP, 0755) < 0 || mkdirat(job_fd, SUBTREE_LEAF, 0755) < 0)
        return -errno;
    controllers_pass_down(cgroup_path(cgroup), ".");
    controllers_pass_down(cgroup_path(cgroup), SUBTREE_TOP);
    int r = cgroupfs_write_number(job_fd, SUBTREE_TOP, "cgroup.max.depth", DEPTH_MAX);
    if (r >= 0)
        r = cgroupfs_write_number(job_fd, SUBTREE_TOP, "cgroup.max.descendants", DESCENDANTS_MAX);
    /* Any other keeper runs only its own user's jobs. */
    if (r < 0 || geteuid() != 0)
        return r;
    /* The top goes last: from then on the user can change what is in it. */
    r = hand_over(job_fd, SUBTREE_LEAF, uid, gid);
    return r < 0 ? r : hand_over(job_fd, SUBTREE_TOP, uid, gid);
}
