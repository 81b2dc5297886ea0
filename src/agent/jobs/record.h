/* A job as clients see it: its row in the store, brought up to date from the core and the kernel. */
#pragma once

#include "agent/state/agent.h"

/* Lays over a row what has happened since it was written. */
void job_refresh(Agent *agent, StoredJob *stored);
/* Reads and refreshes. */
int job_load(Agent *agent, JobId id, StoredJob *ret);

/* NULL while it has none. The caller frees it. */
char *job_pool_name(const Agent *agent, const Job *job);

/* Where it runs. The caller frees it. */
char *job_directory(Agent *agent, const StoredJob *job, const Spec *spec);

/* These take a refreshed job. */
json_t *job_outcome(Agent *agent, const StoredJob *stored);
json_t *job_record(Agent *agent, const StoredJob *stored);

/* reason.c: a few words on why a job is in its state. The caller frees them. */
char *reason_unfinished(const Agent *agent, const Job *job);
/* The end is NULL if the job had no processes. */
char *reason_ended(Agent *agent, const Job *job, const StoredJob *stored, const AttemptEnd *end);
/* How a process that was run for the job ended. */
char *reason_ending(Agent *agent, const StoredJob *stored, const Spec *spec, const AttemptEnd *end);
/* How much of its output its log lacks. */
int64_t job_log_cut_bytes(const Agent *agent, const StoredJob *stored);
