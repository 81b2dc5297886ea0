/* The file that `nigh backup` writes: a line that names the format, pieces of files, each after a line with
 * its size and its file's name, and last a line with the SHA-256 of all before it.
 *
 * A name is a file's, or that of a folder and a file in it. */
#pragma once

#include <nettle/sha2.h>
#include <stdbool.h>
#include <stdio.h>

#include "base/error.h"

typedef struct Archive {
    FILE *file;
    struct sha256_ctx hash;
} Archive;

/* Whether the state directory's folder of that name holds jobs' files. */
bool archive_takes_folder(const char *name);

/* A failed write shows in the stream. */
Archive archive_begin(FILE *file);
/* As much as the file has now. It fails if that cannot be read. */
int archive_add(Archive *archive, const char *name, int fd);
void archive_end(Archive *archive);

/* Into an empty folder. What is there after a failure cannot be trusted. */
int archive_unpack(FILE *file, int folder_fd, Error *error);
