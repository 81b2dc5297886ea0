#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>

#include "base/memory.h"

int file_read(int dir_fd, const char *path, size_t size_max, char **ret_text, size_t *ret_size) {
    CLEANUP(closep) int fd = openat(dir_fd, path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
    if (fd < 0)
        return -errno;
    CLEANUP(freep) char *text = NULL;
    size_t size = 0, capacity = 0;
    for (ssize_t got = 1; got > 0; size += (size_t)got) {
        if (size > size_max)
            return -EFBIG;
        if (size == capacity) {
            capacity = MAX(2 * capacity, 4096);
            text = must(realloc(text, capacity + 1));
        }
        got = read(fd, text + size, capacity - size);
        if (got < 0)
            return -errno;
    }
    text[size] = '\0';
    *ret_text = TAKE(text);
    if (ret_size)
        *ret_size = size;
    return 0;
}

int file_replace(int dir_fd, const char *name, const char *text) {
    CLEANUP(freep) char *temporary = string_format("%s.new", name);
    CLEANUP(closep) int fd = openat(dir_fd, temporary, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    if (fd < 0 || dprintf(fd, "%s", text) < 0 || fdatasync(fd) < 0 ||
        renameat(dir_fd, temporary, dir_fd, name) < 0 || fsync(dir_fd) < 0)
        return -errno;
    return 0;
}

int folder_make(const char *path, unsigned mode) {
    CLEANUP(freep) char *partial = string_format("%s/", path);
    for (char *slash = partial; (slash = strchr(slash + 1, '/'));) {
        bool last = slash[strspn(slash, "/")] == '\0';
        *slash = '\0';
        if (mkdir(partial, last ? mode : 0755) < 0 && errno != EEXIST)
            return -errno;
        *slash = '/';
    }
    return 0;
}
