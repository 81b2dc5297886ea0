#include "agent/helpers/output_reader.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sys/mman.h>

#include "agent/helpers/helper.h"
#include "base/paths.h"

#define PATIENCE_SEC 15

struct OutputReader {
    int memory_fd;
    Helper *helper;
    sd_event_source *timer; /* a helper that is stuck in the kernel never ends, even when it is killed */
    void (*done)(void *userdata, const OutputPiece *piece);
    void *userdata;
};

void output_reader_free(OutputReader *reader) {
    if (!reader)
        return;
    helper_abandon(reader->helper);
    sd_event_source_disable_unref(reader->timer);
    closep(&reader->memory_fd);
    free(reader);
}
DEFINE_CLEANUP(OutputReader *, output_reader_free)

static void finish(OutputReader *reader, const char *problem) {
    CLEANUP(freep) OutputPiece *piece = NEW(OutputPiece);
    if (problem)
        snprintf(piece->problem, sizeof(piece->problem), "%s", problem);
    else if (pread(reader->memory_fd, piece, sizeof(*piece), 0) != sizeof(*piece))
        snprintf(piece->problem, sizeof(piece->problem), "nigh-result left no answer");
    /* The helper is the user's process, and can be made to say anything. */
    piece->problem[sizeof(piece->problem) - 1] = '\0';
    piece->size = CLAMP(piece->size, 0, OUTPUT_PIECE_BYTES);
    piece->length = MAX(piece->length, 0);
    reader->done(reader->userdata, piece);
}

static void on_helper_done(void *userdata, const AttemptEnd *end) {
    OutputReader *reader = userdata;
    reader->helper = NULL;
    reader->timer = sd_event_source_disable_unref(reader->timer);
    finish(reader, attempt_succeeded(end) ? NULL : "nigh-result could not start, or was killed");
}

static int on_timeout(sd_event_source *source, uint64_t now, void *userdata) {
    OutputReader *reader = userdata;
    helper_abandon(TAKE(reader->helper));
    CLEANUP(freep) char *problem = string_format("its file system gave no answer for %d s", PATIENCE_SEC);
    finish(reader, problem);
    return 0;
}

int output_reader_start(Agent *agent, const OutputRequest *request, OutputReader **ret) {
    CLEANUP(output_reader_freep) OutputReader *reader = NEW(OutputReader);
    *reader = (OutputReader){memfd_create("output", MFD_CLOEXEC | MFD_ALLOW_SEALING), .done = request->done,
                             .userdata = request->userdata};
    int fd = reader->memory_fd;
    if (fd < 0 || ftruncate(fd, sizeof(OutputPiece)) < 0 ||
        fcntl(fd, F_ADD_SEALS, F_SEAL_GROW | F_SEAL_SHRINK) < 0)
        return -errno;
    CLEANUP(strv_clear) Strv argv = {};
    strv_push_owned(&argv, path_beside_program("nigh-result"));
    strv_push(&argv, "--piece");
    strv_push(&argv, request->query.path);
    strv_push_owned(&argv, string_format("%" PRId64, request->query.offset));
    strv_push_owned(&argv, string_format("%" PRId64, request->query.fresh_after));
    strv_push(&argv, request->query.must_own ? "1" : "0");
    strv_push(&argv, request->wait ? "1" : "0");
    HelperRequest helper = {.identity = request->identity,
                            .origin = &(Origin){.directory = "/"},
                            .argv = argv,
                            .stdio = (int[]){fd, fd, fd},
                            .done = on_helper_done,
                            .userdata = reader};
    int r;
    if ((r = sd_event_add_time(agent->event, &reader->timer, CLOCK_MONOTONIC,
                               (uint64_t)(agent_now() + PATIENCE_SEC * USEC_PER_SEC), 0, on_timeout,
                               reader)) < 0 ||
        (r = helper_start(agent, &helper, &reader->helper)) < 0)
        return r;
    *ret = TAKE(reader);
    return 0;
}
