#include "agent/results/result_copy.h"

#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <stdatomic.h>
#include <sys/mman.h>

#include "agent/helpers/helper.h"
#include "agent/state/offload.h"
#include "agent/state/shortage.h"
#include "base/paths.h"
#include "host/result_file.h"

#define SILENCE_SEC 60
#define CHUNK_BYTES (64 << 10)

struct ResultCopy {
    /* The thread's, while it runs. */
    int pipe_fd, file_fd, folder_fd;
    size_t other_count;
    int64_t bytes_max;
    CopyOutcome outcome;
    atomic_bool is_abandoned;

    bool thread_ended;
    Helper *helper;
    AttemptEnd end;
    void (*done)(void *userdata, const CopyOutcome *outcome);
    void *userdata;
};

static void copy_free(ResultCopy *copy) {
    helper_abandon(copy->helper);
    closep(&copy->pipe_fd);
    closep(&copy->file_fd);
    closep(&copy->folder_fd);
    free(copy->outcome.same);
    free(copy);
}
DEFINE_CLEANUP(ResultCopy *, copy_free)

static int receive(ResultCopy *copy, void *buffer, size_t size) {
    Error *error = &copy->outcome.error;
    for (size_t done = 0; done < size;) {
        if (TEMP_FAILURE_RETRY(poll(&(struct pollfd){copy->pipe_fd, POLLIN}, 1, SILENCE_SEC * 1000)) <= 0)
            return error_set(error, ETIMEDOUT, "its file system gave no answer for %d s", SILENCE_SEC);
        ssize_t part = read(copy->pipe_fd, (char *)buffer + done, size - done);
        if (copy->is_abandoned || part == 0 || (part < 0 && errno != EAGAIN))
            return error_set(error, EPIPE, "its file could not be read to its end");
        done += (size_t)MAX(part, 0);
    }
    return 0;
}

static int receive_file(ResultCopy *copy, int64_t size, Error *error) {
    CLEANUP(freep) char *chunk = must(malloc(CHUNK_BYTES));
    CLEANUP(fclosep) FILE *file = must(fdopen(take_fd(&copy->file_fd), "w"));
    for (size_t part; (part = (size_t)MIN(size, CHUNK_BYTES)) > 0; size -= (int64_t)part) {
        int r = receive(copy, chunk, part);
        if (r < 0)
            return r;
        if (fwrite(chunk, 1, part, file) != part)
            return error_errno(error, -errno, "cannot write a copy in the state directory");
    }
    uint8_t is_unchanged = 0;
    int r = receive(copy, &is_unchanged, sizeof(is_unchanged));
    if (r < 0)
        return r;
    if (!is_unchanged)
        return error_set(error, ESTALE, "its file was changed after the job ended");
    if (fflush(file) != 0 || fsync(fileno(file)) < 0 || fsync(copy->folder_fd) < 0)
        return error_errno(error, -errno, "cannot write a copy in the state directory");
    return 0;
}

static int receive_all(ResultCopy *copy, CopyOutcome *outcome) {
    ResultReport *report = &outcome->report;
    int r;
    if ((r = receive(copy, report, sizeof(*report))) < 0 ||
        (r = receive(copy, outcome->same, copy->other_count)) < 0)
        return r;
    outcome->has_report = true;
    /* The helper is the user's process, and can be made to say anything. */
    report->changed_at = CLAMP(report->changed_at, 0, YEAR_10000_SEC * USEC_PER_SEC);
    if (report->problem[0])
        return error_set(&outcome->error, ENOENT, "%.*s", (int)sizeof(report->problem), report->problem);
    if (report->size < 0 || report->size > copy->bytes_max)
        return error_set(&outcome->error, EFBIG, "it is too large");
    return receive_file(copy, report->size, &outcome->error);
}

static void work(void *task) {
    ResultCopy *copy = task;
    copy->outcome.r = receive_all(copy, &copy->outcome);
}

