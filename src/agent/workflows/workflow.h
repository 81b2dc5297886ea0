/* Running workflows. Their tasks are ordinary pinned jobs.
 *
 * The store is their only state. A task's job is submitted in the commit that notes its id, and its end is
 * noted in the commit that stores the job's, so neither a crash nor a failed commit can run one twice. */
#pragma once

#include "agent/rpc/call.h"
#include "store/workflows.h"

#define LIVE_WORKFLOW_STAGES_MAX 50
#define LIVE_WORKFLOW_TASKS_MAX 1000
#define WORKFLOWS_UNFINISHED_MAX 16 /* for each user, as is the next */
#define WORKFLOWS_KEPT 100
/* Tasks are stopped while they can still pay for this much, since a measurement and a kill take time. */
#define WORKFLOW_HEADROOM_USEC (100 * USEC_PER_MSEC)

/* What is kept in memory of an unfinished one, all of which the store can give again. */
typedef struct LiveWorkflow {
    int64_t id;
    uid_t uid;
    bool due; /* the store has news for it */
    int64_t budget, spent;
    JobIds jobs; /* that have not ended */
    usec_t meter_at;
    Link of_agent;
} LiveWorkflow;

/* The state of the module, which only the files of its folder see. */
typedef struct Workflows {
    List live;
    List calls; /* that wait for an end; the userdata of each begins with its workflow's id */
} Workflows;

static inline int64_t call_workflow_id(const Call *call) {
    return *(const int64_t *)call->userdata;
}

void workflow_wake(Agent *agent, int64_t id, uid_t uid);
/* Only the first cause counts. It ends when its jobs have. */
void workflow_stop(Agent *agent, StoredWorkflow *workflow, JobState outcome, const char *format, ...)
    PRINTF_LIKE(4, 5);
