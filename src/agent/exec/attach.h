/* The tie between a `nigh run` job and its client. */
#pragma once

#include "agent/exec/run.h"
#include "agent/rpc/call.h"

/* After a restart: holds the job for its client, or cancels it if that is gone. */
void run_await_client(Run *run, ProcessId client);
/* The job gets the call's descriptors, and its client waits for it from now on: as a person if `needed`. */
int run_attach(Run *run, Call *call, bool needed, Error *error);

/* A signal that asks it to end cancels a job that is queued or frozen, since that could not act on it. False
 * if the job has no process to take any other. */
bool job_signal(Agent *agent, Job *job, JobSignal signal);
