#include "host/output_file.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>

#include "base/memory.h"

/* Yields the problem, or NULL. */
static const char *read_piece(const OutputQuery *query, OutputPiece *piece) {
    /* Look before opening, since opening a FIFO or a device has effects. */
    CLEANUP(closep) int place = open(query->path, O_PATH | O_CLOEXEC | (query->must_own ? O_NOFOLLOW : 0));
    struct stat status;
    if (place < 0 || fstat(place, &status) < 0)
        return errno == ENOENT && query->fresh_after > 0 ? NULL : strerror(errno);
    if (S_ISLNK(status.st_mode))
        return "it is a symbolic link, which a token may not follow";
    if (!S_ISREG(status.st_mode))
        return "it is not a regular file, so it has not kept the output";
    if (query->must_own && status.st_uid != geteuid())
        return "it belongs to another user, so a token may not read it";
    CLEANUP(freep) char *same_file = string_format("/proc/self/fd/%d", place);
    /* NFS renews what it knows of a file when that is opened. */
    CLEANUP(closep) int fd = open(same_file, O_RDONLY | O_CLOEXEC);
    if (fd < 0 || fstat(fd, &status) < 0)
        return strerror(errno);
    if (status.st_ctim.tv_sec * USEC_PER_SEC + status.st_ctim.tv_nsec / 1000 < query->fresh_after)
        return NULL;
    size_t wanted = (size_t)CLAMP(status.st_size - query->offset, 0, OUTPUT_PIECE_BYTES);
    ssize_t size = wanted > 0 ? pread(fd, piece->data, wanted, query->offset) : 0;
    if (size < 0)
        return strerror(errno);
    piece->length = status.st_size;
    piece->size = size;
    return NULL;
}

void output_file_read(const OutputQuery *query, OutputPiece *ret) {
    ret->length = ret->size = 0;
    snprintf(ret->problem, sizeof(ret->problem), "%s", read_piece(query, ret) ?: "");
}
