/* What `nigh plan workflow` prints and draws. */
#pragma once

#include "core/pool.h"
#include "format/workflow.h"

typedef struct Planning {
    WorkflowFile file;
    PoolRate pools[POOLS_MAX];
    size_t pool_count;
    PlanProblem problem;
} Planning;

void report_plan(const Planning *planning, const WorkflowPlan *plan, const char *method, bool json);
void report_frontier(const Frontier *frontier, bool json);
int report_chart(const Frontier *frontier, const char *path, Error *error);
