/* A cut log is [head][ring][trailer], and exactly as long as its cap. The byte at an offset past the head is
 * in the ring, at its distance from the head modulo the ring's size. */
#include "host/joblog.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>

#include "base/memory.h"
#include "host/result_file.h"

#define TRAILER_MAGIC UINT64_C(0x01ff676f6c68676e)
#define READ_TRIES 8
#define UNFINISHED "shrinking"

typedef struct Trailer {
    uint64_t magic;
    uint64_t job; /* so that a job which prints another's cut log does not seem cut itself */
    uint64_t head_size;
    uint64_t claimed; /* raised before the ring is written: a reader learns what may be overwritten */
    uint64_t written; /* raised afterwards */
} Trailer;

/* A plain log has no ring, and is all head. */
typedef struct Layout {
    Trailer trailer;
    uint64_t ring_size;
} Layout;

struct JoblogWriter {
    int fd, logs_fd;
    uint64_t max_bytes;
    Layout layout;
};

typedef struct FileName {
    char text[32];
} FileName;

static FileName file_name(JobId job) {
    FileName name;
    snprintf(name.text, sizeof(name.text), "%" PRIu64 ".log", job);
    return name;
}

static int open_log(int logs_fd, JobId job, int flags) {
    int fd = openat(logs_fd, file_name(job).text, flags | O_CLOEXEC | O_NOFOLLOW, 0600);
    return fd < 0 ? -errno : fd;
}

/* A read may overlap a write, so it counts only when the next one agrees. */
static Trailer read_trailer(int fd, off_t position) {
    Trailer trailer = {}, again = {};
    for (int i = 0; i < READ_TRIES; i++) {
        if (pread(fd, &again, sizeof(again), position) != sizeof(again))
            return (Trailer){};
        if (memcmp(&trailer, &again, sizeof(again)) == 0)
            break;
        trailer = again;
    }
    return trailer;
}

static int read_layout(int fd, JobId job, Layout *ret) {
    struct stat status;
    if (fstat(fd, &status) < 0)
        return -errno;
    uint64_t size = status.st_size;
    *ret = (Layout){.trailer = {.job = job, .head_size = size, .claimed = size, .written = size}};
    if (size < JOBLOG_MIN_BYTES)
        return 0;

    uint64_t data_size = size - sizeof(Trailer);
    Trailer trailer = read_trailer(fd, (off_t)data_size);
    if (trailer.magic == TRAILER_MAGIC && trailer.job == job && trailer.head_size < data_size &&
        trailer.written >= data_size && trailer.claimed >= trailer.written)
        *ret = (Layout){trailer, data_size - trailer.head_size};
    return 0;
}

/* Where an offset is in the file. Lowers the size to what lies in one piece there. */
static off_t place(const Layout *layout, uint64_t offset, size_t *size) {
    uint64_t head_size = layout->trailer.head_size;
    if (offset < head_size || layout->ring_size == 0) {
        *size = MIN(*size, head_size - offset);
        return (off_t)offset;
    }
    uint64_t in_ring = (offset - head_size) % layout->ring_size;
    *size = MIN(*size, layout->ring_size - in_ring);
    return (off_t)(head_size + in_ring);
}

/* The first offset, from this one on, whose byte has not been overwritten. */
static uint64_t first_kept(const Layout *layout, uint64_t offset) {
    if (offset < layout->trailer.head_size || layout->ring_size == 0)
        return offset;
    return MAX(offset, MIN(layout->trailer.claimed - layout->ring_size, layout->trailer.written));
}

/* -EAGAIN if the writer overwrote all that was read. */
static int read_chunk(int fd, JobId job, uint64_t offset, char *buffer, size_t capacity, JoblogChunk *ret) {
    Layout before = {}, after = {};
    int r = read_layout(fd, job, &before);
    if (r < 0)
        return r;
    uint64_t start = first_kept(&before, offset);
    *ret = (JoblogChunk){.skipped = start - offset, .next = start};
    if (start >= before.trailer.written || capacity == 0)
        return 0;

    size_t size = MIN(capacity, before.trailer.written - start);
    off_t position = place(&before, start, &size);
    ssize_t got = pread(fd, buffer, size, position);
    r = got < 0 ? -errno : read_layout(fd, job, &after);
    if (r < 0)
        return r;
    uint64_t spoilt = first_kept(&after, start) - start;
    if (after.ring_size != before.ring_size || spoilt >= (uint64_t)got)
        return -EAGAIN;
    memmove(buffer, buffer + spoilt, got - spoilt);
    *ret = (JoblogChunk){.skipped = start + spoilt - offset, .size = got - spoilt, .next = start + got};
    return 0;
}

