/* nigh-result BYTES OWN PATH: the agent runs it as a job's owner when the job ends. It writes the job's
 * result to stdout, as host/result_report.h describes, if that has at most BYTES. The result is the file OWN
 * if there is one, and otherwise PATH; either may be empty. Stdin has other jobs' paths, each ended by a NUL.
 */
#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#include "base/error.h"
#include "base/memory.h"
#include "format/units.h"
#include "host/result_report.h"
#include "result/piece.h"

/* linux/magic.h has this one only from 5.17 on, and the next two not at all. */
#define FUSE_MAGIC 0x65735546
#define LUSTRE_MAGIC 0x0bd00bd0
#define GPFS_MAGIC 0x47504653
#define CHUNK_BYTES (128 << 10)

static usec_t change_time(const struct stat *status) {
    return status->st_ctim.tv_sec * USEC_PER_SEC + status->st_ctim.tv_nsec / 1000;
}

static bool has_other_clock(int fd) {
    static const uint32_t types[] = {NFS_SUPER_MAGIC,  CIFS_SUPER_MAGIC, SMB2_SUPER_MAGIC,
                                     CEPH_SUPER_MAGIC, AFS_FS_MAGIC,     V9FS_MAGIC,
                                     FUSE_MAGIC,       LUSTRE_MAGIC,     GPFS_MAGIC};
    struct statfs system = {};
    fstatfs(fd, &system);
    for (size_t i = 0; i < COUNT_OF(types); i++)
        if ((uint32_t)system.f_type == types[i])
            return true;
    return false;
}

static int refuse(ResultReport *report, const char *cause) {
    snprintf(report->problem, sizeof(report->problem), "%s", cause);
    return -1;
}

/* Yields the descriptor. */
static int open_result(const char *path, int64_t bytes_max, ResultReport *report, struct stat *status) {
    /* Look before opening, since opening a FIFO or a device has effects. */
    CLEANUP(closep) int place = open(path, O_PATH);
    struct stat link;
    if (place < 0 || fstat(place, status) < 0 || lstat(path, &link) < 0)
        return refuse(report, errno == ENOENT ? "its file does not exist" : strerror(errno));
    if (!S_ISREG(status->st_mode))
        return refuse(report, "its file is not a regular file");
    if (status->st_uid != getuid())
        return refuse(report, "its file belongs to another user");
    CLEANUP(freep) char *same_file = string_format("/proc/self/fd/%d", place);
    /* NFS renews what it knows of a file when that is opened. */
    CLEANUP(closep) int fd = open(same_file, O_RDONLY);
    if (fd < 0 || fstat(fd, status) < 0)
        return refuse(report, strerror(errno));
    if (status->st_size > bytes_max) {
        CLEANUP(freep)
        char *cause = string_format("its file has %s, and history-logs leaves room for %s",
                                    format_size(status->st_size).text, format_size(bytes_max).text);
        return refuse(report, cause);
    }
    report->size = status->st_size;
    report->changed_at = change_time(status);
    report->linked_at = change_time(&link);
    report->is_inexact = status->st_ctim.tv_nsec == 0 || has_other_clock(fd);
    return take_fd(&fd);
}

static void compare_paths(const char *path) {
    struct stat own, other;
    bool exists = stat(path, &own) == 0;
    CLEANUP(freep) char *line = NULL;
    for (size_t capacity = 0; getdelim(&line, &capacity, '\0', stdin) > 0;)
        putchar(exists && stat(line, &other) == 0 && other.st_dev == own.st_dev &&
                other.st_ino == own.st_ino);
}

static int send_file(int fd, const struct stat *before) {
    static char chunk[CHUNK_BYTES];
    for (int64_t left = before->st_size; left > 0;) {
        ssize_t size = read(fd, chunk, (size_t)MIN(left, CHUNK_BYTES));
        if (size <= 0 || fwrite(chunk, 1, (size_t)size, stdout) != (size_t)size)
            return EXIT_FAILURE;
        left -= size;
    }
    struct stat after;
    putchar(fstat(fd, &after) == 0 && after.st_size == before->st_size &&
            change_time(&after) == change_time(before));
    return EXIT_SUCCESS;
}

int main(int argc, char **argv) {
    if (argc == 2 + PIECE_ARGUMENTS && streq(argv[1], "--piece"))
        return piece_main(argv + 2);
    int64_t bytes_max;
    if (argc != 4 || parse_integer(argv[1], 0, INT64_MAX, &bytes_max, &(Error){}) < 0) {
        fputs("only nighd runs nigh-result\n", stderr);
        return EXIT_USAGE;
    }
    struct stat status = {};
    ResultReport report = {.is_own = lstat(argv[2], &status) == 0};
    CLEANUP(closep) int fd = open_result(argv[report.is_own ? 2 : 3], bytes_max, &report, &status);
    fwrite(&report, sizeof(report), 1, stdout);
    compare_paths(argv[3]);
    return fd < 0 ? EXIT_SUCCESS : send_file(fd, &status);
}
