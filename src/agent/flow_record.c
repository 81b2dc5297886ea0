/* A workflow as clients see it. */
#include "agent/flow.h"
#include "agent/run.h"
#include "format/units.h"

static json_t *seconds(usec_t usec) {
    return json_real(usec_to_seconds(usec));
}

static json_t *moment(usec_t at) {
    return at > 0 ? json_string(format_timestamp(at).text) : json_null();
}

/* With what an unfinished job has done so far. The texts stay the stored step's. */
static FlowStep refreshed(const Agent *agent, FlowStep step) {
    const Job *job = state_is_ended(step.state) ? NULL : core_find_job(agent->core, step.job);
    if (job) {
        step.state = job_true_state(job);
        step.run_usec = progress_run_usec(&job->progress, agent_now());
        step.charge = flow_job_charge(job, &step.cpu_usec);
        step.ended_at = clock_usec(CLOCK_REALTIME);
    }
    return step;
}

static json_t *task_record(const FlowStep *step) {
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
static json_t *stage_record(const Agent *agent, const Flow *flow, size_t *position, int64_t *all_spent) {
    const FlowStep *first = &flow->steps[*position];
    json_t *tasks = json_array();
    usec_t planned_usec = 0, began_at = USEC_NEVER, ended_at = 0;
    json_int_t planned_cost = 0, spent = 0, done = 0;
    for (; *position < flow->step_count && flow->steps[*position].stage == first->stage; ++*position) {
        FlowStep step = refreshed(agent, flow->steps[*position]);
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

json_t *flow_record(Agent *agent, const Flow *flow) {
    json_auto_t *stages = json_array();
    int64_t spent = flow->step_count > 0 ? 0 : store_flow_spent(agent->store, flow->id);
    for (size_t position = 0; position < flow->step_count;)
        json_array_append_new(stages, stage_record(agent, flow, &position, &spent));
    json_t *record = must(json_pack(
        "{sI sI ss so so so so so sI so sI}", "id", (json_int_t)flow->id, "uid", (json_int_t)flow->uid,
        "state", job_state_names[flow->ended_at > 0 ? flow->outcome : JOB_RUNNING], "budget",
        flow->budget == FLOW_NO_LIMIT ? json_null() : json_integer(flow->budget), "deadline_s",
        flow->deadline_usec == FLOW_NO_LIMIT ? json_null() : seconds(flow->deadline_usec), "submitted_at",
        moment(flow->submitted_at), "ended_at", moment(flow->ended_at), "planned_s",
        seconds(flow->planned_usec), "planned_cost", (json_int_t)flow->planned_cost, "elapsed_s",
        seconds((flow->ended_at ?: clock_usec(CLOCK_REALTIME)) - flow->submitted_at), "spent",
        (json_int_t)spent));
    json_put_bytes(record, "name", flow->name);
    json_put_bytes(record, "reason", flow->reason);
    if (flow->step_count > 0)
        json_object_set(record, "stages", stages);
    return record;
}
