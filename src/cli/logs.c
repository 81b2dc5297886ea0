#include <inttypes.h>

#include "base/text.h"
#include "cli/command.h"
#include "cli/log_source.h"
#include "cli/needed.h"
#include "cli/record.h"
#include "cli/selector.h"
#include "format/invitation.h"
#include "format/membership.h"
#include "format/output.h"

#define UTF8_LENGTH_MAX 4

typedef struct Reader {
    json_int_t id;
    LogSource source;
    int64_t offset;
    bool follow, json, escape;
    char *held; /* read but not yet printed, and followed by a NUL */
    size_t held_size;
    bool inside_line;
    json_t *cuts;      /* within what is held, for JSON */
    int64_t cut_bytes; /* in those */
    bool has_warned;
    int64_t length; /* of the log when it was first read; -1 until then */
} Reader;

static void reader_clear(Reader *reader) {
    log_source_clear(&reader->source);
    json_decref(reader->cuts);
    free(reader->held);
}

/* The size without a last character whose other bytes may be in the next piece. */
static size_t whole_size(const char *data, size_t size) {
    for (size_t back = 1; back < UTF8_LENGTH_MAX && back <= size; back++)
        if ((data[size - back] & 0xc0) == 0xc0)
            return text_decode(data + size - back, back, &(wchar_t){0}) > 0 ? size : size - back;
    return size;
}

static void print_escaped(const char *data, size_t size) {
    for (const char *end = data + size; data < end; data++) {
        size_t length = strcspn(data, "\n\t\r");
        CLEANUP(freep) char *run = must(strndup(data, length));
        CLEANUP(freep) char *text = text_printable(run);
        fputs(text, stdout);
        data += length;
        if (data < end)
            fputs(*data ? (char[]){*data, '\0'} : "\\x00", stdout);
    }
}

static void print_json(Reader *reader, size_t size) {
    json_auto_t *object = must(json_pack("{sI}", "id", reader->id));
    json_put_data(object, "output", reader->held, size);
    json_object_set_new(object, "cut_bytes", json_integer(reader->cut_bytes));
    json_object_set_new(object, "cut_at",
                        json_incref(json_object_get(json_array_get(reader->cuts, 0), "at")) ?: json_null());
    json_object_set(object, "cuts", reader->cuts);
    output_json(object);
    json_array_clear(reader->cuts);
    reader->cut_bytes = 0;
}

static void print_held(Reader *reader, size_t size) {
    char following = reader->held[size];
    reader->held[size] = '\0';
    if (reader->json)
        print_json(reader, size);
    else if (reader->escape)
        print_escaped(reader->held, size);
    else
        fwrite(reader->held, 1, size, stdout);
    if (size > 0)
        reader->inside_line = reader->held[size - 1] != '\n';
    reader->held[size] = following;
    reader->held_size -= size;
    memmove(reader->held, reader->held + size, reader->held_size + 1);
}

static void warn_of_cut(Reader *reader) {
    if (!reader->has_warned)
        complain("some output of job %" PRId64 " was cut, for lack of room; see log-max and history-logs",
                 (int64_t)reader->id);
    reader->has_warned = true;
}

static void mark_cut(Reader *reader, int64_t bytes) {
    if (reader->json) {
        json_array_append_new(reader->cuts, json_pack("{sI sI}", "at", (json_int_t)reader->held_size, "bytes",
                                                      (json_int_t)bytes));
        reader->cut_bytes += bytes;
        warn_of_cut(reader);
        return;
    }
    print_held(reader, reader->held_size);
    printf("%s[nigh: %" PRId64 " bytes of output were cut here]\n", reader->inside_line ? "\n" : "", bytes);
    reader->inside_line = false;
    fflush(stdout);
    warn_of_cut(reader);
}

