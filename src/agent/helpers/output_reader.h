/* Has a helper read a piece of a job's output file, with a user's rights. The agent only reads the memory
 * that the helper has filled, so a file system that hangs holds up this one reading. */
#pragma once

#include "agent/state/agent.h"
#include "host/output_file.h"

typedef struct OutputReader OutputReader;

typedef struct OutputRequest {
    const Identity *identity;
    OutputQuery query;
    bool wait; /* up to a second, for the file to grow */
    /* Called once, and may free the reader. */
    void (*done)(void *userdata, const OutputPiece *piece);
    void *userdata;
} OutputRequest;

int output_reader_start(Agent *agent, const OutputRequest *request, OutputReader **ret);
/* Stops the helper if it still runs. Takes NULL. */
void output_reader_free(OutputReader *reader);
