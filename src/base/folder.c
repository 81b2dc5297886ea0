#include "base/folder.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <sys/stat.h>

#include "base/memory.h"

#define OPEN_FOLDERS_MAX 8

int folder_open(int dir_fd, const char *path) {
    int fd = openat(dir_fd, path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    return fd < 0 ? -errno : fd;
}

int folder_list(int folder_fd, mode_t type, Strv *names) {
    struct dirent **entries;
    int count = scandirat(folder_fd, ".", &entries, NULL, NULL);
    if (count < 0)
        return -errno;
    for (int i = 0; i < count; i++) {
        const char *name = entries[i]->d_name;
        struct stat status;
        if (!streq(name, ".") && !streq(name, "..") &&
            fstatat(folder_fd, name, &status, AT_SYMLINK_NOFOLLOW) == 0 && (status.st_mode & S_IFMT) == type)
            strv_push(names, name);
        free(entries[i]);
    }
    free(entries);
    return 0;
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *place) {
    return remove(path);
}

int folder_remove(const char *path) {
    return nftw(path, remove_entry, OPEN_FOLDERS_MAX, FTW_DEPTH | FTW_PHYS) < 0 && errno != ENOENT ? -errno
                                                                                                   : 0;
}