int joblog_read(int logs_fd, JobId job, uint64_t offset, void *buffer, size_t capacity, JoblogChunk *ret) {
    JoblogChunk chunk = {.next = offset};
    CLEANUP(closep) int fd = open_log(logs_fd, job, O_RDONLY);
    if (fd < 0 && fd != -ENOENT)
        return fd;
    int r = -EAGAIN;
    for (int i = 0; fd >= 0 && r == -EAGAIN && i < READ_TRIES; i++)
        r = read_chunk(fd, job, offset, buffer, capacity, &chunk);
    /* Outrun every time, it reports only what was skipped. */
    if (r < 0 && r != -EAGAIN)
        return r;
    *ret = chunk;
    return 0;
}

int64_t joblog_size(int logs_fd, JobId job) {
    struct stat status;
    bool exists = fstatat(logs_fd, file_name(job).text, &status, AT_SYMLINK_NOFOLLOW) == 0;
    return (exists ? status.st_size : 0) + result_file_size(logs_fd, job);
}

void joblog_remove(int logs_fd, JobId job) {
    result_file_remove(logs_fd, job);
    unlinkat(logs_fd, file_name(job).text, 0);
}

uint64_t joblog_length(int logs_fd, JobId job) {
    Layout layout = {};
    CLEANUP(closep) int fd = open_log(logs_fd, job, O_RDONLY);
    return fd >= 0 && read_layout(fd, job, &layout) >= 0 ? layout.trailer.written : 0;
}

uint64_t joblog_cut_offset(int logs_fd, JobId job) {
    Layout layout = {};
    CLEANUP(closep) int fd = open_log(logs_fd, job, O_RDONLY);
    return fd >= 0 && read_layout(fd, job, &layout) >= 0 ? layout.trailer.head_size : 0;
}

int64_t joblog_cut_bytes(int logs_fd, JobId job) {
    Layout layout = {};
    CLEANUP(closep) int fd = open_log(logs_fd, job, O_RDONLY);
    if (fd < 0 || read_layout(fd, job, &layout) < 0)
        return 0;
    return (int64_t)(layout.trailer.written - layout.trailer.head_size - layout.ring_size);
}

int joblog_writer_open(int logs_fd, JobId job, int64_t max_bytes, JoblogWriter **ret) {
    Layout layout = {};
    CLEANUP(closep) int fd = open_log(logs_fd, job, O_RDWR | O_CREAT);
    int r = fd < 0 ? fd : read_layout(fd, job, &layout);
    if (r < 0)
        return r;
    /* An earlier attempt may have had a higher cap. */
    uint64_t cap = MAX((uint64_t)MAX(max_bytes, JOBLOG_MIN_BYTES), layout.trailer.head_size);
    *ret = NEW(JoblogWriter);
    **ret = (JoblogWriter){take_fd(&fd), logs_fd, cap, layout};
    return 0;
}

void joblog_writer_free(JoblogWriter *writer) {
    if (!writer)
        return;
    close(writer->fd);
    free(writer);
}

static int write_trailer(int fd, const Layout *layout) {
    off_t position = (off_t)(layout->trailer.head_size + layout->ring_size);
    return pwrite(fd, &layout->trailer, sizeof(Trailer), position) < 0 ? -errno : 0;
}

static int write_ring(JoblogWriter *writer, const char *data, size_t size) {
    Trailer *trailer = &writer->layout.trailer;
    trailer->claimed = MAX(trailer->claimed, trailer->written + size);
    int r = write_trailer(writer->fd, &writer->layout);
    while (r >= 0 && size > 0) {
        size_t piece = size;
        off_t position = place(&writer->layout, trailer->written, &piece);
        ssize_t done = pwrite(writer->fd, data, piece, position);
        if (done < 0)
            return -errno;
        trailer->written += done;
        data += done;
        size -= done;
    }
    return r < 0 ? r : write_trailer(writer->fd, &writer->layout);
}

static Layout cut_layout(JobId job, uint64_t max_bytes, uint64_t written) {
    uint64_t head_size = max_bytes / 4;
    return (Layout){{TRAILER_MAGIC, job, head_size, written, written},
                    max_bytes - sizeof(Trailer) - head_size};
}

