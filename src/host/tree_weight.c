#include "host/tree_weight.h"

#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <limits.h>
#include <stdalign.h>
#include <sys/inotify.h>
#include <sys/stat.h>
#include <sys/xattr.h>

#include "base/memory.h"
#include "host/cgroupfs.h"

#define NOTE "user.nigh.weight"
#define V1_SHARES_MIN 2
/* Of a folder with one folder in it. */
#define LINKS_WITH_ONE_CHILD 3

typedef struct Note {
    int64_t bound, lowered;
} Note;

typedef enum Level {
    LEVEL_TOP,
    LEVEL_UNIT,
    LEVEL_SLICE,
} Level;

typedef struct FdPath {
    char text[32];
} FdPath;

static FdPath fd_path(int fd) {
    FdPath path;
    snprintf(path.text, sizeof(path.text), "/proc/self/fd/%d", fd);
    return path;
}

static bool uses_v1(const Tree *tree) {
    return tree_fd(tree, HIERARCHY_CPU) >= 0;
}

static int jobs_fd(const Tree *tree) {
    return tree_fd(tree, uses_v1(tree) ? HIERARCHY_CPU : HIERARCHY_V2);
}

static const char *weight_file(const Tree *tree) {
    return uses_v1(tree) ? "cpu.shares" : "cpu.weight";
}

static int open_level(const Tree *tree, Level level) {
    static const char *const paths[] = {
        [LEVEL_TOP] = "..", [LEVEL_UNIT] = "../..", [LEVEL_SLICE] = "../../.."};
    return cgroupfs_open(jobs_fd(tree), paths[level], ".", O_RDONLY | O_DIRECTORY);
}

static Level outermost_own_level(const Tree *tree) {
    char path[PATH_MAX] = "";
    if (readlink(fd_path(jobs_fd(tree)).text, path, sizeof(path) - 1) < 0)
        return LEVEL_TOP;
    const char *names[4] = {}; /* jobs, the top folder, and the two above it */
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        char *slash = strrchr(path, '/');
        names[i] = slash ? slash + 1 : "";
        if (slash)
            *slash = '\0';
    }
    if (!streq(names[2], "nigh-keeper.service") && fnmatch("nigh-keeper-*.scope", names[2], 0) != 0)
        return LEVEL_TOP;
    return streq(names[3], "nigh.slice") ? LEVEL_SLICE : LEVEL_UNIT;
}

static int open_folder(const Tree *tree) {
    Level level = outermost_own_level(tree);
    CLEANUP(closep) int fd = open_level(tree, level);
    struct stat status;
    if (level == LEVEL_SLICE && (fstat(fd, &status) < 0 || status.st_nlink != LINKS_WITH_ONE_CHILD))
        return open_level(tree, LEVEL_UNIT);
    return take_fd(&fd);
}

int tree_weight_lower(const Tree *tree, double part, int inotify_fd) {
    if (!tree_info(tree)->weights)
        return -EOPNOTSUPP;
    CLEANUP(closep) int fd = open_folder(tree);
    Note note;
    int r = fd < 0 ? fd : cgroupfs_read_number(fd, ".", weight_file(tree), NULL, &note.bound);
    if (r < 0)
        return r;
    note.lowered = MAX((int64_t)((double)note.bound * part), uses_v1(tree) ? V1_SHARES_MIN : 1);
    if (note.lowered >= note.bound)
        return -EALREADY;
    if (fsetxattr(fd, NOTE, &note, sizeof(note), 0) < 0)
        return -errno;
    r = cgroupfs_write_number(fd, ".", weight_file(tree), note.lowered);
    /* Only now, so that the write is not taken for another's. */
    if (r >= 0 && (r = inotify_add_watch(inotify_fd, fd_path(fd).text, IN_CLOSE_WRITE | IN_CREATE)) < 0)
        r = -errno;
    if (r < 0)
        tree_weight_restore(tree);
    return r;
}

static void restore_folder(const Tree *tree, int fd) {
    Note note;
    int64_t weight;
    if (fgetxattr(fd, NOTE, &note, sizeof(note)) != sizeof(note))
        return;
    if (cgroupfs_read_number(fd, ".", weight_file(tree), NULL, &weight) >= 0 && weight == note.lowered &&
        cgroupfs_write_number(fd, ".", weight_file(tree), note.bound) < 0)
        return;
    fremovexattr(fd, NOTE);
}

static void forget_folder(const Tree *tree, int fd) {
    fremovexattr(fd, NOTE);
}

static void visit_own_folders(const Tree *tree, void (*visit)(const Tree *tree, int fd)) {
    Level outermost = outermost_own_level(tree);
    CLEANUP(closep) int fd = open_level(tree, outermost);
    CLEANUP(closep) int unit_fd = outermost == LEVEL_SLICE ? open_level(tree, LEVEL_UNIT) : -1;
    visit(tree, fd);
    if (unit_fd >= 0)
        visit(tree, unit_fd);
}

bool tree_weight_was_disturbed(const Tree *tree, int inotify_fd, int watch) {
    alignas(struct inotify_event) char buffer[4096];
    bool is_written = false, has_new_folder = false;
    for (ssize_t size; (size = read(inotify_fd, buffer, sizeof(buffer))) > 0;) {
        const struct inotify_event *event;
        for (char *at = buffer; at < buffer + size; at += sizeof(*event) + event->len) {
            event = (const struct inotify_event *)at;
            if (event->wd != watch || event->len == 0)
                continue;
            is_written |= streq(event->name, weight_file(tree));
            has_new_folder |= (event->mask & IN_CREATE) != 0;
        }
    }
    /* The new bound may be the very number to which the old one was lowered. */
    if (is_written)
        visit_own_folders(tree, forget_folder);
    return is_written || has_new_folder;
}

void tree_weight_restore(const Tree *tree) {
    if (tree && tree_info(tree)->weights)
        visit_own_folders(tree, restore_folder);
}
