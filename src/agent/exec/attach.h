/* The tie between a `nigh run` job and its client. */
#pragma once

#include "agent/exec/run.h"

/* After a restart: holds the job for its client, or cancels it if that is gone. */
void run_await_client(Run *run, ProcessId client);
int run_attach(Run *run, Client *client, const int stdio[3], Error *error);
ProcessId process_identify(pid_t pid);
