#include "keeper/report_pipe.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "base/folder.h"
#include "base/log.h"
#include "base/memory.h"
#include "keeper/run.h"

#define FOLDER "progress"
#define SHARED_SUFFIX "-outbox"

/* A pipe that wakes the keeper more often than this is read by the clock instead. It is then made large
 * enough that its writer need not wait, up to 50 MB a second. */
#define BURST_READS 16
#define BURST_USEC (100 * USEC_PER_MSEC)
#define FLOOD_READ_USEC (20 * USEC_PER_MSEC)
#define FLOOD_PIPE_BYTES (1 << 20)
#define USUAL_PIPE_BYTES (1 << 16)
#define READ_BYTES (1 << 14)

/* The agent hears of one job four times a second at most, and of all together about 200 times. */
#define TELL_LEAST_USEC (250 * USEC_PER_MSEC)
#define TELL_EACH_USEC (5 * USEC_PER_MSEC)

/* In a folder such as /tmp, anybody could have made it. */
static int open_own_folder(int parent_fd, const char *path) {
    CLEANUP(closep) int fd = openat(parent_fd, path, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    struct stat status;
    if (fd < 0 || fstat(fd, &status) < 0)
        return -errno;
    return status.st_uid == geteuid() && !(status.st_mode & (S_IWGRP | S_IWOTH)) ? take_fd(&fd) : -EPERM;
}

static int open_folder(const Keeper *keeper, bool is_shared, bool make) {
    CLEANUP(freep)
    char *top = is_shared ? string_format("%s" SHARED_SUFFIX, keeper->settings.state_dir) : NULL;
    CLEANUP(closep) int shared_fd = top ? open_own_folder(AT_FDCWD, top) : -1;
    int top_fd = is_shared ? shared_fd : keeper->state_fd;
    if (top_fd < 0)
        return top_fd;
    int fd = open_own_folder(top_fd, FOLDER);
    if (fd != -ENOENT || !make)
        return fd;
    if (mkdirat(top_fd, FOLDER, 0700) < 0 || fchmodat(top_fd, FOLDER, 0711, 0) < 0)
        return -errno;
    return open_own_folder(top_fd, FOLDER);
}

static bool is_shared(const Run *run) {
    return run->uid != geteuid();
}

void report_pipe_tell(const Run *run) {
    if (!*run->reports.line.text)
        return;
    Message message = message_new(MESSAGE_JOB_REPORT, run->id, 0);
    message.job_report.at = run->reports.line_at;
    snprintf(message.job_report.line, sizeof(message.job_report.line), "%s", run->reports.line.text);
    keeper_tell(run->keeper, message);
}

static void on_tell_timer(Timer *timer);

static void tell_when_due(Run *run) {
    ReportPipe *self = &run->reports;
    Keeper *keeper = run->keeper;
    /* The next agent is told when it comes. */
    if (!self->is_untold || !keeper->agent)
        return;
    usec_t now = loop_now(&keeper->loop);
    usec_t pause_usec = MAX(TELL_LEAST_USEC, (usec_t)keeper->unended * TELL_EACH_USEC);
    usec_t due_at = (channel_is_behind(keeper->agent) ? now : self->told_at) + pause_usec;
    if (due_at > now) {
        timer_start(&keeper->loop, &self->tell_timer, due_at, on_tell_timer);
        return;
    }
    report_pipe_tell(run);
    self->is_untold = false;
    self->told_at = now;
}

static void on_tell_timer(Timer *timer) {
    tell_when_due(CONTAINER_OF(timer, Run, reports.tell_timer));
}

typedef enum Found {
    FOUND_NOTHING,
    FOUND_ALL,
    FOUND_TOO_MUCH,
} Found;

/* The keeper has no writing end, so it sees when the last writer closes, and that ends a line too. */
static Found read_lines(Run *run) {
    ReportPipe *self = &run->reports;
    for (int reads = 0; reads <= FLOOD_PIPE_BYTES / READ_BYTES; reads++) {
        char bytes[READ_BYTES];
        ssize_t size = read(self->fd, bytes, sizeof(bytes));
        if (size > 0 ? last_line_feed(&self->line, bytes, (size_t)size)
                     : size == 0 && last_line_end(&self->line)) {
            self->line_at = loop_now(&run->keeper->loop);
            self->is_untold = true;
        }
        if (size <= 0)
            return reads > 0 ? FOUND_ALL : FOUND_NOTHING;
    }
    return FOUND_TOO_MUCH;
}

static void on_read_timer(Timer *timer);

static void read_later(Run *run) {
    Loop *loop = &run->keeper->loop;
    timer_start(loop, &run->reports.read_timer, loop_now(loop) + FLOOD_READ_USEC, on_read_timer);
}

static void on_readable(Watch *watch, uint32_t events) {
    Run *run = CONTAINER_OF(watch, Run, reports.watch);
    ReportPipe *self = &run->reports;
    usec_t now = loop_now(&run->keeper->loop);
    if (now - self->burst_at > BURST_USEC) {
        self->burst_at = now;
        self->burst_reads = 0;
    }
    if (read_lines(run) == FOUND_TOO_MUCH || ++self->burst_reads > BURST_READS) {
        watch_stop(watch);
        fcntl(self->fd, F_SETPIPE_SZ, FLOOD_PIPE_BYTES);
        read_later(run);
    }
    tell_when_due(run);
}

/* By edges, since a pipe stays hung up between one writer and the next. */
static void await_lines(Run *run) {
    if (watch_start(&run->keeper->loop, &run->reports.watch, run->reports.fd, EPOLLIN | EPOLLET,
                    on_readable) < 0)
        read_later(run);
}

static void on_read_timer(Timer *timer) {
    Run *run = CONTAINER_OF(timer, Run, reports.read_timer);
    if (read_lines(run) == FOUND_NOTHING) {
        fcntl(run->reports.fd, F_SETPIPE_SZ, USUAL_PIPE_BYTES);
        await_lines(run);
    } else {
        read_later(run);
    }
    tell_when_due(run);
}

/* It is opened before it is given away, and never again. */
static int make_pipe(const Run *run, const char *name) {
    CLEANUP(closep) int folder_fd = open_folder(run->keeper, is_shared(run), true);
    if (folder_fd < 0)
        return folder_fd;
    if (mkfifoat(folder_fd, name, 0600) < 0 &&
        (errno != EEXIST || unlinkat(folder_fd, name, 0) < 0 || mkfifoat(folder_fd, name, 0600) < 0))
        return -errno;
    CLEANUP(closep) int fd = openat(folder_fd, name, O_RDONLY | O_NONBLOCK | O_NOFOLLOW | O_CLOEXEC);
    if (fd >= 0 && (!is_shared(run) || fchown(fd, run->uid, (gid_t)-1) == 0))
        return take_fd(&fd);
    int r = -errno;
    unlinkat(folder_fd, name, 0);
    return r;
}

char *report_pipe_open(Run *run) {
    Keeper *keeper = run->keeper;
    if (run->id.number & ATTEMPT_HELPER)
        return NULL;
    AttemptName name = attempt_name(run->id);
    int fd = make_pipe(run, name.text);
    if (fd < 0 && !keeper->lacks_report_pipes)
        log_job_errno(run->id.job, fd, "cannot make the pipe for its progress, which is not shown");
    keeper->lacks_report_pipes |= fd < 0;
    if (fd < 0)
        return NULL;
    run->reports.fd = fd;
    await_lines(run);
    return string_format("%s%s/" FOLDER "/%s", keeper->settings.state_dir,
                         is_shared(run) ? SHARED_SUFFIX : "", name.text);
}

void report_pipe_resume(Run *run) {
    if (run->reports.fd > 0)
        read_later(run);
}

static void stop_reading(ReportPipe *self) {
    watch_stop(&self->watch);
    timer_stop(&self->read_timer);
    timer_stop(&self->tell_timer);
}

void report_pipe_drain(Run *run) {
    if (run->reports.fd > 0)
        read_lines(run);
    stop_reading(&run->reports);
}

void report_pipe_close(Run *run) {
    stop_reading(&run->reports);
    if (run->reports.fd <= 0)
        return;
    close(run->reports.fd);
    run->reports.fd = 0;
    CLEANUP(closep) int folder_fd = open_folder(run->keeper, is_shared(run), false);
    if (folder_fd >= 0)
        unlinkat(folder_fd, attempt_name(run->id).text, 0);
}

static void sweep(const Keeper *keeper, bool shared) {
    CLEANUP(closep) int place_fd = open_folder(keeper, shared, false);
    CLEANUP(closep) int fd = place_fd < 0 ? -1 : folder_open(place_fd, ".");
    CLEANUP(strv_clear) Strv names = {};
    if (fd >= 0)
        folder_list(fd, S_IFIFO, &names);
    for (size_t i = 0; i < names.count; i++)
        unlinkat(fd, names.items[i], 0);
}

void report_pipes_sweep(const Keeper *keeper) {
    sweep(keeper, false);
    sweep(keeper, true);
}
