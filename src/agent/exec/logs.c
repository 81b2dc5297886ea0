#include "agent/exec/logs.h"

#include <inttypes.h>

#include "agent/exec/job_lookup.h"
#include "agent/exec/job_row.h"
#include "agent/exec/run.h"
#include "agent/rpc/methods.h"
#include "agent/state/module.h"
#include "format/json.h"
#include "host/joblog.h"

#define CHUNK_BYTES ((size_t)256 << 10)

typedef struct Logs {
    List calls; /* the userdata of each is its offset */
} Logs;

/* What the disk refused, and so leaves no gap in the offsets. */
static int64_t unlogged_bytes(Agent *agent, JobId id) {
    CLEANUP(stored_job_clear) StoredJob job = {};
    return job_load(agent, id, &job) < 0
               ? 0
               : MAX(job_log_cut_bytes(agent, &job) - joblog_cut_bytes(agent->logs_fd, id), 0);
}

/* Replies with what follows the call's offset, or leaves the call waiting for more. */
static int serve(Call *call, bool wait, Error *error) {
    Agent *agent = call->agent;
    JobId id = call->ids.items[0];
    uint64_t offset = *(const uint64_t *)call->userdata;
    const Job *job = core_find_job(agent->core, id);
    bool ended = !job || job_is_ended(job);

    CLEANUP(freep) char *data = must(malloc(CHUNK_BYTES));
    JoblogChunk chunk = {.next = offset};
    int r = job && job->progress.attempt == 0
                ? 0
                : joblog_read(agent->logs_fd, id, offset, data, CHUNK_BYTES, &chunk);
    if (r < 0)
        return error_errno(error, -EIO, "cannot read the log of job %" PRIu64, id);
    bool empty = chunk.size == 0 && chunk.skipped == 0;
    const Run *run = job ? job->run : NULL;
    bool is_spawned = run && run->applied.phase != RUN_UNSPAWNED;
    if (wait && is_spawned)
        keeper_link_follow_output(agent->keeper, run_attempt(run), (uintptr_t)call->connection, chunk.next);
    if (empty && wait && !ended) {
        if (is_spawned)
            keeper_link_watch_output(agent->keeper, run_attempt(run), offset);
        return call_poll(call, &agent->logs->calls);
    }
    CLEANUP(freep) char *encoded = base64_encode(data, chunk.size);
    return call_reply(call, json_pack("{s:s, s:I, s:I, s:b, s:I, s:I}", "data_base64", encoded, "skipped",
                                      (json_int_t)chunk.skipped, "next", (json_int_t)chunk.next, "ended",
                                      ended && empty, "length", (json_int_t)joblog_length(agent->logs_fd, id),
                                      "unlogged", (json_int_t)(empty ? unlogged_bytes(agent, id) : 0)));
}

static int method_read_log(Call *call, const json_t *request, Error *error) {
    CLEANUP(stored_job_clear) StoredJob job = {};
    int64_t offset = 0;
    bool wait = false;
    int r;
    if ((r = call_load_job(call, request, &job, error)) < 0 ||
        (r = json_get_integer(request, "offset", 0, INT64_MAX, &offset, error)) < 0 ||
        (r = json_get_boolean(request, "wait", &wait, error)) < 0)
        return r;
    if (job.log_bytes == LOG_REMOVED)
        return error_set(error, ENOENT, "the log of job %" PRIu64 " was removed to keep within history-logs",
                         job.id);
    if (job.attached)
        return error_set(error, EINVAL, "job %" PRIu64 " has no log: its output goes to its `nigh run`",
                         job.id);
    job_ids_push(&call->ids, job.id);
    *(uint64_t *)call_set_userdata(call, NEW(uint64_t), free) = (uint64_t)offset;
    return serve(call, wait, error);
}

bool logs_are_awaited(const Agent *agent, JobId id) {
    list_foreach (Call, call, &agent->logs->calls, of_queue) {
        if (call_find_id(call, id))
            return true;
    }
    return false;
}

void logs_wake(Agent *agent, JobId id) {
    list_foreach (Call, call, &agent->logs->calls, of_queue) {
        Error error;
        int r = call_find_id(call, id) ? serve(call, true, &error) : 0;
        if (r < 0)
            call_fail(call, r, &error);
    }
}

static const Method methods[] = {
    {"ReadLog", method_read_log, STRINGS("id", "offset", "wait"), .scope = SCOPE_READ},
    {},
};

const Module logs_module = {
    .state = {offsetof(Agent, logs), sizeof(Logs)},
    .methods = methods,
};
