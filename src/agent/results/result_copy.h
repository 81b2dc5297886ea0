/* Copies a job's result to the state directory. A helper, nigh-result, reads it with the user's rights, and
 * a thread takes it from a pipe, so the user's process never holds a file of the agent's. */
#pragma once

#include "agent/state/agent.h"
#include "host/result_report.h"

#define RESULT_COPY_USEC (30 * USEC_PER_MINUTE)

typedef struct ResultCopy ResultCopy;

typedef struct CopyOutcome {
    int r; /* 0 if the copy is whole and on disk */
    Error error;
    bool has_report; /* without one, nothing has been read */
    ResultReport report;
    uint8_t *same; /* for each of the other paths */
} CopyOutcome;

typedef struct CopyRequest {
    JobId job;
    const Identity *identity;
    const char *own_path, *path; /* either may be NULL */
    const Strv *other_paths;
    int64_t bytes_max;
    /* Called once, unless it is abandoned. It takes the outcome's `same`. */
    void (*done)(void *userdata, const CopyOutcome *outcome);
    void *userdata;
} CopyRequest;

int result_copy_start(Agent *agent, const CopyRequest *request, ResultCopy **ret);
/* Stops it, and calls nobody. Takes NULL. */
void result_copy_abandon(ResultCopy *copy);
