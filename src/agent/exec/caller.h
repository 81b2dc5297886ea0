/* The job that a call comes from, and the jobs that it could wait for only in vain. */
#pragma once

#include "agent/rpc/call.h"

/* By the cgroup of the process that connected. NULL if that is in no job that the client may see. */
Job *call_find_caller(const Call *call);
/* It, and the jobs that cannot end before it does, sorted. */
JobIds caller_held_up(Core *core, Job *caller);
/* Refuses a wait for any of those, or for a job that wants what the caller holds, or from one that is
 * nested too deep. The ids are sorted. */
int caller_check_wait(Core *core, Job *caller, const JobIds *ids, Error *error);
