#include "keeper/output.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/ioctl.h>

#include "base/log.h"
#include "base/memory.h"
#include "host/joblog.h"

struct Output {
    int pipe_fd, logs_fd;
    sd_event_source *source;
    JobId job;
    int64_t max_bytes;
    JoblogWriter *writer; /* opened with the first byte */
    int spare_fd;         /* gives way to the writer, for which later jobs may have left no descriptor */
    bool complained;
    void (*grew)(void *userdata);
    void *userdata;
};

static void store(Output *output, const char *data, size_t size) {
    int r = 0;
    closep(&output->spare_fd);
    if (!output->writer)
        r = joblog_writer_open(output->logs_fd, output->job, output->max_bytes, &output->writer);
    if (r >= 0)
        r = joblog_write(output->writer, data, size);
    if (r < 0 && !output->complained) {
        log_job_errno(output->job, r, "losing output");
        output->complained = true;
    }
    output->grew(output->userdata);
}

static ssize_t carry(Output *output) {
    static char buffer[64 * 1024];
    ssize_t size = read(output->pipe_fd, buffer, sizeof(buffer));
    if (size > 0)
        store(output, buffer, size);
    return size;
}

/* One read a turn, so that an endless writer leaves the others theirs. */
static int on_readable(sd_event_source *source, int fd, uint32_t events, void *userdata) {
    return carry(userdata) == 0 ? sd_event_source_set_enabled(source, SD_EVENT_OFF) : 0;
}

int output_new(sd_event *event, int logs_fd, const SpawnRequest *request, void (*grew)(void *userdata),
               void *userdata, Output **ret, int *ret_fd) {
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) < 0)
        return -errno;
    CLEANUP(closep) int read_fd = ends[0], write_fd = ends[1], spare_fd = fcntl(logs_fd, F_DUPFD_CLOEXEC, 0);
    if (spare_fd < 0 || fcntl(read_fd, F_SETFL, O_NONBLOCK) < 0)
        return -errno;
    /* Only the pipe's owner may open it again, as /dev/stderr. */
    if (geteuid() == 0 && fchown(write_fd, request->uid, request->gid) < 0)
        return -errno;

    CLEANUP(freep) Output *output = NEW(Output);
    *output = (Output){.logs_fd = logs_fd,
                       .job = request->id.job,
                       .max_bytes = request->log_max_bytes,
                       .grew = grew,
                       .userdata = userdata};
    int r = sd_event_add_io(event, &output->source, read_fd, EPOLLIN, on_readable, output);
    if (r < 0)
        return r;
    output->pipe_fd = take_fd(&read_fd);
    output->spare_fd = take_fd(&spare_fd);
    *ret = TAKE(output);
    *ret_fd = take_fd(&write_fd);
    return 0;
}

void output_free(Output *output) {
    if (!output)
        return;
    /* Not until the end of the pipe: the job may have passed it to a process that lives on. */
    int left = 0;
    ioctl(output->pipe_fd, FIONREAD, &left);
    for (ssize_t size; left > 0 && (size = carry(output)) > 0;)
        left -= (int)size;

    sd_event_source_disable_unref(output->source);
    close(output->pipe_fd);
    closep(&output->spare_fd);
    joblog_writer_free(output->writer);
    free(output);
}
