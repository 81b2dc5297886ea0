/* Plans for a chain of stages of parallel tasks, within a budget or a deadline.
 *
 * The lower half knows only each stage's alternatives, so a caller whose tasks cannot all run at once can
 * work those out itself. The upper half derives them from tasks that do. No time or cost is negative. */
#pragma once

#include "base/macro.h"
#include "base/time.h"

#define WORKFLOW_STAGES_MAX 1000
/* Enough for 20 stages of 250 alternatives with whole times up to 1,000 to be exact. */
#define FRONTIER_STEPS_DEFAULT 120000000

typedef struct TimeCost {
    usec_t time;
    int64_t cost;
} TimeCost;

/* Ways to do one task or one stage: at least one, in any order, dominated or not. */
typedef struct Alternatives {
    TimeCost *items;
    size_t count;
} Alternatives;

typedef enum LimitType {
    LIMIT_BUDGET,   /* the least makespan within it */
    LIMIT_DEADLINE, /* the least cost within it */
} LimitType;

typedef struct PlanLimit {
    LimitType type;
    int64_t value; /* credits, or microseconds */
} PlanLimit;

/* frontier.c */

typedef struct Trail Trail;

/* The plans that no other beats in both time and cost. The first is the fastest of all, and the last the
 * cheapest, whatever the gap. */
typedef struct Frontier {
    TimeCost *points;
    size_t count;
    usec_t
        gap; /* 0 if exact; else every plan has a point that costs no more and is at most this much slower */
    Trail **trails;
    size_t stage_count;
} Frontier;

/* Past about steps_max steps of a few nanoseconds each it keeps fewer points, and states the gap. */
Frontier frontier_build(const Alternatives *stages, size_t stage_count, size_t steps_max);
void frontier_clear(Frontier *frontier);
/* False if no plan fits. */
bool frontier_find(const Frontier *frontier, PlanLimit limit, size_t *ret_point);
/* The least budget or deadline that some plan fits. */
int64_t frontier_least(const Frontier *frontier, LimitType type);
/* For each stage, the index of the alternative that this point takes. */
void frontier_trace(const Frontier *frontier, size_t point, size_t *ret_choices);

/* workflow.c */

typedef struct PlanStage {
    Alternatives *tasks; /* at least one */
    size_t task_count;
} PlanStage;

typedef struct PlanProblem {
    PlanStage *stages;
    size_t stage_count;
} PlanProblem;

typedef struct WorkflowPlan {
    TimeCost total;
    usec_t gap;
    size_t *choices; /* an option for each task, stage after stage */
} WorkflowPlan;

void plan_problem_clear(PlanProblem *problem);
void workflow_plan_clear(WorkflowPlan *plan);

/* A task of this length at speed 1, on a pool. */
TimeCost option_on_pool(usec_t size_usec, double speed, int64_t price);
/* The stage's undominated alternatives, fastest first. The caller frees the items. */
Alternatives stage_alternatives(const PlanStage *stage);
Frontier workflow_frontier(const PlanProblem *problem);
/* The least budget or deadline that some plan fits. */
int64_t workflow_least(const PlanProblem *problem, LimitType type);

/* Each is false if no plan fits. */
bool workflow_plan_exact(const PlanProblem *problem, PlanLimit limit, WorkflowPlan *ret);
/* From the cheapest options, upgrades the slowest task: while the budget can pay, or until the deadline
 * holds. */
bool workflow_plan_greedy(const PlanProblem *problem, PlanLimit limit, WorkflowPlan *ret);
