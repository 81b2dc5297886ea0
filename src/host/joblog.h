/* A job's output, in the file ID.log, which appears with its first byte. All attempts share it. Up to its
 * cap it is a plain file; past that it keeps the beginning and the latest output, and loses the middle.
 * Offsets count all the bytes that the job ever wrote. */
#pragma once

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
/* What it takes on disk; 0 if there is none. */
int64_t joblog_size(int logs_fd, JobId job);
void joblog_remove(int logs_fd, JobId job);
