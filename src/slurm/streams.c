#include "slurm/streams.h"

#include <ctype.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/wait.h>

#include "base/memory.h"
#include "slurm/file_name.h"
#include "slurm/processes.h"

#define LINE_BYTES_MAX 65536 /* a longer one is passed on in pieces */

typedef struct Stream {
    int from, to;
    char label[16];
    char *line;
    size_t size;
} Stream;

static bool write_all(int fd, const char *bytes, size_t size) {
    while (size > 0) {
        ssize_t count = write(fd, bytes, size);
        if (count < 0 && errno != EAGAIN && errno != EINTR)
            return false;
        if (count < 0)
            poll(&(struct pollfd){fd, POLLOUT}, 1, -1);
        bytes += MAX(count, 0);
        size -= (size_t)MAX(count, 0);
    }
    return true;
}

static int copy_fd(int fd, Error *error) {
    int copy = fcntl(fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    return copy < 0 ? error_errno(error, -errno, "cannot pass on a descriptor") : copy;
}

static int open_named(const char *pattern, size_t task, int flags, Error *error) {
    CLEANUP(freep) char *name = file_name_fill(pattern, (unsigned)task), *first = file_name_fill(pattern, 0);
    if (task > 0 && streq(name, first))
        flags &= ~O_TRUNC;
    int fd = open(name, flags | O_CLOEXEC | O_NOCTTY, 0666);
    return fd < 0 ? error_errno(error, -errno, "cannot open %.300s", name) : fd;
}

static const char *pattern_of(const Streams *streams, JobOption key) {
    const char *pattern = streams->options->values[key];
    return pattern && strcasecmp(pattern, "all") != 0 ? pattern : NULL;
}

static int open_input(Streams *streams, size_t task, Error *error) {
    const char *pattern = pattern_of(streams, JOB_INPUT);
    bool names_task = pattern && !pattern[strspn(pattern, "0123456789")];
    if (pattern && (!names_task || strtoul(pattern, NULL, 10) != task))
        return open_named(names_task ? "none" : pattern, task, O_RDONLY, error);
    if (names_task || streams->tasks == 1)
        return copy_fd(STDIN_FILENO, error);
    if (streams->options->values[JOB_PTY])
        return task == 0 ? copy_fd(STDIN_FILENO, error) : open_named("none", task, O_RDONLY, error);
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) < 0)
        return error_errno(error, -errno, "cannot make a pipe");
    GROW(streams->inputs, streams->input_count);
    streams->inputs[streams->input_count++] = ends[1];
    return ends[0];
}

/* Puts a pipe before the descriptor. */
static int interpose(Streams *streams, size_t task, int *fd, Error *error) {
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) < 0)
        return error_errno(error, -errno, "cannot make a pipe");
    fcntl(ends[0], F_SETFL, O_NONBLOCK);
    Stream stream = {ends[0], *fd, .line = must(malloc(LINE_BYTES_MAX))};
    if (streams->options->values[JOB_LABEL])
        snprintf(stream.label, sizeof(stream.label),
                 "%*u: ", MIN(snprintf(NULL, 0, "%zu", streams->tasks - 1), 10), (unsigned)task);
    GROW(streams->items, streams->count);
    streams->items[streams->count++] = stream;
    *fd = ends[1];
    return 0;
}

int streams_add_task(Streams *streams, size_t task, int stdio[3], Error *error) {
    char *const *given = streams->options->values;
    const char *output = pattern_of(streams, JOB_OUTPUT), *errors = pattern_of(streams, JOB_ERROR);
    bool appends = given[JOB_OPEN_MODE] && tolower((unsigned char)*given[JOB_OPEN_MODE]) == 'a';
    int flags = O_WRONLY | O_CREAT | O_APPEND | (appends ? 0 : O_TRUNC), r;
    if ((r = stdio[0] = open_input(streams, task, error)) < 0 ||
        (r = stdio[1] = output ? open_named(output, task, flags, error) : copy_fd(STDOUT_FILENO, error)) <
            0 ||
        (r = stdio[2] = errors ? open_named(errors, task, flags, error)
                               : copy_fd(output ? stdio[1] : STDERR_FILENO, error)) < 0)
        return r;
    if (!given[JOB_LABEL] && (streams->tasks == 1 || given[JOB_PTY]))
        return 0;
    return interpose(streams, task, &stdio[1], error) ?: interpose(streams, task, &stdio[2], error);
}

