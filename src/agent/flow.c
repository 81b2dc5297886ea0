#include "agent/flow.h"

#include <stdarg.h>

#include "format/units.h"

static void live_free(Agent *agent, LiveFlow *live) {
    list_remove(&agent->flows, &live->of_agent);
    job_ids_clear(&live->jobs);
    free(live);
}

void flows_free(Agent *agent) {
    list_foreach (LiveFlow, live, &agent->flows, of_agent) {
        live_free(agent, live);
    }
}

void flow_wake(Agent *agent, int64_t id, uid_t uid) {
    list_foreach (LiveFlow, live, &agent->flows, of_agent) {
        if (live->id == id) {
            live->due = true;
            return;
        }
    }
    LiveFlow *live = NEW(LiveFlow);
    *live = (LiveFlow){id, uid, .due = true, .budget = FLOW_NO_LIMIT};
    list_append(&agent->flows, &live->of_agent);
}

static bool step_is_live(const FlowStep *step) {
    return step->job > 0 && !state_is_ended(step->state);
}

static void remember(LiveFlow *live, const Flow *flow) {
    job_ids_clear(&live->jobs);
    live->uid = flow->uid;
    live->budget = flow->budget;
    live->spent = live->meter_at = 0;
    for (size_t i = 0; i < flow->step_count; i++) {
        live->spent += flow->steps[i].charge;
        if (step_is_live(&flow->steps[i]))
            job_ids_push(&live->jobs, flow->steps[i].job);
    }
}

void flows_open(Agent *agent) {
    flows_free(agent);
    for (int64_t id = 0; (id = store_next_unfinished_flow(agent->store, id)) > 0;) {
        CLEANUP(flow_clear) Flow flow = {};
        if (store_get_flow(agent->store, id, true, &flow) < 0)
            continue;
        flow_wake(agent, id, flow.uid);
        remember(list_item(agent->flows.last, LiveFlow, of_agent), &flow);
    }
}

void flow_stop(Agent *agent, Flow *flow, JobState outcome, const char *format, ...) {
    if (flow->outcome != JOB_RUNNING)
        return;
    va_list arguments;
    va_start(arguments, format);
    if (vasprintf(&flow->reason, format, arguments) < 0)
        abort();
    va_end(arguments);
    flow->outcome = outcome;
    store_update_flow(agent->store, flow);
}

static void stop_for_job(Agent *agent, Flow *flow, const FlowStep *step, const StoredJob *job) {
    if (job->progress.why == WHY_BUDGET)
        flow_stop(agent, flow, JOB_FAILED, "stopped in stage %s, before it passed its budget of %" PRId64,
                  step->stage_name, flow->budget);
    else
        flow_stop(agent, flow, step->state == JOB_CANCELLED ? JOB_CANCELLED : JOB_FAILED,
                  "job %" PRIu64 " of stage %s: %s", job->id, step->stage_name, job->reason);
}

void flows_note_end(Agent *agent, const StoredJob *job) {
    int64_t id = agent->flows.count > 0 ? store_flow_of_job(agent->store, job->id) : 0;
    CLEANUP(flow_clear) Flow flow = {};
    if (id == 0 || store_get_flow(agent->store, id, true, &flow) < 0)
        return;
    for (size_t i = 0; i < flow.step_count; i++) {
        FlowStep *step = &flow.steps[i];
        if (step->job != job->id)
            continue;
        step->state = job->progress.state;
        step->ended_at = job->ended_at;
        step->run_usec = job->progress.run_usec;
        step->cpu_usec = MAX(job->usage.cpu_usec, 0);
        step->charge = charge_for(step->cpu_usec, job->progress.price);
        store_update_step(agent->store, &flow, i);
        if (step->state != JOB_DONE)
            stop_for_job(agent, &flow, step, job);
    }
    flow_wake(agent, id, flow.uid);
}

static int submit_step(Agent *agent, Flow *flow, size_t position, Error *error) {
    FlowStep *step = &flow->steps[position];
    CLEANUP(freep) char *line = store_step_line(agent->store, flow->id, position);
    CLEANUP(spec_clear) Spec spec = SPEC_INIT;
    int r = spec_parse(&spec, line, strlen(line), error);
    if (r < 0)
        return r;
    free(spec.pool);
    spec.pool = string_copy(step->pool);
    spec.estimate_usec = MIN(step->planned_usec, DURATION_MAX_USEC);
    spec.name = spec.name ?: string_format("workflow %" PRId64 ": %.200s", flow->id, step->stage_name);
    if ((r = agent_submit(agent, flow->uid, flow->origin, &spec, &step->job, error)) < 0)
        return r;
    step->submitted_at = clock_usec(CLOCK_REALTIME);
    store_update_step(agent->store, flow, position);
    return 0;
}

