/* Keeps a workflow's measured use within its budget. */
#pragma once

#include "agent/workflows/workflow.h"

/* What an unfinished job has cost so far. */
int64_t workflow_job_charge(const Job *job, usec_t *ret_cpu_usec);
/* Stops its jobs if the budget is nearly spent. */
void workflow_meter(Agent *agent, LiveWorkflow *live, usec_t now);
