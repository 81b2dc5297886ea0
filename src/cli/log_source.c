#include "cli/log_source.h"

#include <inttypes.h>
#include <poll.h>
#include <sys/inotify.h>

#include "base/text.h"
#include "cli/needed.h"
#include "cli/record.h"
#include "format/output.h"
#include "host/output_file.h"

/* inotify says nothing of another host's writes, or of a file that is not there yet. */
#define WATCHED_POLL_MSEC 1000
#define UNWATCHED_POLL_MSEC 100

LogSource log_source_new(Client *client, json_int_t id, const char *stream, bool needed) {
    LogSource source = {client, must(json_pack("{sI ss*}", "id", id, "stream", stream)),
                        must(json_pack("{s[I]}", "ids", id)), .inotify_fd = -1};
    json_object_set_new(source.request, "reads_files", json_true());
    request_put_needed(source.wait, needed);
    return source;
}

void log_source_clear(LogSource *source) {
    json_decref(source->request);
    json_decref(source->wait);
    json_decref(source->file);
    closep(&source->inotify_fd);
    free(source->other_file);
}

void log_piece_clear(LogPiece *piece) {
    free(piece->data);
    *piece = (LogPiece){};
}

/* A Wait stays open beside the reads, so that the agent knows who waits between them too. Its answer does not
 * matter: a job may follow a log whose end it will never see. */
static int ask_waiting(LogSource *source, json_t **ret, Error *error) {
    CLEANUP(freep) char *request = json_print(source->request);
    int r;
    do {
        r = source->is_waiting ? 0 : client_send(source->client, "Wait", source->wait, error);
        if (r >= 0)
            r = client_call_with(source->client, "ReadLog", (Arguments){request}, ret, error);
        source->is_waiting = r >= 0;
    } while (r == -ECONNRESET && (r = client_reconnect(source->client, error)) >= 0);
    return r;
}

static int ask(LogSource *source, int64_t offset, bool wait, json_t **ret, Error *error) {
    json_object_set_new(source->request, "offset", json_integer(offset));
    json_object_set_new(source->request, "wait", json_boolean(wait));
    return wait ? ask_waiting(source, ret, error)
                : client_call(source->client, "ReadLog", source->request, ret, error);
}

static int decode(const json_t *reply, LogPiece *ret, Error *error) {
    LogPiece piece = {.skipped = record_integer(reply, "skipped"),
                      .cut_from = record_integer(reply, "cut_from"),
                      .next = record_integer(reply, "next"),
                      .length = record_integer(reply, "length"),
                      .ended = record_flag(reply, "ended"),
                      .has_unlogged = record_integer(reply, "unlogged") > 0,
                      .is_of_file = json_object_get(reply, "file"),
                      .is_of_run = record_flag(reply, "is_run")};
    if (base64_decode(record_text(reply, "data_base64") ?: "", &piece.data, &piece.size) < 0)
        return error_set(error, EIO, "cannot read the agent's reply");
    *ret = piece;
    return 0;
}

static char *file_path(const LogSource *source) {
    char *path = NULL;
    json_get_bytes(source->file, "file", &path, &(Error){});
    return path ?: string_copy("");
}

/* The agent spoke before this reads, so nothing follows the end of an ended job's file. */
static int read_file(const LogSource *source, int64_t offset, LogPiece *ret, Error *error) {
    static OutputPiece piece;
    CLEANUP(freep) char *path = file_path(source);
    output_file_read(&(OutputQuery){path, offset, record_integer(source->file, "fresh_after_us")}, &piece);
    if (piece.problem[0])
        return error_set(error, ENOENT, "cannot read %.256s, the output of job %" PRId64 ": %s", path,
                         record_integer(source->request, "id"), piece.problem);
    size_t size = (size_t)piece.size;
    *ret = (LogPiece){memcpy(NEW_ARRAY(char, size + 1), piece.data, size),
                      size,
                      .next = offset + piece.size,
                      .length = piece.length,
                      .ended = size == 0 && record_flag(source->file, "job_ended"),
                      .is_of_file = true};
    return 0;
}

/* The answer to Wait, at the job's end, makes the socket readable. A new watch may have missed a write, so
 * the file is read once more before any wait for it. */
