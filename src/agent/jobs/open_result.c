#include "agent/jobs/open_result.h"

#include <inttypes.h>
#include <sys/stat.h>

#include "agent/access/with_token.h"
#include "agent/exec/job_lookup.h"
#include "agent/results/results.h"
#include "agent/rpc/methods.h"
#include "agent/state/module.h"
#include "host/result_file.h"
#include "store/results.h"

/* Relaying one holds up an agent's loop for some milliseconds. */
#define PIECE_BYTES ((int64_t)128 << 10)

static json_t *describe(const char *name, int64_t bytes) {
    json_t *reply = json_pack("{s:I}", "size", (json_int_t)bytes);
    json_put_bytes(reply, "name", name);
    return reply;
}

int call_reply_with_result(Call *call, int fd, const char *name, int64_t bytes, Error *error) {
    json_auto_t *reply = describe(name, bytes);
    CLEANUP(freep) char *text = json_print(reply);
    if (sd_bus_reply_method_return(call->request.message, "sh", text, fd) < 0)
        return error_errno(error, -EIO, "cannot pass a descriptor on this connection");
    call_free(call);
    return 0;
}

static int reply_with_piece(Call *call, const json_t *request, int fd, const char *name, int64_t bytes,
                            Error *error) {
    int64_t offset = 0;
    int r = json_get_integer(request, "offset", 0, bytes, &offset, error);
    if (r < 0)
        return r;
    size_t size = (size_t)MIN(bytes - offset, PIECE_BYTES);
    CLEANUP(freep) char *data = NEW_ARRAY(char, size);
    if (pread(fd, data, size, offset) != (ssize_t)size)
        return error_set(error, EIO, "cannot read the copy of the result in the state directory");
    CLEANUP(freep) char *encoded = base64_encode(data, size);
    json_t *reply = describe(name, bytes);
    json_object_update_new(reply,
                           json_pack("{s:I, s:s}", "offset", (json_int_t)offset, "data_base64", encoded));
    return call_reply(call, reply);
}

static int send_result(Call *call, const json_t *request, JobId id, const char *name, int64_t bytes,
                       Error *error) {
    CLEANUP(closep) int fd = result_file_open(call->agent->logs_fd, id);
    struct stat status;
    if (fd == -ENOENT || (fd >= 0 && fstat(fd, &status) == 0 && status.st_size != bytes))
        return error_set(error, ENOENT,
                         "job %" PRIu64 " has no result: the copy is missing from the state directory", id);
    if (fd < 0)
        return error_errno(error, -EIO, "cannot open the result of job %" PRIu64, id);
    return call->method->gives_file ? call_reply_with_result(call, fd, name, bytes, error)
                                    : reply_with_piece(call, request, fd, name, bytes, error);
}

int open_result_here(Call *call, const json_t *request, Error *error) {
    CLEANUP(stored_job_clear) StoredJob job = {};
    CLEANUP(spec_clear) Spec spec = SPEC_INIT;
    CLEANUP(stored_result_clear) StoredResult result = {};
    int r;
    if ((r = call_load_job(call, request, &job, error)) < 0 ||
        (r = spec_parse(&spec, job.spec, strlen(job.spec), error)) < 0)
        return r;
    if (job.progress.state != JOB_DONE)
        return error_set(error, ENOENT, "job %" PRIu64 " has no result: it is %s, not done", job.id,
                         job_state_names[job.progress.state]);
    if (store_get_result(call->agent->store, job.id, &result) < 0)
        return store_read_error(call->agent->store, error);
    if (result.refusal)
        return error_set(error, ENOENT, "job %" PRIu64 " has no result: %s", job.id, result.refusal);
    if (result.bytes != RESULT_NOT_KEPT && job.log_bytes == LOG_REMOVED)
        return error_set(error, ENOENT, "job %" PRIu64 " has no result: " RESULT_EVICTED, job.id);
    if (result.bytes != RESULT_NOT_KEPT)
        return send_result(call, request, job.id, spec.result ? basename(spec.result) : "result",
                           result.bytes, error);
    if (core_find_job(call->agent->core, job.id))
        return error_set(error, EIO, "the end of job %" PRIu64 " is not stored yet; try again", job.id);
    if (!spec.result)
        return error_set(error, ENOENT,
                         "job %" PRIu64 " was submitted without --result, and did not write $NIGH_RESULT",
                         job.id);
    return results_keep_late(call, &job, error);
}

static int method_open_result(Call *call, const json_t *request, Error *error) {
    bool needs_token = call->client->is_gateway || json_object_get(request, "token");
    int r = needs_token ? token_call_admit(call, request, "OpenResult", error) : 1;
    return r <= 0 ? r : open_result_here(call, request, error);
}

static const Method methods[] = {
    {"ReadResult", open_result_here, STRINGS("id", "offset"), .scope = SCOPE_READ},
    {"OpenResult", method_open_result, STRINGS("id", "token"), .takes_token = true, .gives_file = true,
     .scope = SCOPE_READ},
    {},
};

const Module open_result_module = {.methods = methods};
