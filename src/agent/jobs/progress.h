/* Keeps unfinished jobs' rows up to date with the core, and gives the core those jobs again after a restart.
 * An ended job leaves memory once its end is on disk. */
#pragma once

#include "agent/state/agent.h"

/* The job has changed, and the next commit is to store that, or a note of it; see backlog.h. */
void progress_note(Agent *agent, Job *job);
bool progress_is_saved(const Agent *agent);

/* The request for an attempt that this host runs for a fleet. Only the dispatcher moves its window. */
static inline JobRequest job_request_hosted(JobRequest request) {
    request.terms.hosted = request.own_window = true;
    request.array = 0;
    return request;
}