static __attribute__((noreturn)) void feed(Streams *streams) {
    for (size_t i = 0; i < streams->count; i++)
        close(streams->items[i].from);
    char bytes[4096];
    size_t open_count = streams->input_count;
    for (ssize_t count; open_count > 0 && (count = read(STDIN_FILENO, bytes, sizeof(bytes))) > 0;) {
        for (int *fd = streams->inputs; fd < streams->inputs + streams->input_count; fd++) {
            if (*fd >= 0 && !write_all(*fd, bytes, (size_t)count)) {
                closep(fd);
                open_count--;
            }
        }
    }
    _exit(EXIT_SUCCESS);
}

int streams_feed(Streams *streams, Error *error) {
    if (streams->input_count == 0)
        return 0;
    streams->feeder = fork();
    if (streams->feeder < 0)
        return error_errno(error, -errno, "cannot pass on the input");
    if (streams->feeder == 0)
        feed(streams);
    while (streams->input_count > 0)
        close(streams->inputs[--streams->input_count]);
    return 0;
}

static bool put_lines(const Stream *stream, size_t size) {
    if (!*stream->label)
        return write_all(stream->to, stream->line, size);
    CLEANUP(freep) char *text = NULL;
    size_t length = 0;
    FILE *out = must(open_memstream(&text, &length));
    for (size_t i = 0; i < size; i++) {
        if (i == 0 || stream->line[i - 1] == '\n')
            fputs(stream->label, out);
        fputc(stream->line[i], out);
    }
    if (size > 0 && stream->line[size - 1] != '\n')
        fputc('\n', out);
    fclose(out);
    return write_all(stream->to, text, length);
}

/* If its reader has gone, the task learns that by its own pipe. */
static void copy_some(Stream *stream, bool is_last) {
    ssize_t count = read(stream->from, stream->line + stream->size, LINE_BYTES_MAX - stream->size);
    if (count < 0 && !is_last)
        return;
    stream->size += (size_t)MAX(count, 0);
    const char *newline = memrchr(stream->line, '\n', stream->size);
    size_t whole = count <= 0 || (!newline && stream->size == LINE_BYTES_MAX) ? stream->size
                   : newline ? (size_t)(newline + 1 - stream->line)
                             : 0;
    if (!put_lines(stream, whole) || count <= 0)
        closep(&stream->from);
    stream->size -= whole;
    memmove(stream->line, stream->line + whole, stream->size);
}

void streams_pump(Streams *streams, int wake_fd, usec_t deadline) {
    CLEANUP(freep) struct pollfd *fds = NEW_ARRAY(struct pollfd, streams->count + 1);
    for (size_t i = 0; i < streams->count; i++)
        fds[i] = (struct pollfd){streams->items[i].from, POLLIN};
    fds[streams->count] = (struct pollfd){wake_fd, POLLIN};
    usec_t left = CLAMP(deadline - clock_usec(CLOCK_MONOTONIC), 0, USEC_PER_HOUR);
    poll(fds, streams->count + 1, (int)(left / USEC_PER_MSEC) + 1);
    for (size_t i = 0; i < streams->count; i++)
        if (fds[i].revents)
            copy_some(&streams->items[i], false);
}

void streams_finish(Streams *streams) {
    /* Unless it has been reaped, and its id may be another's. */
    if (streams->feeder > 0 && waitpid(streams->feeder, NULL, WNOHANG) == 0)
        kill(streams->feeder, SIGKILL);
    descendants_end();
    for (Stream *stream = streams->items; stream < streams->items + streams->count; stream++)
        while (stream->from >= 0)
            copy_some(stream, true);
}

void streams_clear(Streams *streams) {
    for (size_t i = 0; i < streams->count; i++) {
        closep(&streams->items[i].from);
        closep(&streams->items[i].to);
        free(streams->items[i].line);
    }
    for (size_t i = 0; i < streams->input_count; i++)
        close(streams->inputs[i]);
    free(streams->items);
    free(streams->inputs);
}
