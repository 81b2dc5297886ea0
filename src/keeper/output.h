/* Carries an attempt's stdout and stderr from a pipe into its job's log. What the disk refuses is counted and
 * dropped, so that the job goes on. */
#pragma once

#include "host/attempt.h"
#include "keeper/log_space.h"
#include "keeper/loop.h"

typedef struct Output Output;

/* All that a keeper's successor needs to carry on. */
typedef struct OutputState {
    int pipe_fd;
    LogTerms terms;
    int64_t unlogged_bytes;
    uint32_t unmarked_attempt; /* to be named in the log before its first byte, or 0 */
} OutputState;

/* Gives the state for output_new(), and the end of the pipe that the job writes to. */
int output_make_pipe(const SpawnRequest *request, OutputState *ret, int *ret_fd);
/* Takes over the pipe, even if it fails. `grew` is called after each addition to the log. */
int output_new(Loop *loop, LogSpace *space, const OutputState *state, void (*grew)(void *userdata),
               void *userdata, Output **ret);
void output_free(Output *output);
const OutputState *output_state(const Output *output);

/* See keeper/followers.h. */
void output_follow(Output *output, uint64_t reader, uint64_t offset);
/* Once the job's processes are gone: logs what they left in the pipe. False if that must wait for a follower.
 */
bool output_drain(Output *output);
