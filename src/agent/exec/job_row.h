/* A job's row in the store, brought up to date from the core and the keeper's report. */
#pragma once

#include "agent/state/agent.h"

/* Lays over a row what has happened since it was written. */
void job_refresh(Agent *agent, StoredJob *stored);
/* Reads and refreshes. */
int job_load(Agent *agent, JobId id, StoredJob *ret);
/* NULL while it has none. The caller frees it. */
char *job_pool_name(const Agent *agent, const Job *job);
/* How much of its output its log lacks. */
int64_t job_log_cut_bytes(const Agent *agent, const StoredJob *stored);
