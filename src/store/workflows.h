/* Workflows that were submitted to run, and their tasks, which are called steps here. */
#pragma once

#include "store/store.h"

#define WORKFLOW_NO_LIMIT INT64_C(-1)

typedef struct WorkflowStep {
    size_t stage;
    char *name, *stage_name;
    usec_t size;
    char *only; /* the one pool that it may use, if any */
    /* The latest plan. */
    char *pool;
    usec_t planned_start, planned_usec; /* from the start of its stage */
    int64_t planned_cost;
    /* What happened. */
    JobId job;      /* 0 until it is submitted */
    JobState state; /* queued until it has ended */
    usec_t submitted_at, ended_at, run_usec, cpu_usec;
    int64_t charge;
} WorkflowStep;

typedef struct StoredWorkflow {
    int64_t id;
    uid_t uid;
    int64_t origin;
    char *name;
    int64_t budget;
    usec_t deadline_usec; /* from its submission */
    usec_t submitted_at, ended_at;
    usec_t planned_usec; /* by the first plan, as is the cost */
    int64_t planned_cost;
    JobState outcome; /* running until it is known, which may be before its last job has stopped */
    char *reason;
    WorkflowStep *steps; /* by stage, and then by falling size */
    size_t step_count;
} StoredWorkflow;

void stored_workflow_clear(StoredWorkflow *workflow);

/* Sets its id. There is a batch line for each step. */
void store_add_workflow(Store *store, StoredWorkflow *workflow, char *const *lines);
/* Leaves the steps alone. */
void store_update_workflow(Store *store, const StoredWorkflow *workflow);
void store_update_step(Store *store, const StoredWorkflow *workflow, size_t position);
/* -ENOENT if it is not kept. */
int store_get_workflow(Store *store, int64_t id, bool with_steps, StoredWorkflow *ret);
/* The caller frees it. */
char *store_step_line(Store *store, int64_t workflow, size_t position);
/* Drops the command and the name of that job's task, and its reason if that is the workflow's. */
void store_forget_step(Store *store, JobId job);
int64_t store_workflow_spent(Store *store, int64_t workflow);
/* 0 for a job that is no step. */
int64_t store_workflow_of_job(Store *store, JobId job);
/* The next id after that one, or 0. EVERY_USER is allowed. */
int64_t store_next_workflow(Store *store, uid_t uid, int64_t after);
int64_t store_next_unfinished_workflow(Store *store, int64_t after);
/* Drops all but a user's latest ended ones. */
void store_prune_workflows(Store *store, uid_t uid, int64_t kept);
