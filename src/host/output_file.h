/* Reads a piece of the file that --output or --error names. That takes a user's rights and can hang, so `nigh
 * logs` does it for its own user, and nigh-result does it for the agent. */
#pragma once

#include <stdbool.h>

#include "base/time.h"

#define OUTPUT_PIECE_BYTES (256 << 10)

typedef struct OutputQuery {
    const char *path;
    int64_t offset;
    /* Not 0 if the job may not have opened the file yet. A missing file then counts as empty, and so does one
     * that was last changed before this time on the wall clock. */
    usec_t fresh_after;
    bool must_own; /* it must be this user's, and no symbolic link */
} OutputQuery;

typedef struct OutputPiece {
    char problem[128]; /* follows "cannot read PATH: "; empty if there is none */
    int64_t length;    /* of the file */
    int64_t size;
    char data[OUTPUT_PIECE_BYTES];
} OutputPiece;

void output_file_read(const OutputQuery *query, OutputPiece *ret);