/* Returns 1 if there may be more to read. */
static int take_piece(Reader *reader, const LogPiece *piece, Error *error) {
    size_t size = piece->size;
    if (piece->is_of_run) {
        fflush(stdout);
        complain("job %" PRId64 " is left out, since its output goes to its `nigh run`", (int64_t)reader->id);
        return 0;
    }
    if (piece->is_of_file && piece->length < reader->offset) {
        complain("the file of job %" PRId64 " was emptied or shortened meanwhile", (int64_t)reader->id);
        reader->offset = 0;
        return reader->follow;
    }
    if (reader->length < 0)
        reader->length = piece->length;
    if (piece->skipped > 0)
        mark_cut(reader, piece->skipped);

    reader->held = must(realloc(reader->held, reader->held_size + size + 1));
    memcpy(reader->held + reader->held_size, piece->data, size + 1);
    reader->held_size += size;
    size_t ready = reader->json || reader->escape ? whole_size(reader->held, reader->held_size) : size;
    if (ready > 0 && (reader->follow || !reader->json))
        print_held(reader, ready);

    reader->offset = piece->next;
    if (output_flush(error) < 0)
        return -EIO;
    if (piece->has_unlogged)
        warn_of_cut(reader);
    /* A job may write faster than this reads, for ever. */
    bool is_past_end = (size == 0 && piece->skipped == 0) || piece->next > reader->length;
    return !piece->ended && (reader->follow || !is_past_end);
}

/* A negative `tail` is all of it. `ret_inside_line` says whether the last line was left open. */
static int print_log(Invocation *invocation, json_int_t id, int64_t tail, bool is_one_of_many,
                     bool *ret_inside_line, Error *error) {
    const char *stream = invocation_option(invocation, "stderr")    ? "error"
                         : invocation_option(invocation, "own-log") ? "log"
                                                                    : NULL;
    CLEANUP(reader_clear)
    Reader reader = {
        .id = id,
        .source = log_source_new(&invocation->client, id, stream, invocation_is_needed(invocation)),
        .follow = invocation_option(invocation, "follow"),
        .json = invocation->json,
        .escape = isatty(STDOUT_FILENO) && !invocation_option(invocation, "raw"),
        .held = string_copy(""),
        .cuts = must(json_array()),
        .length = -1,
    };
    if (is_one_of_many)
        json_object_set_new(reader.source.request, "skips_run", json_true());
    const char *given = invocation_option(invocation, "from");
    CLEANUP(freep) char *host = NULL;
    if (given && parse_host_name(given, &host, error) < 0)
        return error_prefix(error, -EINVAL, "--from");
    if (host && id_is_fleets((JobId)id)) {
        json_put_bytes(reader.source.request, "host", host);
        json_object_set_new(reader.source.request, "stays", json_true());
    }
    int r = tail < 0 ? 0 : log_source_find_tail(&reader.source, tail, &reader.offset, error);
    for (bool has_more = r >= 0; has_more; has_more = r > 0) {
        CLEANUP(log_piece_clear) LogPiece piece = {};
        r = log_source_read(&reader.source, reader.offset, reader.follow, &piece, error);
        if (r >= 0)
            r = take_piece(&reader, &piece, error);
    }
    if (r >= 0 && (reader.held_size > 0 || reader.cut_bytes > 0 || !reader.follow))
        print_held(&reader, reader.held_size);
    *ret_inside_line = reader.inside_line;
    if (r >= 0 && reader.source.other_file && isatty(STDERR_FILENO) && (r = output_flush(error)) >= 0)
        complain("its stderr is in %s, which `nigh logs --stderr %" PRId64 "` prints",
                 reader.source.other_file, (int64_t)id);
    return r;
}

typedef struct Printer {
    Invocation *invocation;
    int64_t tail;
    bool inside_line;
    bool has_failed, is_broken; /* the second ends the command */
} Printer;

static void print_heading(Printer *printer, const char *name) {
    if (!printer->invocation->json)
        printf("%s==> job %s <==\n", printer->inside_line ? "\n" : "", name);
    printer->inside_line = false;
}

/* One job's missing log or file does not hide the others'. */
static void note_failure(Printer *printer, int r, const Error *error) {
    fflush(stdout);
    complain("%s", error->message);
    printer->has_failed = true;
    printer->is_broken |= r != -EREMOTEIO && r != -ENOENT;
}

