#include <inttypes.h>

#include "base/text.h"
#include "cli/command.h"
#include "cli/needed.h"
#include "cli/record.h"
#include "cli/selector.h"
#include "format/output.h"

#define UTF8_LENGTH_MAX 4

typedef struct Reader {
    json_t *request;
    json_t *wait; /* the request to Wait */
    bool is_waiting;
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
    json_decref(reader->request);
    json_decref(reader->wait);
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
    json_auto_t *object = must(json_pack("{sO}", "id", json_object_get(reader->request, "id")));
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
                 record_integer(reader->request, "id"));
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
static int take_piece(Reader *reader, const json_t *piece, Error *error) {
    CLEANUP(freep) char *data = NULL;
    size_t size;
    if (base64_decode(record_text(piece, "data_base64") ?: "", &data, &size) < 0)
        return error_set(error, EIO, "cannot read the agent's reply");
    int64_t skipped = record_integer(piece, "skipped");
    if (reader->length < 0)
        reader->length = record_integer(piece, "length");
    if (skipped > 0)
        mark_cut(reader, skipped);

    reader->held = must(realloc(reader->held, reader->held_size + size + 1));
    memcpy(reader->held + reader->held_size, data, size + 1);
    reader->held_size += size;
    size_t ready = reader->json || reader->escape ? whole_size(reader->held, reader->held_size) : size;
    if (ready > 0 && (reader->follow || !reader->json))
        print_held(reader, ready);

    json_object_set(reader->request, "offset", json_object_get(piece, "next"));
    if (output_flush(error) < 0)
        return -EIO;
    if (record_integer(piece, "unlogged") > 0)
        warn_of_cut(reader);
    /* A job may write faster than this reads, for ever. */
    bool is_past_end = (size == 0 && skipped == 0) || record_integer(piece, "next") > reader->length;
    return !record_flag(piece, "ended") && (reader->follow || !is_past_end);
}

/* A Wait stays open beside the reads, so that the agent knows who waits between them too. Its answer does not
 * matter: a job may follow a log whose end it will never see. */
static int follow_piece(Reader *reader, Client *client, json_t **ret, Error *error) {
    CLEANUP(freep) char *request = json_print(reader->request);
    int r;
    do {
        r = reader->is_waiting ? 0 : client_send(client, "Wait", reader->wait, error);
        if (r >= 0)
            r = client_call_with(client, "ReadLog", (Arguments){request}, ret, error);
        reader->is_waiting = r >= 0;
    } while (r == -ECONNRESET && (r = client_reconnect(client, error)) >= 0);
    return r;
}

static int logs(Invocation *invocation) {
    CLEANUP(reader_clear)
    Reader reader = {
        .follow = invocation_option(invocation, "follow"),
        .json = invocation->json,
        .escape = isatty(STDOUT_FILENO) && !invocation_option(invocation, "raw"),
        .held = string_copy(""),
        .cuts = must(json_array()),
        .length = -1,
    };
    if (!reader.follow && invocation_option(invocation, "needed"))
        return refuse("--needed works only with -f, since nothing waits without it");
    Error error;
    int status = select_one(invocation, &reader.request);
    if (status != EXIT_SUCCESS)
        return status;
    json_object_set_new(reader.request, "offset", json_integer(0));
    json_object_set_new(reader.request, "wait", json_boolean(reader.follow));
    reader.wait = must(json_pack("{s[O]}", "ids", json_object_get(reader.request, "id")));
    request_put_needed(reader.wait, invocation_is_needed(invocation));

    for (int r = 1; r > 0;) {
        json_auto_t *piece = NULL;
        r = reader.follow ? follow_piece(&reader, &invocation->client, &piece, &error)
                          : client_call(&invocation->client, "ReadLog", reader.request, &piece, &error);
        if (r < 0 || (r = take_piece(&reader, piece, &error)) < 0)
            return fail(&error);
    }
    if (reader.held_size > 0 || reader.cut_bytes > 0 || !reader.follow)
        print_held(&reader, reader.held_size);
    return EXIT_SUCCESS;
}

const Command logs_command = {
    .name = "logs",
    .arguments = "[-f] [ID]",
    .summary = "Print a job's output",
    .details = "A pipe or a file gets the exact bytes. On a terminal, control sequences are\n"
               "shown as text. If a long log was cut, a line says how many bytes are missing.\n"
               "The default is your latest job. With -f on a terminal, you count as a person who\n"
               "waits, so the job's need is `in`.\n",
    .options = OPTIONS({"follow", NULL, "keep printing until the job ends", 'f'}, NEEDED_OPTION,
                       {"raw", NULL, "send control sequences, such as colours, to a terminal"}),
    .examples = "nigh logs 7 >build.log\n"
                "nigh submit -- make && nigh logs -f\n",
    .max_words = 1,
    .run = logs,
};