static void await_change(LogSource *source) {
    bool is_new = source->inotify_fd < 0;
    if (is_new) {
        CLEANUP(freep) char *path = file_path(source);
        source->inotify_fd = inotify_init1(IN_CLOEXEC | IN_NONBLOCK);
        if (inotify_add_watch(source->inotify_fd, path, IN_MODIFY) >= 0)
            return;
        closep(&source->inotify_fd);
    }
    struct pollfd fds[] = {{source->inotify_fd, POLLIN}, {source->client->fd, POLLIN}};
    poll(fds, COUNT_OF(fds), is_new ? UNWATCHED_POLL_MSEC : WATCHED_POLL_MSEC);
    char events[4096];
    while (fds[0].revents && read(source->inotify_fd, events, sizeof(events)) > 0)
        continue;
}

/* In a fleet, an offset counts on the host that the last reply named. */
static void note_host(LogSource *source, const json_t *reply) {
    const char *host = record_text(reply, "host"), *before = record_text(source->request, "host");
    const char *trouble = record_text(reply, "trouble");
    int64_t id = record_integer(source->request, "id");
    if (trouble && !source->is_troubled)
        complain("%s; still following job %" PRId64, trouble, id);
    source->is_troubled = trouble;
    if (host && before && !streq(host, before))
        complain("job %" PRId64 " has moved from %s to %s", id, before, host);
    const json_t *others = json_object_get(reply, "other_hosts");
    for (size_t i = 0; i < json_array_size(others); i++) {
        CLEANUP(freep) char *other = text_printable(json_string_value(json_array_get(others, i)) ?: "");
        complain("job %" PRId64 " also ran on %s; `nigh logs --from %s %" PRId64 "` prints that part", id,
                 other, other, id);
    }
    if (host)
        json_object_set(source->request, "host", json_object_get(reply, "host"));
}

int log_source_read(LogSource *source, int64_t offset, bool wait, LogPiece *ret, Error *error) {
    /* The agent is asked again only at the file's end. */
    if (source->file && (source->is_waiting || !wait) && read_file(source, offset, ret, error) >= 0) {
        if (ret->size > 0)
            return 0;
        if (wait && !ret->ended && ret->length == offset)
            await_change(source);
        log_piece_clear(ret);
    }
    json_auto_t *reply = NULL;
    int r = ask(source, offset, wait, &reply, error);
    if (r < 0)
        return r;
    note_host(source, reply);
    if (!source->other_file)
        json_get_bytes(reply, "error_file", &source->other_file, &(Error){});
    json_decref(source->file);
    source->file = json_object_get(reply, "job_ended") ? json_incref(reply) : NULL;
    return source->file ? read_file(source, offset, ret, error) : decode(reply, ret, error);
}

/* The offsets at which lines begin, rising. */
typedef struct Starts {
    int64_t *items;
    size_t count;
} Starts;

static void starts_clear(Starts *starts) {
    free(starts->items);
}

static void starts_push(Starts *starts, int64_t offset) {
    GROW(starts->items, starts->count);
    starts->items[starts->count++] = offset;
}

/* Lowers `*from` to the beginning of a cut that it lies in. The line after a cut begins with the cut, so that
 * the cut is shown. */
static int list_starts(LogSource *source, int64_t *from, int64_t end, Starts *starts, Error *error) {
    for (int64_t offset = *from; offset < end;) {
        CLEANUP(log_piece_clear) LogPiece piece = {};
        int r = log_source_read(source, offset, false, &piece, error);
        if (r < 0 || piece.next <= offset)
            return r;
        if (piece.skipped > 0) {
            starts_push(starts, piece.cut_from);
            *from = MIN(*from, piece.cut_from);
        }
        int64_t first = piece.next - (int64_t)piece.size;
        for (int64_t at = first; at < MIN(piece.next, end); at++)
            if (piece.data[at - first] == '\n')
                starts_push(starts, at + 1);
        offset = piece.next;
    }
    return 0;
}

int log_source_find_tail(LogSource *source, int64_t lines, int64_t *ret_offset, Error *error) {
    CLEANUP(log_piece_clear) LogPiece beyond = {};
    int r = log_source_read(source, INT64_MAX, false, &beyond, error);
    int64_t found = beyond.length;
    for (int64_t end = found, from; r >= 0 && lines > 0 && end > 0; end = from) {
        CLEANUP(starts_clear) Starts starts = {};
        from = MAX(end - OUTPUT_PIECE_BYTES, 0);
        r = list_starts(source, &from, end, &starts, error);
        for (size_t i = starts.count; lines > 0 && i-- > 0;)
            if (starts.items[i] < found) {
                found = starts.items[i];
                lines--;
            }
    }
    if (r >= 0)
        *ret_offset = lines > 0 ? 0 : found;
    return r;
}
