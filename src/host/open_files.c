#include "host/open_files.h"

#include <dirent.h>

#include "base/memory.h"
#include "host/cgroupfs.h"

/* A descriptor's locks come first in its fdinfo, and this has room for HELD_LOCKS_MAX. */
#define FDINFO_BYTES_MAX 32768

DEFINE_CLEANUP(DIR *, closedir)

static int compare_pids(const void *a, const void *b) {
    return COMPARE(*(const pid_t *)a, *(const pid_t *)b);
}

static int compare_inodes(const void *a, const void *b) {
    return COMPARE(*(const uint64_t *)a, *(const uint64_t *)b);
}

static void add_pids(int folder_fd, const char *group, void *userdata) {
    Pids *pids = userdata;
    CLEANUP(fclosep) FILE *procs = cgroupfs_stream(folder_fd, group, "cgroup.procs");
    for (pid_t pid; pids->count < OPEN_FILES_MAX && cgroupfs_next_pid(procs, &pid);) {
        GROW(pids->items, pids->count);
        pids->items[pids->count++] = pid;
    }
}

Pids pids_read(int folder_fd, const char *group) {
    Pids pids = {};
    cgroupfs_walk(folder_fd, group, add_pids, &pids);
    if (pids.count > 0)
        qsort(pids.items, pids.count, sizeof(pid_t), compare_pids);
    return pids;
}

bool pids_have(const Pids *pids, pid_t pid) {
    return pids->count > 0 && bsearch(&pid, pids->items, pids->count, sizeof(pid_t), compare_pids);
}

void pids_clear(Pids *pids) {
    free(pids->items);
    *pids = (Pids){};
}

static void add_descriptor(OpenFiles *files, int folder_fd, const char *number) {
    static const char inode_key[] = "\nino:", lock_key[] = "\nlock:";
    char text[FDINFO_BYTES_MAX];
    cgroupfs_read(folder_fd, ".", number, text, sizeof(text));
    const char *inode = strstr(text, inode_key);
    GROW(files->inodes, files->count);
    files->inodes[files->count++] = inode ? strtoull(inode + strlen(inode_key), NULL, 10) : 0;
    /* Only the lines that follow at once, since later ones can have text that the process chose. */
    for (const char *line = inode ? strchr(inode + 1, '\n') : NULL;
         line && strncmp(line, lock_key, strlen(lock_key)) == 0; line = strchr(line + 1, '\n')) {
        FileLock lock;
        if (file_lock_parse(line + strlen(lock_key), &lock))
            file_locks_add(&files->locks, &lock, HELD_LOCKS_MAX);
    }
}

OpenFiles open_files_read(const Pids *pids) {
    OpenFiles files = {};
    for (size_t i = 0; i < pids->count && files.count < OPEN_FILES_MAX; i++) {
        CLEANUP(freep) char *path = string_format("/proc/%d/fdinfo", pids->items[i]);
        CLEANUP(closedirp) DIR *folder = opendir(path);
        for (const struct dirent *entry; folder && files.count < OPEN_FILES_MAX && (entry = readdir(folder));)
            if (entry->d_name[0] != '.')
                add_descriptor(&files, dirfd(folder), entry->d_name);
    }
    if (files.count > 0)
        qsort(files.inodes, files.count, sizeof(uint64_t), compare_inodes);
    return files;
}

bool open_files_have(const OpenFiles *files, uint64_t inode) {
    return files->count > 0 && bsearch(&inode, files->inodes, files->count, sizeof(inode), compare_inodes);
}

void open_files_clear(OpenFiles *files) {
    free(files->inodes);
    file_locks_clear(&files->locks);
    *files = (OpenFiles){};
}
