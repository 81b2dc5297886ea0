/* A workflow file. docs/planning.md and docs/workflows.md describe it. `foreach` becomes a task for each
 * input. */
#pragma once

#include "format/json.h"
#include "plan/workflow.h"

#define WORKFLOW_BYTES_MAX ((size_t)8 << 20)
#define WORKFLOW_TASKS_MAX 10000
#define WORKFLOW_OPTIONS_MAX 64

typedef struct WorkflowTask {
    char *name;           /* may be NULL; with foreach, the input */
    char *pool;           /* the only one that it may run in, or NULL */
    Strv argv;            /* may be empty, if it has options */
    usec_t size_usec;     /* at speed 1; 0 if it has options */
    Alternatives options; /* none if it has a size */
} WorkflowTask;

typedef struct WorkflowStage {
    char *name; /* may be NULL */
    WorkflowTask *tasks;
    size_t task_count;
} WorkflowStage;

typedef struct WorkflowFile {
    char *name; /* may be NULL */
    WorkflowStage *stages;
    size_t stage_count, task_count;
} WorkflowFile;

/* What a plan needs to know of a pool. */
typedef struct PoolRate {
    const char *name;
    double speed;
    int64_t price;
} PoolRate;

/* An error begins with its place, such as "stage 2: task 3". */
int workflow_file_parse(const char *text, size_t size, WorkflowFile *ret, Error *error);
int workflow_file_from_json(const json_t *object, WorkflowFile *ret, Error *error);
void workflow_file_clear(WorkflowFile *file);

bool workflow_file_needs_pools(const WorkflowFile *file);
/* Refuses a task with a size whose pool is not one of these. */
int workflow_file_check_pools(const WorkflowFile *file, const PoolRate *pools, size_t pool_count,
                              Error *error);
/* The pool of a task's first option: the one that it names, or else 0. */
size_t workflow_task_first_pool(const WorkflowTask *task, const PoolRate *pools, size_t pool_count);
/* A task with a size gets an option for the pool that it names, or else for each pool, in their order. */
PlanProblem workflow_file_problem(const WorkflowFile *file, const PoolRate *pools, size_t pool_count);
