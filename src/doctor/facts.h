/* What an agent on this host can do: a running agent's own word, or else what a trial keeper finds. */
#pragma once

#include "format/json.h"

typedef struct Facts {
    json_t *status;     /* the agent's; NULL if none answers */
    Error agent_error;  /* why none does */
    json_t *resources;  /* its answer to ListResources, or NULL */
    json_t *fleet;      /* its answer to ShowFleet, or NULL */
    json_t *host;       /* as in an agent's status; NULL if jobs cannot run */
    Error cgroup_error; /* why they cannot */
    Error start_error;  /* why a trial start failed; empty if it did not */
    bool freeze, kill;  /* whether the job tree has those files */
    bool peak, reclaim; /* whether the memory controller has the files for those */
    bool cpuset;        /* whether a pool can have CPUs of its own */
} Facts;

void facts_gather(Facts *ret);
void facts_clear(Facts *facts);
