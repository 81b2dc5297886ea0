#include "agent/exec/logs.h"

#include <inttypes.h>

#include "agent/exec/job_lookup.h"
#include "agent/exec/job_row.h"
#include "agent/exec/run.h"
#include "agent/helpers/launch.h"
#include "agent/helpers/output_files.h"
#include "agent/helpers/output_reader.h"
#include "agent/rpc/token_call.h"
#include "agent/state/module.h"
#include "agent/state/spec_cache.h"
#include "format/json.h"
#include "format/output_path.h"
#include "format/units.h"
#include "host/joblog.h"

#define CHUNK_BYTES ((size_t)256 << 10)
/* Helpers that read files for one user's calls at once. */
#define READERS_MAX 32
#define READERS_OF_TOKEN_MAX 16
/* For so long after its start, a job may not have opened its files yet. */
#define OPENING_USEC (2 * USEC_PER_SEC)
/* A file's time is that of the kernel's last tick. */
#define TICK_USEC (10 * USEC_PER_MSEC)
/* As a `fresh_after`, it only lets the file be missing. */
#define ANY_TIME 1

typedef struct Logs {
    List calls;   /* that wait for output */
    List reading; /* that wait for a helper */
} Logs;

typedef enum Stream {
    STREAM_OUTPUT,
    STREAM_ERROR,
    STREAM_LOG
} Stream;

/* The userdata of each call. */
typedef struct Reading {
    int64_t offset;
    bool reads_files; /* the client does, if they are its own user's */
    char *file;       /* that has the stream; NULL if the log does */
    char *error_file; /* that has the stderr which this stream lacks */
    bool appends, job_ended;
    OutputReader *reader;
} Reading;

static void reading_free(void *userdata) {
    Reading *reading = userdata;
    output_reader_free(reading->reader);
    free(reading->file);
    free(reading->error_file);
    free(reading);
}

static int reply_with_files(Call *call, json_t *reply) {
    const Reading *reading = call->userdata;
    if (reading->file)
        json_put_bytes(reply, "file", reading->file);
    if (reading->error_file)
        json_put_bytes(reply, "error_file", reading->error_file);
    return call_reply(call, reply);
}

static int reply_with_piece(Call *call, const char *data, int64_t size, int64_t length) {
    const Reading *reading = call->userdata;
    json_int_t next = reading->offset + MIN(size, INT64_MAX - reading->offset);
    CLEANUP(freep) char *encoded = base64_encode(data, (size_t)size);
    return reply_with_files(call,
                            json_pack("{s:s, s:i, s:I, s:b, s:I, s:i}", "data_base64", encoded, "skipped", 0,
                                      "next", next, "ended", reading->job_ended && size == 0, "length",
                                      (json_int_t)length, "unlogged", 0));
}

static int refuse_file(const Call *call, int code, const char *problem, Error *error) {
    const Reading *reading = call->userdata;
    return error_set(error, code, "cannot read %.256s, the output of job %" PRIu64 ": %s", reading->file,
                     call->ids.items[0], problem);
}

static void on_piece(void *call, const OutputPiece *piece) {
    Error error;
    if (piece->problem[0])
        call_fail(call, refuse_file(call, ENOENT, piece->problem, &error), &error);
    else
        reply_with_piece(call, piece->data, piece->size, piece->length);
}

/* Until the job has emptied its file, what is there is not its output. The file's time is doubted only while
 * that may be so, since a file server's clock can lag. */
static usec_t fresh_after(const StoredJob *stored, const Job *job, bool appends) {
    JobState state = stored->progress.state;
    bool is_opening =
        job && job_is_started(job) &&
        (job_true_state(job) == JOB_QUEUED || clock_usec(CLOCK_REALTIME) < stored->started_at + OPENING_USEC);
    bool never_ran =
        state == JOB_FAILED && stored->reason && strncmp(stored->reason, "cannot ", strlen("cannot ")) == 0;
    if (!is_opening && !never_ran)
        return state == JOB_QUEUED ? ANY_TIME : 0;
    return appends || stored->progress.attempt > 1 ? ANY_TIME : MAX(stored->started_at - TICK_USEC, ANY_TIME);
}