static void print_task(json_t *record, void *userdata) {
    Printer *printer = userdata;
    if (printer->is_broken)
        return;
    CLEANUP(freep)
    char *name = string_format("%" PRId64 "_%" PRId64, record_integer(record, "array"),
                               record_integer(record, "array_index"));
    print_heading(printer, name);
    Error error;
    int r = print_log(printer->invocation, record_integer(record, "id"), printer->tail, true,
                      &printer->inside_line, &error);
    if (r < 0)
        note_failure(printer, r, &error);
}

static bool is_array(Client *client, json_t *id) {
    json_auto_t *request = must(json_pack("{sO}", "id", id)), *record = NULL;
    return client_call(client, "Show", request, &record, &(Error){}) >= 0 && json_object_get(record, "tasks");
}

/* An array has no log of its own. Asking only then saves a call for every other job. */
static void print_named(Printer *printer, json_t *id, bool has_heading) {
    Client *client = &printer->invocation->client;
    CLEANUP(freep) char *name = json_print(id);
    if (has_heading)
        print_heading(printer, name);
    Error error;
    int r = print_log(printer->invocation, json_integer_value(id), printer->tail, has_heading,
                      &printer->inside_line, &error);
    if (r == -EREMOTEIO && is_array(client, id)) {
        json_auto_t *request = must(json_pack("{s[O]}", "ids", id));
        r = records_visit(client, request, print_task, printer, &error);
    }
    if (r < 0)
        note_failure(printer, r, &error);
}

static int choose_jobs(Invocation *invocation, Selected *selected) {
    if (invocation->words.count > 0)
        return select_jobs(invocation, SELECT_ANY, selected);
    json_auto_t *latest = NULL;
    int status = select_one(invocation, &latest);
    if (status == EXIT_SUCCESS)
        selected->ids = must(json_pack("[O]", json_object_get(latest, "id")));
    return status;
}

static int logs(Invocation *invocation) {
    const char *lines = invocation_option(invocation, "tail");
    int64_t tail = -1;
    Error error;
    if (!invocation_option(invocation, "follow") && invocation_option(invocation, "needed"))
        return refuse("--needed works only with -f, since nothing waits without it");
    if (invocation_option(invocation, "stderr") && invocation_option(invocation, "own-log"))
        return refuse("give --stderr or --own-log, not both");
    if (invocation_option(invocation, "follow") && invocation_option(invocation, "from"))
        return refuse("give -f or --from, not both, since -f follows a job from host to host");
    if (lines && parse_integer(lines, 0, INT64_MAX, &tail, &error) < 0)
        return refuse("--tail: %s", error.message);
    CLEANUP(selected_clear) Selected selected = {};
    int status = choose_jobs(invocation, &selected);
    if (status != EXIT_SUCCESS)
        return status;
    Printer printer = {invocation, tail};
    for (size_t i = 0; i < json_array_size(selected.ids) && !printer.is_broken; i++)
        print_named(&printer, json_array_get(selected.ids, i), json_array_size(selected.ids) > 1);
    return printer.has_failed ? EXIT_FAILURE : EXIT_SUCCESS;
}

const Command logs_command = {
    .name = "logs",
    .arguments = "[-f] [ID...]",
    .summary = "Print a job's output",
    .details = "A pipe or a file gets the exact bytes. On a terminal, control sequences are\n"
               "shown as text. If a long log was cut, a line says how many bytes are missing.\n"
               "For a job with --output, it prints that file as it is now. Several jobs, or\n"
               "an array's tasks, are printed in turn under headings. The default is your latest\n"
               "job. With -f on a terminal, you count as a person who waits, so the job's need\n"
               "is `in`.\n",
    .options =
        OPTIONS({"follow", NULL, "keep printing until the job ends", 'f'},
                {"tail", "N", "begin with the last N lines", 'n'},
                {"stderr", NULL, "print the job's --error file, if it has one"},
                {"from", "HOST", "print what a fleet's job wrote on that host"},
                {"own-log", NULL, "print nigh's log, even if the job has an --output file"}, NEEDED_OPTION,
                {"raw", NULL, "send control sequences, such as colours, to a terminal"}),
    .examples = "nigh logs 7 >build.log\n"
                "nigh submit -- make && nigh logs -f\n"
                "nigh logs --tail 3 10-14\n",
    .max_words = WORDS_ANY,
    .run = logs,
};