/* A helper that has said nothing may not have started, and only its end tells why. */
static void conclude(ResultCopy *copy) {
    CopyOutcome *outcome = &copy->outcome;
    if (!copy->thread_ended)
        return;
    if (!copy->is_abandoned && !outcome->has_report && outcome->r == -EPIPE) {
        if (copy->helper)
            return;
        if (copy->end.ending >= ENDING_NO_PROGRAM && copy->end.ending <= ENDING_NO_RESOURCES) {
            outcome->r = -copy->end.code;
            error_format(&outcome->error, "cannot start nigh-result: %s", start_failure_text(copy->end.code));
        }
    }
    if (!copy->is_abandoned) {
        CopyOutcome given = *outcome;
        outcome->same = NULL;
        copy->done(copy->userdata, &given);
    }
    copy_free(copy);
}

static void on_thread_done(void *task) {
    ResultCopy *copy = task;
    copy->thread_ended = true;
    conclude(copy);
}

static void on_helper_done(void *userdata, const AttemptEnd *end) {
    ResultCopy *copy = userdata;
    copy->helper = NULL;
    copy->end = *end;
    conclude(copy);
}

static int pack_paths(const Strv *paths) {
    CLEANUP(closep) int fd = memfd_create("paths", MFD_CLOEXEC);
    for (size_t i = 0; fd >= 0 && i < paths->count; i++)
        if (write(fd, paths->items[i], strlen(paths->items[i]) + 1) < 0)
            return -errno;
    return fd < 0 || lseek(fd, 0, SEEK_SET) < 0 ? -errno : take_fd(&fd);
}

static int start_helper(Agent *agent, const CopyRequest *request, ResultCopy *copy) {
    CLEANUP(closep) int paths_fd = pack_paths(request->other_paths);
    if (paths_fd < 0)
        return paths_fd;
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) < 0)
        return -errno;
    CLEANUP(closep) int write_fd = ends[1];
    copy->pipe_fd = ends[0];
    fcntl(copy->pipe_fd, F_SETFL, O_NONBLOCK);
    CLEANUP(strv_clear) Strv argv = {};
    strv_push_owned(&argv, path_beside_program("nigh-result"));
    strv_push_owned(&argv, string_format("%" PRId64, request->bytes_max));
    strv_push(&argv, request->own_path ?: "");
    strv_push(&argv, request->path ?: "");
    return helper_start(agent,
                        &(HelperRequest){.identity = request->identity,
                                         .origin = &(Origin){.directory = "/"},
                                         .argv = argv,
                                         .stdio = (int[]){paths_fd, write_fd, paths_fd},
                                         .timeout_usec = RESULT_COPY_USEC,
                                         .done = on_helper_done,
                                         .userdata = copy,
                                         .is_bounded = true},
                        &copy->helper);
}

int result_copy_start(Agent *agent, const CopyRequest *request, ResultCopy **ret) {
    CLEANUP(copy_freep) ResultCopy *copy = NEW(ResultCopy);
    *copy = (ResultCopy){.pipe_fd = -1,
                         .file_fd = result_file_create(agent->logs_fd, request->job),
                         .folder_fd = fcntl(agent->logs_fd, F_DUPFD_CLOEXEC, 0),
                         .other_count = request->other_paths->count,
                         .bytes_max = request->bytes_max,
                         .outcome.same = NEW_ARRAY(uint8_t, request->other_paths->count),
                         .done = request->done,
                         .userdata = request->userdata};
    if (copy->file_fd < 0 || copy->folder_fd < 0)
        return copy->file_fd < 0 ? copy->file_fd : -EMFILE;
    int r;
    if ((r = start_helper(agent, request, copy)) < 0 ||
        (r = offload(agent->event, work, on_thread_done, copy)) < 0)
        return r;
    *ret = TAKE(copy);
    return 0;
}

void result_copy_abandon(ResultCopy *copy) {
    if (!copy)
        return;
    copy->is_abandoned = true;
    helper_abandon(TAKE(copy->helper));
    conclude(copy);
}
