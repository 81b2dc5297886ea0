/* Running workflows. Their tasks are ordinary pinned jobs.
 *
 * The store is their only state. A task's job is submitted in the commit that notes its id, and its end is
 * noted in the commit that stores the job's, so neither a crash nor a failed commit can run one twice. */
#pragma once

#include "agent/call.h"
#include "plan/charge.h"
#include "plan/slots.h"
#include "store/flows.h"

#define FLOW_STAGES_MAX 50
#define FLOW_TASKS_MAX 1000
#define FLOWS_UNFINISHED_MAX 16 /* for each user, as is the next */
#define FLOWS_KEPT 100
/* Tasks are stopped while they can still pay for this much, since a measurement and a kill take time. */
#define FLOW_HEADROOM_USEC (100 * USEC_PER_MSEC)

/* What is kept in memory of an unfinished one, all of which the store can give again. */
typedef struct LiveFlow {
    int64_t id;
    uid_t uid;
    bool due; /* the store has news for it */
    int64_t budget, spent;
    JobIds jobs; /* that have not ended */
    usec_t meter_at;
    Link of_agent;
} LiveFlow;

/* flow.c */

/* Takes up what the store has, in place of whatever is in memory. */
void flows_open(Agent *agent);
void flows_free(Agent *agent);
void flow_wake(Agent *agent, int64_t id, uid_t uid);
/* Only the first cause counts. It ends when its jobs have. */
void flow_stop(Agent *agent, Flow *flow, JobState outcome, const char *format, ...) PRINTF_LIKE(4, 5);
/* For the flush: before the core's decisions, while a job's end is written, and after the commit. */
void flows_advance(Agent *agent);
void flows_note_end(Agent *agent, const StoredJob *job);
void flows_committed(Agent *agent, bool stored);
/* When to advance them again. */
usec_t flows_next(const Agent *agent);

/* flow_plan.c */

/* How many tasks of one workflow a pool is given at once. */
size_t flow_width(const Agent *agent, uid_t uid, const Pool *pool);
/* Plans the steps from `first`, which begins a stage, with the time and money that are left. */
int flow_plan(const Agent *agent, Flow *flow, size_t first, TimeCost *ret, Error *error);

/* flow_meter.c */

/* What an unfinished job has cost so far. */
int64_t flow_job_charge(const Job *job, usec_t *ret_cpu_usec);
/* Stops its jobs if the budget is nearly spent. */
void flow_meter(Agent *agent, LiveFlow *live);

/* flow_record.c */

json_t *flow_record(Agent *agent, const Flow *flow);