/* The owner reads with the groups that they have now, and root with the job's. */
static int start_reader(Call *call, const StoredJob *stored, usec_t fresh, bool wait, Error *error) {
    Agent *agent = call->agent;
    Reading *reading = call->userdata;
    size_t readers = 0, of_token = 0;
    list_foreach (Call, other, &agent->logs->reading, of_queue) {
        readers += other->client->identity.uid == call->client->identity.uid;
        of_token +=
            call->token_call && other->token_call && token_calls_share(call->token_call, other->token_call);
    }
    if (readers >= READERS_MAX || of_token >= READERS_OF_TOKEN_MAX)
        return error_set(error, EDQUOT,
                         "you can have %d reads of output files open at once, and %d with one token",
                         READERS_MAX, READERS_OF_TOKEN_MAX);
    bool is_own = stored->uid == call->client->identity.uid;
    CLEANUP(launch_clear) Launch launch = {.spec = SPEC_INIT};
    if (!is_own && launch_load(agent, stored->id, &launch) < 0)
        return store_read_error(agent->store, error);
    OutputRequest request = {is_own ? &call->client->identity : &launch.identity,
                             {reading->file, reading->offset, fresh, call->client->has_token},
                             wait,
                             on_piece,
                             call};
    int r = output_reader_start(agent, &request, &reading->reader);
    return r < 0 ? refuse_file(call, r == -EDQUOT ? EDQUOT : EIO,
                               r == -EDQUOT ? "its user has too many helper processes" : strerror(-r), error)
                 : call_defer(call, &agent->logs->reading);
}

static int serve_file(Call *call, bool wait, Error *error) {
    Agent *agent = call->agent;
    Reading *reading = call->userdata;
    CLEANUP(stored_job_clear) StoredJob stored = {};
    int r = call_find_job(call, call->ids.items[0], &stored, error);
    if (r < 0)
        return r;
    reading->job_ended = state_is_ended(stored.progress.state);
    wait = wait && !reading->job_ended;
    if (stored.progress.attempt == 0)
        return wait ? call_poll(call, &agent->logs->calls) : reply_with_piece(call, "", 0, 0);
    usec_t fresh = fresh_after(&stored, core_find_job(agent->core, stored.id), reading->appends);
    if (!reading->reads_files || stored.uid != call->client->identity.uid)
        return start_reader(call, &stored, fresh, wait, error);
    return reply_with_files(
        call, json_pack("{s:b, s:I}", "job_ended", reading->job_ended, "fresh_after_us", (json_int_t)fresh));
}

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
    const Reading *reading = call->userdata;
    if (reading->file)
        return serve_file(call, wait, error);
    uint64_t offset = (uint64_t)reading->offset;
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
        keeper_link_follow_output(agent->keeper, run_attempt(run),
                                  call->fleet.reader ?: (uintptr_t)call->connection, chunk.next);
    if (empty && wait && !ended) {
        if (is_spawned)
            keeper_link_watch_output(agent->keeper, run_attempt(run), offset);
        return call_poll(call, &agent->logs->calls);
    }
    CLEANUP(freep) char *encoded = base64_encode(data, chunk.size);
    json_t *reply = json_pack("{s:s, s:I, s:I, s:b, s:I, s:I}", "data_base64", encoded, "skipped",
                              (json_int_t)chunk.skipped, "next", (json_int_t)chunk.next, "ended",
                              ended && empty, "length", (json_int_t)joblog_length(agent->logs_fd, id),
                              "unlogged", (json_int_t)(empty ? unlogged_bytes(agent, id) : 0));
    if (chunk.skipped > 0)
        json_object_set_new(reply, "cut_from",
                            json_integer((json_int_t)joblog_cut_offset(agent->logs_fd, id)));
    return reply_with_files(call, reply);
}