/* A pool never has more of a workflow's jobs than slots, so they cannot raise the price by queueing. */
static int fill_slots(Agent *agent, Flow *flow, size_t first, Error *error) {
    size_t held[POOLS_MAX + 1] = {}, running = 0;
    for (size_t i = first; i < flow->step_count; i++)
        if (step_is_live(&flow->steps[i])) {
            held[core_find_pool(agent->core, flow->steps[i].pool)]++;
            running++;
        }
    for (size_t i = first; i < flow->step_count && flow->steps[i].stage == flow->steps[first].stage; i++) {
        uint8_t pool = core_find_pool(agent->core, flow->steps[i].pool);
        if (flow->steps[i].job > 0 ||
            (pool > 0 && held[pool] >= flow_width(agent, flow->uid, &agent->core->pools[pool - 1])))
            continue;
        int r = submit_step(agent, flow, i, error);
        /* The end of one of its own jobs will make room under the user's limit. */
        if (r < 0)
            return r == -EDQUOT && running > 0 ? 0 : r;
        held[pool]++;
        running++;
    }
    return 0;
}

static int run_stage(Agent *agent, Flow *flow, size_t first, Error *error) {
    bool begun = false;
    for (size_t i = first; i < flow->step_count; i++)
        begun |= flow->steps[i].job > 0;
    if (!begun && first > 0) {
        int r = flow_plan(agent, flow, first, &(TimeCost){}, error);
        if (r < 0)
            return r;
        for (size_t i = first; i < flow->step_count; i++)
            store_update_step(agent->store, flow, i);
    }
    return fill_slots(agent, flow, first, error);
}

static void go_on(Agent *agent, Flow *flow) {
    size_t first = 0;
    while (first < flow->step_count && flow->steps[first].state == JOB_DONE)
        first++;
    if (first == flow->step_count) {
        usec_t late = flow->deadline_usec == FLOW_NO_LIMIT
                          ? 0
                          : clock_usec(CLOCK_REALTIME) - flow->submitted_at - flow->deadline_usec;
        if (late > 0)
            flow_stop(agent, flow, JOB_DONE, "%s after its deadline", format_duration(late).text);
        else
            flow_stop(agent, flow, JOB_DONE, "every stage is done");
        return;
    }
    while (first > 0 && flow->steps[first - 1].stage == flow->steps[first].stage)
        first--;
    Error error;
    if (agent->leaving == LEAVING_NO && run_stage(agent, flow, first, &error) < 0)
        flow_stop(agent, flow, JOB_FAILED, "stage %s cannot go on: %s", flow->steps[first].stage_name,
                  error.message);
}

/* False once it has ended. */
static bool advance(Agent *agent, LiveFlow *live) {
    CLEANUP(flow_clear) Flow flow = {};
    live->due = false;
    /* So that a failed read fails the commit, after which all are taken up again. */
    store_begin(agent->store);
    if (store_get_flow(agent->store, live->id, true, &flow) < 0)
        return true;
    if (flow.outcome == JOB_RUNNING)
        go_on(agent, &flow);
    remember(live, &flow);
    if (flow.outcome == JOB_RUNNING)
        return true;
    for (size_t i = 0; i < live->jobs.count; i++) {
        Job *job = core_find_job(agent->core, live->jobs.items[i]);
        if (job)
            core_cancel(agent->core, job, WHY_WORKFLOW, 0, agent_now());
    }
    if (live->jobs.count > 0)
        return true;
    flow.ended_at = clock_usec(CLOCK_REALTIME);
    store_update_flow(agent->store, &flow);
    store_prune_flows(agent->store, flow.uid, FLOWS_KEPT);
    return false;
}

void flows_advance(Agent *agent) {
    list_foreach (LiveFlow, live, &agent->flows, of_agent) {
        if (live->due && agent->store_retry_at == 0 && !advance(agent, live))
            live_free(agent, live);
        else if (live->meter_at <= agent_now())
            flow_meter(agent, live);
    }
}

void flows_committed(Agent *agent, bool stored) {
    if (!stored) {
        flows_open(agent);
        return;
    }
    list_foreach (Call, call, &agent->calls[QUEUE_WORKFLOW_ENDS], of_queue) {
        bool unfinished = false;
        list_foreach (LiveFlow, live, &agent->flows, of_agent) {
            unfinished |= live->id == (int64_t)call->offset;
        }
        if (!unfinished)
            call_reply(call, call->answer(call));
    }
}

usec_t flows_next(const Agent *agent) {
    usec_t next = USEC_NEVER;
    list_foreach (LiveFlow, live, &agent->flows, of_agent) {
        if (live->due && agent->store_retry_at == 0)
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
