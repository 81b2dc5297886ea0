/* One stream of a job's output, a piece at a time. The agent sends the pieces of a log. This process reads a
 * file of its own user's itself; the agent has any other user's file read with that user's rights. */
#pragma once

#include "api/client.h"

typedef struct LogSource {
    Client *client;
    json_t *request; /* to ReadLog */
    json_t *wait;    /* to Wait */
    bool is_waiting;
    bool is_troubled; /* a fleet cannot get at the log for now, and the user has been told */
    json_t *file;     /* the agent's last word on a file that this process reads; NULL for a log */
    int inotify_fd;   /* for that file */
    char *other_file; /* that has the job's stderr, where this stream lacks it */
} LogSource;

typedef struct LogPiece {
    char *data; /* followed by a NUL */
    size_t size;
    int64_t skipped,
        cut_from; /* bytes that were cut before the data, and the offset at which the cut begins */
    int64_t next, length;
    bool ended, has_unlogged;
    bool is_of_file; /* which, unlike a log, can get shorter */
    bool is_of_run;  /* so there is no log, which is an error unless the request has "skips_run" */
} LogPiece;

/* `stream` is as ReadLog takes it, or NULL. With `needed`, a person waits. */
LogSource log_source_new(Client *client, json_int_t id, const char *stream, bool needed);
void log_source_clear(LogSource *source);
/* With `wait` it waits a while for output that is not there yet, across restarts of the agent too. */
int log_source_read(LogSource *source, int64_t offset, bool wait, LogPiece *ret, Error *error);
/* The offset at which the last lines that are kept begin. It reads little more than those. */
int log_source_find_tail(LogSource *source, int64_t lines, int64_t *ret_offset, Error *error);

void log_piece_clear(LogPiece *piece);
