#include "agent/workflows/workflow.h"

#include <inttypes.h>
#include <stdarg.h>

#include "agent/jobs/submit.h"
#include "agent/state/module.h"
#include "agent/workflows/workflow_meter.h"
#include "agent/workflows/workflow_plan.h"
#include "agent/workflows/workflow_wait.h"
#include "format/units.h"
#include "plan/charge.h"

static void live_free(Agent *agent, LiveWorkflow *live) {
    list_remove(&agent->workflows->live, &live->of_agent);
    job_ids_clear(&live->jobs);
    free(live);
}

static void workflows_free(Agent *agent) {
    list_foreach (LiveWorkflow, live, &agent->workflows->live, of_agent) {
        live_free(agent, live);
    }
}

void workflow_wake(Agent *agent, int64_t id, uid_t uid) {
    list_foreach (LiveWorkflow, live, &agent->workflows->live, of_agent) {
        if (live->id == id) {
            live->due = true;
            return;
        }
    }
    LiveWorkflow *live = NEW(LiveWorkflow);
    *live = (LiveWorkflow){id, uid, .due = true, .budget = WORKFLOW_NO_LIMIT};
    list_append(&agent->workflows->live, &live->of_agent);
}

static bool step_is_live(const WorkflowStep *step) {
    return step->job > 0 && !state_is_ended(step->state);
}

static void remember(LiveWorkflow *live, const StoredWorkflow *workflow) {
    job_ids_clear(&live->jobs);
    live->uid = workflow->uid;
    live->budget = workflow->budget;
    live->spent = live->meter_at = 0;
    for (size_t i = 0; i < workflow->step_count; i++) {
        live->spent += workflow->steps[i].charge;
        if (step_is_live(&workflow->steps[i]))
            job_ids_push(&live->jobs, workflow->steps[i].job);
    }
}

/* Takes up what the store has, in place of whatever is in memory. */
static int workflows_restore(Agent *agent, Error *error) {
    workflows_free(agent);
    for (int64_t id = 0; (id = store_next_unfinished_workflow(agent->store, id)) > 0;) {
        CLEANUP(stored_workflow_clear) StoredWorkflow workflow = {};
        if (store_get_workflow(agent->store, id, true, &workflow) < 0)
            continue;
        workflow_wake(agent, id, workflow.uid);
        remember(list_item(agent->workflows->live.last, LiveWorkflow, of_agent), &workflow);
    }
    return 0;
}

void workflow_stop(Agent *agent, StoredWorkflow *workflow, JobState outcome, const char *format, ...) {
    if (workflow->outcome != JOB_RUNNING)
        return;
    va_list arguments;
    va_start(arguments, format);
    if (vasprintf(&workflow->reason, format, arguments) < 0)
        abort();
    va_end(arguments);
    workflow->outcome = outcome;
    store_update_workflow(agent->store, workflow);
}

static void stop_for_job(Agent *agent, StoredWorkflow *workflow, const WorkflowStep *step,
                         const StoredJob *job) {
    if (job->progress.why == WHY_BUDGET)
        workflow_stop(agent, workflow, JOB_FAILED,
                      "stopped in stage %s, before it passed its budget of %" PRId64, step->stage_name,
                      workflow->budget);
    else
        workflow_stop(agent, workflow, step->state == JOB_CANCELLED ? JOB_CANCELLED : JOB_FAILED,
                      "job %" PRIu64 " of stage %s: %s", job->id, step->stage_name, job->reason);
}

static void workflows_note_end(Agent *agent, const StoredJob *job) {
    int64_t id = agent->workflows->live.count > 0 ? store_workflow_of_job(agent->store, job->id) : 0;
    CLEANUP(stored_workflow_clear) StoredWorkflow workflow = {};
    if (id == 0 || store_get_workflow(agent->store, id, true, &workflow) < 0)
        return;
    for (size_t i = 0; i < workflow.step_count; i++) {
        WorkflowStep *step = &workflow.steps[i];
        if (step->job != job->id)
            continue;
        step->state = job->progress.state;
        step->ended_at = job->ended_at;
        step->run_usec = job->progress.run_usec;
        step->cpu_usec = MAX(job->usage.cpu_usec, 0);
        step->charge = charge_for(step->cpu_usec, job->progress.price);
        store_update_step(agent->store, &workflow, i);
        if (step->state != JOB_DONE)
            stop_for_job(agent, &workflow, step, job);
    }
    workflow_wake(agent, id, workflow.uid);
}

static int submit_step(Agent *agent, StoredWorkflow *workflow, size_t position, Error *error) {
    WorkflowStep *step = &workflow->steps[position];
    CLEANUP(freep) char *line = store_step_line(agent->store, workflow->id, position);
    CLEANUP(spec_clear) Spec spec = SPEC_INIT;
    int r = spec_parse(&spec, line, strlen(line), error);
    if (r < 0)
        return r;
    free(spec.pool);
    spec.pool = string_copy(step->pool);
    spec.estimate_usec = MIN(step->planned_usec, DURATION_MAX_USEC);
    spec.name = spec.name ?: string_format("workflow %" PRId64 ": %.200s", workflow->id, step->stage_name);
    if ((r = job_submit(agent, workflow->uid, workflow->origin, &spec, &step->job, error)) < 0)
        return r;
    step->submitted_at = clock_usec(CLOCK_REALTIME);
    store_update_step(agent->store, workflow, position);
    return 0;
}

