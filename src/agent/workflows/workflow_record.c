#include "agent/workflows/workflow_record.h"

#include "agent/exec/run.h"
#include "agent/workflows/workflow_meter.h"
#include "format/units.h"

static json_t *seconds(usec_t usec) {
    return json_real(usec_to_seconds(usec));
}

static json_t *moment(usec_t at) {
    return at > 0 ? json_string(format_timestamp(at).text) : json_null();
}

/* With what an unfinished job has done so far. The texts stay the stored step's. */
static WorkflowStep refreshed(const Agent *agent, WorkflowStep step) {
    const Job *job = state_is_ended(step.state) ? NULL : core_find_job(agent->core, step.job);
    if (job) {
        step.state = job_true_state(job);
        step.run_usec = progress_run_usec(&job->progress, agent_now());
        step.charge = workflow_job_charge(job, &step.cpu_usec);
        step.ended_at = clock_usec(CLOCK_REALTIME);
    }
    return step;
}

static json_t *task_record(const WorkflowStep *step) {
    json_t *task = must(json_pack("{so ss ss? so so sI so so sI}", "size", seconds(step->size), "pool",
                                  step->pool, "state", step->job > 0 ? job_state_names[step->state] : NULL,
                                  "job", step->job > 0 ? json_integer((json_int_t)step->job) : json_null(),
                                  "planned_s", seconds(step->planned_usec), "planned_cost",
                                  (json_int_t)step->planned_cost, "run_s", seconds(step->run_usec), "cpu_s",
                                  seconds(step->cpu_usec), "spent", (json_int_t)step->charge));
    json_put_bytes(task, "name", step->name);
    return task;
}

/* Leaves `*position` at the next stage. */
static json_t *stage_record(const Agent *agent, const StoredWorkflow *workflow, size_t *position,
                            int64_t *all_spent) {
    const WorkflowStep *first = &workflow->steps[*position];
    json_t *tasks = json_array();
    usec_t planned_usec = 0, began_at = USEC_NEVER, ended_at = 0;
    json_int_t planned_cost = 0, spent = 0, done = 0;
    for (; *position < workflow->step_count && workflow->steps[*position].stage == first->stage;
         ++*position) {
        WorkflowStep step = refreshed(agent, workflow->steps[*position]);
        json_array_append_new(tasks, task_record(&step));
        planned_usec = MAX(planned_usec, step.planned_start + step.planned_usec);
        planned_cost += step.planned_cost;
        began_at = MIN(began_at, step.submitted_at ?: USEC_NEVER);
        ended_at = MAX(ended_at, step.ended_at);
        spent += step.charge;
        done += step.state == JOB_DONE;
    }
    *all_spent += spent;
    json_t *stage = must(json_pack("{sI so sI so sI so}", "done", done, "planned_s", seconds(planned_usec),
                                   "planned_cost", planned_cost, "elapsed_s",
                                   ended_at > 0 ? seconds(MAX(ended_at - began_at, 0)) : json_null(), "spent",
                                   spent, "tasks", tasks));
    json_put_bytes(stage, "name", first->stage_name);
    return stage;
}

json_t *workflow_record(Agent *agent, const StoredWorkflow *workflow) {
    json_auto_t *stages = json_array();
    int64_t spent = workflow->step_count > 0 ? 0 : store_workflow_spent(agent->store, workflow->id);
    for (size_t position = 0; position < workflow->step_count;)
        json_array_append_new(stages, stage_record(agent, workflow, &position, &spent));
    json_t *record = must(json_pack(
        "{sI sI ss so so so so so sI so sI}", "id", (json_int_t)workflow->id, "uid",
        (json_int_t)workflow->uid, "state",
        job_state_names[workflow->ended_at > 0 ? workflow->outcome : JOB_RUNNING], "budget",
        workflow->budget == WORKFLOW_NO_LIMIT ? json_null() : json_integer(workflow->budget), "deadline_s",
        workflow->deadline_usec == WORKFLOW_NO_LIMIT ? json_null() : seconds(workflow->deadline_usec),
        "submitted_at", moment(workflow->submitted_at), "ended_at", moment(workflow->ended_at), "planned_s",
        seconds(workflow->planned_usec), "planned_cost", (json_int_t)workflow->planned_cost, "elapsed_s",
        seconds((workflow->ended_at ?: clock_usec(CLOCK_REALTIME)) - workflow->submitted_at), "spent",
        (json_int_t)spent));
    json_put_bytes(record, "name", workflow->name);
    json_put_bytes(record, "reason", workflow->reason);
    if (workflow->step_count > 0)
        json_object_set(record, "stages", stages);
    return record;
}
