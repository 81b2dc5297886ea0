#include "host/cgroupfs.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <mntent.h>
#include <sys/stat.h>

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
/* io.stat has a line for each device: "8:0 rbytes=1 wbytes=2 rios=3 ...". */
int cgroupfs_read_io_bytes(int folder_fd, const char *group, int64_t *ret) {
    CLEANUP(fclosep) FILE *file = cgroupfs_stream(folder_fd, group, "io.stat");
    if (!file)
        return -ENOENT;
    int64_t total = 0;
    for (char word[64]; fscanf(file, "%63s", word) == 1;) {
        char *number = word;
        const char *key = strsep(&number, "=");
        if (number && (streq(key, "rbytes") || streq(key, "wbytes")))
            total += strtoll(number, NULL, 10);
    }
    *ret = total;
    return 0;
}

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

static bool share_device(int first_fd, int second_fd) {
    struct stat first, second;
    return fstat(first_fd, &first) == 0 && fstat(second_fd, &second) == 0 && first.st_dev == second.st_dev;
}

/* NOLINTNEXTLINE(misc-no-recursion): as deep as the cgroups, which only the keeper's user can nest freely */
void cgroupfs_walk(int folder_fd, const char *group, CgroupVisitor *visit, void *userdata) {
    int fd = openat(folder_fd, group, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if (fd >= 0) {
        DIR *folder = must(fdopendir(fd));
        bool mounted_over = !share_device(folder_fd, fd);
        for (const struct dirent *entry; !mounted_over && (entry = readdir(folder));)
            if (entry->d_type == DT_DIR && !streq(entry->d_name, ".") && !streq(entry->d_name, ".."))
                cgroupfs_walk(fd, entry->d_name, visit, userdata);
        closedir(folder);
    }
    visit(folder_fd, group, userdata);
}

static void remove_one(int folder_fd, const char *group, void *userdata) {
    unlinkat(folder_fd, group, AT_REMOVEDIR);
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

char *cgroupfs_find_mount(const char *controller) {
    CLEANUP(fclosep) FILE *mounts = fopen("/proc/self/mounts", "re");
    for (const struct mntent *mount; mounts && (mount = getmntent(mounts));)
        if (streq(mount->mnt_type, "cgroup") && cgroupfs_lists(mount->mnt_opts, controller))
            return string_copy(mount->mnt_dir);
    return NULL;
}
