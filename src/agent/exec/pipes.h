/* Pipelines: jobs of `nigh run` where one reads what another writes, so that neither can end alone.
 *
 * Several jobs can share one end of a pipe, as under `xargs -P`. They need not run together, so each job is
 * tied only to the oldest at the other end. */
#pragma once

#include "agent/exec/run.h"

/* Ties the job to those at the other ends of its pipes. If they could never all run at once, it refuses the
 * job and cancels the others, which would take the end of their input for a result. */
int pipes_join(Run *run, const int stdio[3], Error *error);
/* Whether the input of the one comes from the other, through any number of jobs. */
bool pipes_lead_to(const Run *reader, JobId writer);
