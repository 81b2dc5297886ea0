#include "agent/workflows/workflow_wait.h"

#include "agent/exec/caller.h"
#include "agent/exec/wait_ties.h"

typedef struct WorkflowWait {
    int64_t id; /* first, for call_workflow_id() */
    JobId caller;
    WaitTies *ties;
} WorkflowWait;

static void wait_free(void *userdata) {
    WorkflowWait *wait = userdata;
    wait_ties_free(wait->ties);
    free(wait);
}

static const LiveWorkflow *find_live(const Call *call) {
    list_foreach (LiveWorkflow, live, &call->agent->workflows->live, of_agent) {
        if (live->id == call_workflow_id(call))
            return live;
    }
    return NULL;
}

static JobIds sorted_jobs(const LiveWorkflow *live) {
    JobIds ids = {};
    for (size_t i = 0; live && i < live->jobs.count; i++)
        job_ids_push(&ids, live->jobs.items[i]);
    job_ids_sort(&ids);
    return ids;
}

static void tie(Call *call, const JobIds *ids) {
    WorkflowWait *wait = call->userdata;
    wait_ties_free(wait->ties);
    Waiter waiter = {call->client->pid, core_find_job(call->agent->core, wait->caller)};
    wait->ties = wait_ties_new(call->agent, waiter, ids);
}

int workflow_wait_begin(Call *call, Answer answer, Error *error) {
    CLEANUP(job_ids_clear) JobIds ids = sorted_jobs(find_live(call));
    Job *caller = call_find_caller(call);
    int r = caller ? caller_check_wait(call->agent->core, caller, &ids, error) : 0;
    if (r < 0)
        return r;
    WorkflowWait *wait = NEW(WorkflowWait);
    *wait = (WorkflowWait){call_workflow_id(call), caller ? caller->id : 0};
    call_set_userdata(call, wait, wait_free);
    tie(call, &ids);
    call->answer = answer;
    return call_defer(call, &call->agent->workflows->calls);
}

void workflow_waits_follow(Agent *agent, const LiveWorkflow *live) {
    CLEANUP(job_ids_clear) JobIds ids = sorted_jobs(live);
    list_foreach (Call, call, &agent->workflows->calls, of_queue) {
        if (call_workflow_id(call) == live->id)
            tie(call, &ids);
    }
}

void workflow_waits_answer(Agent *agent) {
    list_foreach (Call, call, &agent->workflows->calls, of_queue) {
        if (!find_live(call))
            call_reply(call, call->answer(call));
    }
}
