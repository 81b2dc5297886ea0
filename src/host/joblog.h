/* A job's output, in the file ID.log, which appears with its first byte. All attempts share it. Up to its
 * cap it is a plain file; past that it keeps the beginning and the latest output, and loses the middle.
 * Offsets count all the bytes that the job ever wrote. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "core/model.h"

#define JOBLOG_MIN_BYTES 4096

typedef struct JoblogChunk {
    uint64_t skipped; /* bytes that were cut between the offset asked for and the data */
    size_t size;
    uint64_t next; /* the offset that follows the data */
} JoblogChunk;

/* Safe while the keeper writes. At the end of the log, or if there is none, size and skipped are 0. */
int joblog_read(int logs_fd, JobId job, uint64_t offset, void *buffer, size_t capacity, JoblogChunk *ret);
/* What it takes on disk, with the job's kept result; 0 if there is neither. They also go together. */
int64_t joblog_size(int logs_fd, JobId job);
void joblog_remove(int logs_fd, JobId job);

/* The offset that follows its last byte; 0 if there is no log. */
uint64_t joblog_length(int logs_fd, JobId job);

/* The offset at which its middle is missing, if it is. */
uint64_t joblog_cut_offset(int logs_fd, JobId job);
/* How many bytes it has lost from its middle. */
int64_t joblog_cut_bytes(int logs_fd, JobId job);

/* A log has one writer at a time. One that has been cut keeps the cap that it had then. */
typedef struct JoblogWriter JoblogWriter;

int joblog_writer_open(int logs_fd, JobId job, int64_t max_bytes, JoblogWriter **ret);
void joblog_writer_free(JoblogWriter *writer);
/* After a failure the log is still sound, but lacks some of these bytes, and offsets do not count them. */
int joblog_write(JoblogWriter *writer, const void *data, size_t size);
/* What the log takes on disk; the offset that follows its last byte; and whether it can still grow. */
int64_t joblog_writer_size(const JoblogWriter *writer);
uint64_t joblog_writer_length(const JoblogWriter *writer);
bool joblog_writer_can_grow(const JoblogWriter *writer);
/* How much can be written before a byte at or past that offset is cut. */
uint64_t joblog_writer_room(const JoblogWriter *writer, uint64_t offset);
/* Lowers the cap. A larger log is written anew, without more of its middle. */
int joblog_writer_limit(JoblogWriter *writer, int64_t max_bytes);
/* Removes what a writer that died meanwhile has left. */
void joblog_remove_unfinished(int logs_fd);
