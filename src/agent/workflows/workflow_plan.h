/* Gives the planner the pools as they are now, and what a workflow's earlier tasks have shown. */
#pragma once

#include "agent/state/agent.h"
#include "plan/workflow.h"
#include "store/workflows.h"

/* How many tasks of one workflow a pool is given at once. */
size_t workflow_width(const Agent *agent, uid_t uid, const Pool *pool);
/* Plans the steps from `first`, which begins a stage, with the time and money that are left. */
int workflow_plan(const Agent *agent, StoredWorkflow *workflow, size_t first, TimeCost *ret, Error *error);