/* A pool never has more of a workflow's jobs than slots, so they cannot raise the price by queueing. */
static int fill_slots(Agent *agent, StoredWorkflow *workflow, size_t first, Error *error) {
    size_t held[POOLS_MAX + 1] = {}, running = 0;
    for (size_t i = first; i < workflow->step_count; i++)
        if (step_is_live(&workflow->steps[i])) {
            held[core_find_pool(agent->core, workflow->steps[i].pool)]++;
            running++;
        }
    for (size_t i = first;
         i < workflow->step_count && workflow->steps[i].stage == workflow->steps[first].stage; i++) {
        uint8_t pool = core_find_pool(agent->core, workflow->steps[i].pool);
        if (workflow->steps[i].job > 0 ||
            (pool > 0 && held[pool] >= workflow_width(agent, workflow->uid, &agent->core->pools[pool - 1])))
            continue;
        int r = submit_step(agent, workflow, i, error);
        /* The end of one of its own jobs will make room under the user's limit. */
        if (r < 0)
            return r == -EDQUOT && running > 0 ? 0 : r;
        held[pool]++;
        running++;
    }
    return 0;
}

static int run_stage(Agent *agent, StoredWorkflow *workflow, size_t first, Error *error) {
    bool begun = false;
    for (size_t i = first; i < workflow->step_count; i++)
        begun |= workflow->steps[i].job > 0;
    if (!begun && first > 0) {
        int r = workflow_plan(agent, workflow, first, &(TimeCost){}, error);
        if (r < 0)
            return r;
        for (size_t i = first; i < workflow->step_count; i++)
            store_update_step(agent->store, workflow, i);
    }
    return fill_slots(agent, workflow, first, error);
}

static void go_on(Agent *agent, StoredWorkflow *workflow) {
    size_t first = 0;
    while (first < workflow->step_count && workflow->steps[first].state == JOB_DONE)
        first++;
    if (first == workflow->step_count) {
        usec_t late = workflow->deadline_usec == WORKFLOW_NO_LIMIT
                          ? 0
                          : clock_usec(CLOCK_REALTIME) - workflow->submitted_at - workflow->deadline_usec;
        if (late > 0)
            workflow_stop(agent, workflow, JOB_DONE, "%s after its deadline", format_duration(late).text);
        else
            workflow_stop(agent, workflow, JOB_DONE, "every stage is done");
        return;
    }
    while (first > 0 && workflow->steps[first - 1].stage == workflow->steps[first].stage)
        first--;
    Error error;
    if (agent->leaving == LEAVING_NO && run_stage(agent, workflow, first, &error) < 0)
        workflow_stop(agent, workflow, JOB_FAILED, "stage %s cannot go on: %s",
                      workflow->steps[first].stage_name, error.message);
}

/* False once it has ended. */
static bool advance(Agent *agent, LiveWorkflow *live) {
    CLEANUP(stored_workflow_clear) StoredWorkflow workflow = {};
    live->due = false;
    /* So that a failed read fails the commit, after which all are taken up again. */
    store_begin(agent->store);
    if (store_get_workflow(agent->store, live->id, true, &workflow) < 0)
        return true;
    if (workflow.outcome == JOB_RUNNING)
        go_on(agent, &workflow);
    remember(live, &workflow);
    workflow_waits_follow(agent, live);
    if (workflow.outcome == JOB_RUNNING)
        return true;
    for (size_t i = 0; i < live->jobs.count; i++) {
        Job *job = core_find_job(agent->core, live->jobs.items[i]);
        if (job)
            core_cancel(agent->core, job, WHY_WORKFLOW, 0, agent_now());
    }
    if (live->jobs.count > 0)
        return true;
    workflow.ended_at = clock_usec(CLOCK_REALTIME);
    store_update_workflow(agent->store, &workflow);
    store_prune_workflows(agent->store, workflow.uid, WORKFLOWS_KEPT);
    return false;
}

static void workflows_advance(Agent *agent, usec_t now) {
    if (!transaction_may_write(agent))
        return;
    list_foreach (LiveWorkflow, live, &agent->workflows->live, of_agent) {
        if (live->due && transaction_retry_at(agent) == 0 && transaction_may_write(agent) &&
            transaction_lock(agent, now) && !advance(agent, live))
            live_free(agent, live);
        else if (live->meter_at <= now)
            workflow_meter(agent, live, agent_now());
    }
}

static void workflows_committed(Agent *agent, const Commit *commit, usec_t now) {
    if (!commit->succeeded) {
        workflows_restore(agent, &(Error){});
        return;
    }
    workflow_waits_answer(agent);
}

static usec_t workflows_next(Agent *agent, usec_t now) {
    if (!transaction_may_write(agent))
        return USEC_NEVER;
    usec_t next = USEC_NEVER;
    list_foreach (LiveWorkflow, live, &agent->workflows->live, of_agent) {
        if (live->due && transaction_retry_at(agent) == 0)
            return 0;
        for (size_t i = 0; i < live->jobs.count; i++) {
            const Job *job = core_find_job(agent->core, live->jobs.items[i]);
            if (job && job_is_started(job) &&
                (job->progress.state == JOB_RUNNING || job->progress.freezing || job->progress.stop))
                next = MIN(next, MAX(live->meter_at, 1));
        }
    }
    return next;
}

const Module workflows_module = {
    .state = {offsetof(Agent, workflows), sizeof(Workflows)},
    .restore = workflows_restore,
    .free = workflows_free,
    .advance = workflows_advance,
    .job_ended = workflows_note_end,
    .committed = workflows_committed,
    .proceed = workflows_next,
};
