#include "keeper/output.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/ioctl.h>

#include "base/log.h"
#include "base/memory.h"
#include "keeper/followers.h"

#define CHUNK_BYTES ((size_t)64 << 10)

struct Output {
    OutputState state;
    LogSpace *space;
    LogShare share; /* opened with the first byte */
    int spare_fd;   /* gives way to the log, for which later jobs may have left no descriptor */
    Followers followers;
    Loop *loop;
    Watch watch;
    Timer hold_timer; /* runs in its place while the job waits for a follower */
    int left_bytes;   /* to drain; -1 until then */
    void (*grew)(void *userdata);
    void *userdata;
};

static void on_readable(Watch *watch, uint32_t events);

static int resume(Output *output) {
    timer_stop(&output->hold_timer);
    return watch_start(output->loop, &output->watch, output->state.pipe_fd, EPOLLIN, on_readable);
}

static void on_hold_over(Timer *timer) {
    resume(CONTAINER_OF(timer, Output, hold_timer));
}

static void hold(Output *output, usec_t until) {
    watch_stop(&output->watch);
    timer_start(output->loop, &output->hold_timer, until, on_hold_over);
}

static int open_log(Output *output) {
    closep(&output->spare_fd);
    return output->share.writer ? 0 : log_share_open(output->space, &output->share, &output->state.terms);
}

/* How much of that may be written now. */
static size_t make_room(Output *output, size_t size) {
    log_share_prepare(output->space, &output->share, size);
    usec_t retry_at;
    uint64_t allowed =
        followers_allow(&output->followers, output->share.writer, loop_now(output->loop), &retry_at);
    if (allowed == 0)
        hold(output, retry_at);
    return MIN(size, allowed);
}

static void note_loss(Output *output, int r, int64_t bytes) {
    if (output->state.unlogged_bytes == 0)
        log_job_errno(output->state.terms.job, r, "losing output");
    output->state.unlogged_bytes += bytes;
}

/* A log that holds the output of only one attempt stays just that. */
static void mark_attempt(Output *output) {
    uint32_t attempt = output->state.unmarked_attempt;
    output->state.unmarked_attempt = 0;
    uint64_t length = joblog_writer_length(output->share.writer);
    if (length == 0)
        return;
    char last = '\n';
    joblog_read(output->space->logs_fd, output->state.terms.job, length - 1, &last, 1, &(JoblogChunk){});
    CLEANUP(freep)
    char *mark = string_format("%s[nigh: attempt %" PRIu32 "]\n", last == '\n' ? "" : "\n", attempt);
    log_share_prepare(output->space, &output->share, strlen(mark));
    log_share_write(&output->share, mark, strlen(mark));
}

/* 0 if the pipe is empty, and -EAGAIN while it waits for a follower. */
static ssize_t carry(Output *output) {
    static char buffer[CHUNK_BYTES];
    int waiting = 0;
    ioctl(output->state.pipe_fd, FIONREAD, &waiting);
    if (waiting <= 0)
        return 0;
    size_t wanted = MIN((size_t)waiting, sizeof(buffer));
    int r = open_log(output);
    if (r >= 0 && output->state.unmarked_attempt > 0)
        mark_attempt(output);
    if (r >= 0 && (wanted = make_room(output, wanted)) == 0)
        return -EAGAIN;
    ssize_t size = read(output->state.pipe_fd, buffer, wanted);
    if (size <= 0)
        return 0;

    uint64_t logged = 0;
    if (r >= 0) {
        uint64_t before = joblog_writer_length(output->share.writer);
        r = log_share_write(&output->share, buffer, size);
        logged = joblog_writer_length(output->share.writer) - before;
    }
    if (r < 0)
        note_loss(output, r, size - (ssize_t)logged);
    if (output->left_bytes > 0)
        output->left_bytes = MAX(output->left_bytes - (int)size, 0);
    output->grew(output->userdata);
    return size;
}

/* One read a turn, so that an endless writer leaves the others theirs. */
static void on_readable(Watch *watch, uint32_t events) {
    if (carry(CONTAINER_OF(watch, Output, watch)) == 0 && (events & EPOLLHUP))
        watch_stop(watch);
}

int output_make_pipe(const SpawnRequest *request, OutputState *ret, int *ret_fd) {
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) < 0)
        return -errno;
    CLEANUP(closep) int read_fd = ends[0], write_fd = ends[1];
    if (fcntl(read_fd, F_SETFL, O_NONBLOCK) < 0)
        return -errno;
    /* Only the pipe's owner may open it again, as /dev/stderr. */
    if (geteuid() == 0 && fchown(write_fd, request->uid, request->gid) < 0)
        return -errno;
    *ret = (OutputState){take_fd(&read_fd),
                         {request->id.job, request->uid, request->log_max_bytes, request->log_is_shared}};
    /* A service's report quotes the end of its log, and its starts are no retries. */
    if (request->id.number > 1 && !(request->id.number & ATTEMPT_HELPER) && !request->listen_name)
        ret->unmarked_attempt = request->id.number;
    *ret_fd = take_fd(&write_fd);
    return 0;
}

int output_new(Loop *loop, LogSpace *space, const OutputState *state, void (*grew)(void *userdata),
               void *userdata, Output **ret) {
    Output *output = NEW(Output);
    *output = (Output){.state = *state,
                       .loop = loop,
                       .space = space,
                       .spare_fd = fcntl(space->logs_fd, F_DUPFD_CLOEXEC, 0),
                       .left_bytes = -1,
                       .grew = grew,
                       .userdata = userdata};
    int r = output->spare_fd < 0 ? -errno : 0;
    if (r >= 0)
        r = resume(output);
    if (r < 0) {
        output_free(output);
        return r;
    }
    *ret = output;
    return 0;
}

void output_free(Output *output) {
    if (!output)
        return;
    watch_stop(&output->watch);
    timer_stop(&output->hold_timer);
    close(output->state.pipe_fd);
    closep(&output->spare_fd);
    log_share_close(output->space, &output->share);
    free(output);
}

const OutputState *output_state(const Output *output) {
    return &output->state;
}

void output_follow(Output *output, uint64_t reader, uint64_t offset) {
    followers_note(&output->followers, reader, offset, loop_now(output->loop));
    if (output->hold_timer.loop)
        resume(output);
}

/* Not until the end of the pipe: the job may have passed it to a process that lives on. */
bool output_drain(Output *output) {
    if (output->left_bytes < 0)
        ioctl(output->state.pipe_fd, FIONREAD, &output->left_bytes);
    ssize_t size = 1;
    while (output->left_bytes > 0 && size > 0)
        size = carry(output);
    return size >= 0;
}