static int read_stream(const json_t *request, Stream *ret, Error *error) {
    CLEANUP(freep) char *name = NULL;
    int stream = STREAM_OUTPUT;
    if (json_get_bytes(request, "stream", &name, error) < 0)
        return -EINVAL;
    if (name && parse_choice(name, STRINGS("output", "error", "log"), &stream, error) < 0)
        return error_prefix(error, -EINVAL, "stream");
    *ret = (Stream)stream;
    return 0;
}

static int find_files(Call *call, const StoredJob *job, Stream stream, Error *error) {
    /* Most jobs have neither key, and need not be parsed for each piece. */
    if (stream == STREAM_LOG || (!strstr(job->spec, "\"output") && !strstr(job->spec, "\"error")))
        return 0;
    CLEANUP(spec_clear) Spec spec = SPEC_INIT;
    if (job_read_spec(call->agent, job, &spec) < 0)
        return store_read_error(call->agent->store, error);
    CLEANUP(freep) char *directory = job_directory(call->agent, job, &spec);
    CLEANUP(output_files_clear) OutputFiles files = output_files_of(job->id, &spec, directory);
    Reading *reading = call->userdata;
    bool is_error_file = stream == STREAM_ERROR && files.error;
    reading->appends = spec.append;
    reading->file = string_copy(is_error_file ? files.error : files.output);
    if (files.error && !streq(files.error, reading->file ?: ""))
        reading->error_file = TAKE(files.error);
    const char *pattern = is_error_file ? spec.error : spec.output;
    bool is_only_its =
        output_path_find(pattern, "j") || (output_path_find(pattern, "A") && output_path_find(pattern, "a"));
    if (reading->file && call->client->subject && !is_only_its)
        return refuse_file(call, EPERM,
                           "its name lacks %j, so it may hold the output of another subject's job", error);
    return 0;
}

static int method_read_log(Call *call, const json_t *request, Error *error) {
    CLEANUP(stored_job_clear) StoredJob job = {};
    Reading *reading = call_set_userdata(call, NEW(Reading), reading_free);
    Stream stream = STREAM_OUTPUT;
    bool wait = false, skips_run = false;
    int r;
    if ((r = call_load_job(call, request, &job, error)) < 0 ||
        (r = json_get_integer(request, "offset", 0, INT64_MAX, &reading->offset, error)) < 0 ||
        (r = json_get_boolean(request, "wait", &wait, error)) < 0 ||
        (r = json_get_boolean(request, "reads_files", &reading->reads_files, error)) < 0 ||
        (r = json_get_boolean(request, "skips_run", &skips_run, error)) < 0 ||
        (r = read_stream(request, &stream, error)) < 0)
        return r;
    job_ids_push(&call->ids, job.id);
    if ((r = find_files(call, &job, stream, error)) < 0)
        return r;
    if (!reading->file && job.log_bytes == LOG_REMOVED)
        return error_set(error, ENOENT, "the log of job %" PRIu64 " was removed to keep within history-logs",
                         job.id);
    if (!reading->file && job.attached && skips_run)
        return call_reply(call, json_pack("{s:s, s:i, s:i, s:b, s:b}", "data_base64", "", "next", 0, "length",
                                          0, "ended", true, "is_run", true));
    if (!reading->file && job.attached)
        return error_set(error, EINVAL, "job %" PRIu64 " has no log: its output goes to its `nigh run`",
                         job.id);
    return serve(call, wait, error);
}

bool logs_are_awaited(const Agent *agent, JobId id) {
    list_foreach (Call, call, &agent->logs->calls, of_queue) {
        if (call_find_id(call, id) && !((const Reading *)call->userdata)->file)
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
    {"ReadLog", method_read_log,
     STRINGS("id", "offset", "wait", "stream", "reads_files", "skips_run", "host", "stays"),
     .scope = SCOPE_READ},
    {},
};

const Module logs_module = {
    .state = {offsetof(Agent, logs), sizeof(Logs)},
    .methods = methods,
};