/* Turns a full plain log into a cut one. The bytes that the trailer covers become the ring's newest. */
static int cut(JoblogWriter *writer) {
    char covered[sizeof(Trailer)];
    uint64_t data_size = writer->max_bytes - sizeof(covered);
    if (pread(writer->fd, covered, sizeof(covered), (off_t)data_size) != sizeof(covered))
        return -EIO;
    writer->layout = cut_layout(writer->layout.trailer.job, writer->max_bytes, data_size);
    return write_ring(writer, covered, sizeof(covered));
}

int joblog_write(JoblogWriter *writer, const void *data, size_t size) {
    const char *bytes = data;
    Trailer *trailer = &writer->layout.trailer;
    while (size > 0 && writer->layout.ring_size == 0) {
        size_t room = writer->max_bytes - trailer->written;
        if (room == 0) {
            int r = cut(writer);
            if (r < 0)
                return r;
            break;
        }
        ssize_t done = pwrite(writer->fd, bytes, MIN(size, room), (off_t)trailer->written);
        if (done < 0)
            return -errno;
        trailer->written += done;
        bytes += done;
        size -= done;
    }
    return size > 0 ? write_ring(writer, bytes, size) : 0;
}

int64_t joblog_writer_size(const JoblogWriter *writer) {
    const Layout *layout = &writer->layout;
    return (int64_t)(layout->ring_size > 0 ? layout->trailer.head_size + layout->ring_size + sizeof(Trailer)
                                           : layout->trailer.written);
}

uint64_t joblog_writer_length(const JoblogWriter *writer) {
    return writer->layout.trailer.written;
}

bool joblog_writer_can_grow(const JoblogWriter *writer) {
    return writer->layout.ring_size == 0 && writer->layout.trailer.written < writer->max_bytes;
}

uint64_t joblog_writer_room(const JoblogWriter *writer, uint64_t offset) {
    const Trailer *trailer = &writer->layout.trailer;
    Layout layout = writer->layout.ring_size > 0 ? writer->layout : cut_layout(0, writer->max_bytes, 0);
    uint64_t end = MAX(MIN(offset, trailer->written), layout.trailer.head_size) + layout.ring_size;
    return end > trailer->written ? end - trailer->written : 0;
}

static int copy_span(const JoblogWriter *from, const JoblogWriter *to, uint64_t offset, uint64_t end) {
    /* A plain log is all head, however far it has grown since it was opened. */
    Layout source = from->layout;
    if (source.ring_size == 0)
        source.trailer.head_size = source.trailer.written;
    while (offset < end) {
        size_t size = end - offset;
        off_t from_position = place(&source, offset, &size), to_position = place(&to->layout, offset, &size);
        ssize_t done = copy_file_range(from->fd, &from_position, to->fd, &to_position, size, 0);
        if (done <= 0)
            return done < 0 ? -errno : -EIO;
        offset += done;
    }
    return 0;
}

/* Into another file, so that a reader sees either log whole. */
static int shrink(JoblogWriter *writer, uint64_t max_bytes) {
    const Trailer *trailer = &writer->layout.trailer;
    CLEANUP(closep)
    int fd = openat(writer->logs_fd, UNFINISHED, O_RDWR | O_CREAT | O_TRUNC | O_NOFOLLOW | O_CLOEXEC, 0600);
    if (fd < 0)
        return -errno;
    JoblogWriter smaller = {fd, writer->logs_fd, max_bytes,
                            cut_layout(trailer->job, max_bytes, trailer->written)};
    int r;
    if ((r = copy_span(writer, &smaller, 0, smaller.layout.trailer.head_size)) < 0 ||
        (r = copy_span(writer, &smaller, trailer->written - smaller.layout.ring_size, trailer->written)) <
            0 ||
        (r = write_trailer(fd, &smaller.layout)) < 0)
        return r;
    if (renameat(writer->logs_fd, UNFINISHED, writer->logs_fd, file_name(trailer->job).text) < 0)
        return -errno;
    close(writer->fd);
    smaller.fd = take_fd(&fd);
    *writer = smaller;
    return 0;
}

int joblog_writer_limit(JoblogWriter *writer, int64_t max_bytes) {
    max_bytes = MAX(max_bytes, JOBLOG_MIN_BYTES);
    if (joblog_writer_size(writer) <= max_bytes) {
        writer->max_bytes = MIN(writer->max_bytes, (uint64_t)max_bytes);
        return 0;
    }
    int r = shrink(writer, max_bytes);
    if (r < 0)
        joblog_remove_unfinished(writer->logs_fd);
    return r;
}

void joblog_remove_unfinished(int logs_fd) {
    unlinkat(logs_fd, UNFINISHED, 0);
}
