#include "host/cgroupfs.h"

#include <errno.h>
#include <fcntl.h>
#include <fts.h>
#include <inttypes.h>
#include <limits.h>

#include "base/memory.h"

/* A file that was open when its cgroup went gives ENODEV. */
static int failure(void) {
    return errno == ENODEV ? -ENOENT : -errno;
}

int cgroupfs_open(int folder_fd, const char *group, const char *file, int flags) {
    char path[PATH_MAX];
    if (snprintf(path, sizeof(path), "%s/%s", group, file) >= (int)sizeof(path))
        return -ENAMETOOLONG;
    int fd = openat(folder_fd, path, flags | O_CLOEXEC);
    return fd < 0 ? failure() : fd;
}

FILE *cgroupfs_stream(int folder_fd, const char *group, const char *file) {
    int fd = cgroupfs_open(folder_fd, group, file, O_RDONLY);
    return fd < 0 ? NULL : must(fdopen(fd, "r"));
}

int cgroupfs_write(int folder_fd, const char *group, const char *file, const char *text) {
    CLEANUP(closep) int fd = cgroupfs_open(folder_fd, group, file, O_WRONLY);
    if (fd < 0)
        return fd;
    return write(fd, text, strlen(text)) < 0 ? failure() : 0;
}

int cgroupfs_write_number(int folder_fd, const char *group, const char *file, int64_t number) {
    char text[24];
    snprintf(text, sizeof(text), "%" PRId64, number);
    return cgroupfs_write(folder_fd, group, file, text);
}

int cgroupfs_read_fd(int fd, char *buffer, size_t capacity) {
    ssize_t size = pread(fd, buffer, capacity - 1, 0);
    buffer[MAX(size, 0)] = '\0';
    return size < 0 ? failure() : 0;
}

int cgroupfs_read(int folder_fd, const char *group, const char *file, char *buffer, size_t capacity) {
    buffer[0] = '\0';
    CLEANUP(closep) int fd = cgroupfs_open(folder_fd, group, file, O_RDONLY);
    return fd < 0 ? fd : cgroupfs_read_fd(fd, buffer, capacity);
}

static const char *after_key(const char *text, const char *key) {
    size_t length = strlen(key);
    for (const char *at = strstr(text, key); at; at = strstr(at + length, key))
        if ((at == text || at[-1] == '\n') && at[length] == ' ')
            return at + length;
    return "";
}

int cgroupfs_parse_number(const char *text, const char *key, int64_t *ret) {
    const char *digits = key ? after_key(text, key) : text;
    char *end;
    int64_t number = strtoll(digits, &end, 10);
    if (end == digits)
        return -ENODATA;
    *ret = number;
    return 0;
}

int cgroupfs_read_number(int folder_fd, const char *group, const char *file, const char *key, int64_t *ret) {
    char text[1024];
    int r = cgroupfs_read(folder_fd, group, file, text, sizeof(text));
    return r < 0 ? r : cgroupfs_parse_number(text, key, ret);
}

/* A cgroup's file handle is its id. */
int cgroupfs_read_id(int folder_fd, const char *group, uint64_t *ret) {
    CLEANUP(freep) struct file_handle *handle = must(calloc(1, sizeof(*handle) + sizeof(*ret)));
    handle->handle_bytes = sizeof(*ret);
    int mount_id;
    if (name_to_handle_at(folder_fd, group, handle, &mount_id, 0) < 0)
        return -errno;
    memcpy(ret, handle->f_handle, sizeof(*ret));
    return 0;
}

bool cgroupfs_lists(const char *list, const char *word) {
    static const char separators[] = " ,\n";
    while (*list) {
        size_t length = strcspn(list, separators);
        if (length == strlen(word) && strncmp(list, word, length) == 0)
            return true;
        list += length;
        list += strspn(list, separators);
    }
    return false;
}

bool cgroupfs_next_pid(FILE *procs, pid_t *ret) {
    char line[24];
    if (!procs || !fgets(line, sizeof(line), procs))
        return false;
    *ret = (pid_t)strtol(line, NULL, 10);
    return true;
}

void cgroupfs_walk(int folder_fd, const char *group, void (*visit)(const char *path, void *userdata),
                   void *userdata) {
    CLEANUP(freep) char *top = string_format("/proc/self/fd/%d/%s", folder_fd, group);
    FTS *walk = fts_open((char *[]){top, NULL}, FTS_PHYSICAL | FTS_NOCHDIR | FTS_NOSTAT | FTS_XDEV, NULL);
    if (!walk)
        return;
    for (const FTSENT *entry; (entry = fts_read(walk));)
        if (entry->fts_info == FTS_DP)
            visit(entry->fts_path, userdata);
    fts_close(walk);
}

static void remove_one(const char *path, void *userdata) {
    rmdir(path);
}

int cgroupfs_remove(int folder_fd, const char *group) {
    if (unlinkat(folder_fd, group, AT_REMOVEDIR) == 0 || errno == ENOENT)
        return 0;
    cgroupfs_walk(folder_fd, group, remove_one, NULL);
    return unlinkat(folder_fd, group, AT_REMOVEDIR) == 0 || errno == ENOENT ? 0 : -errno;
}

char *cgroupfs_path_of(pid_t pid, const char *controller) {
    CLEANUP(freep) char *name = string_format("/proc/%d/cgroup", pid);
    CLEANUP(fclosep) FILE *file = fopen(name, "re");
    CLEANUP(freep) char *line = NULL;
    size_t capacity = 0;
    while (file && getline(&line, &capacity, file) > 0) {
        char *rest = line;
        const char *number = strsep(&rest, ":");
        const char *controllers = strsep(&rest, ":");
        if (rest && (controller ? cgroupfs_lists(controllers, controller) : streq(number, "0")))
            return string_copy(strsep(&rest, "\n"));
    }
    return NULL;
}
