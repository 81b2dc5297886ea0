/* SubmitWorkflow, ShowWorkflow, ListWorkflows and CancelWorkflow. */
#include <inttypes.h>

#include "agent/jobs/admit.h"
#include "agent/rpc/methods.h"
#include "agent/state/module.h"
#include "agent/workflows/workflow.h"
#include "agent/workflows/workflow_plan.h"
#include "agent/workflows/workflow_record.h"
#include "agent/workflows/workflow_wait.h"
#include "format/origin.h"
#include "format/units.h"
#include "format/workflow.h"

#define LINES_BYTES_MAX ((size_t)4 << 20)
#define BUDGET_MAX INT64_C(1000000000000000)
#define LIST_PAGE 100

/* A workflow on its way in. */
typedef struct Draft {
    StoredWorkflow workflow;
    Spec shared; /* what all its jobs have in common */
    Strv lines;
    size_t bytes;
} Draft;

static void draft_clear(Draft *draft) {
    stored_workflow_clear(&draft->workflow);
    spec_clear(&draft->shared);
    strv_clear(&draft->lines);
}

static int read_limit(const json_t *request, StoredWorkflow *workflow, Error *error) {
    CLEANUP(freep) char *deadline = NULL;
    if (json_get_integer(request, "budget", 0, BUDGET_MAX, &workflow->budget, error) < 0 ||
        json_get_bytes(request, "deadline", &deadline, error) < 0)
        return -EINVAL;
    if ((workflow->budget != WORKFLOW_NO_LIMIT) == (deadline != NULL))
        return error_set(error, EINVAL, "a workflow needs either a budget or a deadline");
    if (deadline && parse_duration(deadline, &workflow->deadline_usec, error) < 0)
        return error_prefix(error, -EINVAL, "deadline");
    return 0;
}

static int read_window(const Call *call, const json_t *request, Spec *shared, Error *error) {
    CLEANUP(freep) char *subject = NULL;
    CLEANUP(strv_clear) Strv when = {};
    if (json_get_bytes(request, "for", &subject, error) < 0 ||
        json_get_strv(request, "when", &when, error) < 0 ||
        (subject && spec_set_option(shared, "for", subject, error) < 0))
        return -EINVAL;
    for (size_t i = 0; i < when.count; i++)
        if (spec_set_option(shared, "when", when.items[i], error) < 0)
            return -EINVAL;
    return admit_spec(call->agent, call->client->identity.uid, shared, error);
}

static int check_task(const Core *core, const WorkflowTask *task, Error *error) {
    if (task->argv.count == 0 || task->size_usec == 0)
        return error_set(error, EINVAL,
                         "to run, it needs argv and a size; options are for `nigh plan workflow`");
    uint8_t pool = core_find_pool(core, task->pool);
    if (task->pool && (pool == 0 || core->pools[pool - 1].terms.reserve))
        return error_set(error, EINVAL, "pool: \"%s\" is %s; see `nigh pool list`",
                         format_excerpt(task->pool).text, pool == 0 ? "unknown" : "a reserve");
    if (task->name && strlen(task->name) > PATH_MAX)
        return error_set(error, EINVAL, "its name is longer than %d bytes", PATH_MAX);
    return spec_check(&(Spec){.argv = task->argv}, error);
}

static int compare_sizes(const void *a, const void *b) {
    const WorkflowTask *x = *(const WorkflowTask *const *)a, *y = *(const WorkflowTask *const *)b;
    return COMPARE(y->size_usec, x->size_usec) ?: COMPARE(x, y);
}

static int add_stage(const Core *core, Draft *draft, const WorkflowStage *stage, size_t index, Error *error) {
    if (stage->name && label_check(stage->name, error) < 0)
        return error_prefix(error, -EINVAL, "name");
    CLEANUP(freep) const WorkflowTask **order = NEW_ARRAY(const WorkflowTask *, stage->task_count);
    for (size_t i = 0; i < stage->task_count; i++) {
        order[i] = &stage->tasks[i];
        if (check_task(core, order[i], error) < 0)
            return error_prefix(error, -EINVAL, "task %zu", i + 1);
    }
    qsort(order, stage->task_count, sizeof(const WorkflowTask *), compare_sizes);
    for (size_t i = 0; i < stage->task_count; i++) {
        Spec spec = draft->shared;
        spec.argv = order[i]->argv;
        json_auto_t *object = spec_to_json(&spec);
        char *line = json_print(object);
        strv_push_owned(&draft->lines, line);
        draft->bytes += strlen(line);
        if (draft->bytes > LINES_BYTES_MAX)
            return error_set(error, E2BIG, "the commands come to more than %s",
                             format_size(LINES_BYTES_MAX).text);
        draft->workflow.steps[draft->workflow.step_count++] = (WorkflowStep){
            .stage = index,
            .name = string_copy(order[i]->name),
            .stage_name = string_copy(stage->name) ?: string_format("%zu", index + 1),
            .size = order[i]->size_usec,
            .only = string_copy(order[i]->pool),
        };
    }
    return 0;
}

static int read_stages(const Core *core, const json_t *request, Draft *draft, Error *error) {
    CLEANUP(workflow_file_clear) WorkflowFile file = {};
    if (!json_is_object(json_object_get(request, "workflow")))
        return error_set(error, EINVAL, "the request needs a \"workflow\" object");
    int r = workflow_file_from_json(json_object_get(request, "workflow"), &file, error);
    if (r < 0)
        return r;
    if (file.stage_count > LIVE_WORKFLOW_STAGES_MAX || file.task_count > LIVE_WORKFLOW_TASKS_MAX)
        return error_set(
            error, E2BIG, "a workflow that runs can have %d stages and %d tasks, not %zu and %zu",
            LIVE_WORKFLOW_STAGES_MAX, LIVE_WORKFLOW_TASKS_MAX, file.stage_count, file.task_count);
    if (file.name && label_check(file.name, error) < 0)
        return error_prefix(error, -EINVAL, "name");
    draft->workflow.name = TAKE(file.name);
    draft->workflow.steps = NEW_ARRAY(WorkflowStep, file.task_count);
    for (size_t i = 0; i < file.stage_count; i++)
        if ((r = add_stage(core, draft, &file.stages[i], i, error)) < 0)
            return error_prefix(error, r, "stage %zu", i + 1);
    return 0;
}

static int plan_to_fit(const Agent *agent, StoredWorkflow *workflow, Error *error) {
    TimeCost total;
    if (workflow_plan(agent, workflow, 0, &total, error) < 0)
        return -EINVAL;
    workflow->planned_usec = total.time;
    workflow->planned_cost = total.cost;
    if (workflow->budget != WORKFLOW_NO_LIMIT && total.cost > workflow->budget)
        return error_set(error, EINVAL,
                         "it cannot fit a budget of %" PRId64
                         "; at present prices the least budget is %" PRId64,
                         workflow->budget, total.cost);
    /* Rounded up, so that the figure can be given as it stands. */
    if (workflow->deadline_usec != WORKFLOW_NO_LIMIT && total.time > workflow->deadline_usec)
        return error_set(error, EINVAL, "it cannot fit a deadline of %s; the least deadline is %.2fs",
                         format_duration(workflow->deadline_usec).text,
                         usec_to_seconds(roundup(total.time, 10 * USEC_PER_MSEC)));
    return 0;
}

static int check_room(const Agent *agent, uid_t uid, Error *error) {
    if (agent->leaving != LEAVING_NO)
        return error_set(error, ESHUTDOWN, "the agent is shutting down; submit the workflow when it is back");
    int unfinished = 0;
    list_foreach (LiveWorkflow, live, &agent->workflows->live, of_agent) {
        unfinished += live->uid == uid;
    }
    if (unfinished >= WORKFLOWS_UNFINISHED_MAX)
        return error_set(error, EDQUOT, "you may have %d unfinished workflows; wait for one, or cancel it",
                         WORKFLOWS_UNFINISHED_MAX);
    return 0;
}

static void keep_id(Call *call, int64_t id) {
    *(int64_t *)call_set_userdata(call, NEW(int64_t), free) = id;
}

static json_t *answer_record(Call *call) {
    CLEANUP(stored_workflow_clear) StoredWorkflow workflow = {};
    if (store_get_workflow(call->agent->store, call_workflow_id(call), true, &workflow) < 0)
        return json_pack("{sI}", "id", (json_int_t)call_workflow_id(call));
    return workflow_record(call->agent, &workflow);
}

static int method_submit_workflow(Call *call, const json_t *request, Error *error) {
    Agent *agent = call->agent;
    const Identity *identity = &call->client->identity;
    CLEANUP(draft_clear)
    Draft draft = {.workflow = {.uid = identity->uid,
                                .budget = WORKFLOW_NO_LIMIT,
                                .deadline_usec = WORKFLOW_NO_LIMIT,
                                .submitted_at = clock_usec(CLOCK_REALTIME),
                                .outcome = JOB_RUNNING},
                   .shared = SPEC_INIT};
    const json_t *given = json_object_get(request, "origin");
    CLEANUP(freep) char *origin_text = json_is_object(given) ? json_print(given) : string_copy("{}");
    CLEANUP(origin_clear) Origin origin = {};
    int r = origin_parse(origin_text, &origin, error);
    if (r < 0)
        return error_prefix(error, r, "origin");
    if ((r = check_room(agent, identity->uid, error)) < 0 ||
        (r = read_limit(request, &draft.workflow, error)) < 0 ||
        (r = read_window(call, request, &draft.shared, error)) < 0 ||
        (r = read_stages(agent->core, request, &draft, error)) < 0 ||
        (r = plan_to_fit(agent, &draft.workflow, error)) < 0)
        return r;
    draft.workflow.origin = store_add_origin(agent->store, identity, origin.directory, origin_text);
    store_add_workflow(agent->store, &draft.workflow, draft.lines.items);
    workflow_wake(agent, draft.workflow.id, identity->uid);
    keep_id(call, draft.workflow.id);
    return call_reply_when_stored(call, answer_record);
}

/* Another user's is as absent as one that never was. */
static int find_workflow(Call *call, const json_t *request, StoredWorkflow *ret, Error *error) {
    int64_t id = 0;
    int r = json_get_integer(request, "id", 1, (int64_t)JOB_ID_MAX, &id, error);
    if (r <= 0)
        return r ?: error_set(error, EINVAL, "the request needs an \"id\"");
    if (store_get_workflow(call->agent->store, id, false, ret) < 0 || !client_may_see(call->client, ret->uid))
        return error_set(error, ENOENT, "no workflow %" PRId64 "; `nigh workflow show` lists yours", id);
    keep_id(call, id);
    return 0;
}

static int method_show_workflow(Call *call, const json_t *request, Error *error) {
    CLEANUP(stored_workflow_clear) StoredWorkflow workflow = {};
    bool wait = false;
    int r;
    if ((r = json_get_boolean(request, "wait", &wait, error)) < 0 ||
        (r = find_workflow(call, request, &workflow, error)) < 0)
        return r;
    return wait ? workflow_wait_begin(call, answer_record, error) : call_reply(call, answer_record(call));
}

static int method_cancel_workflow(Call *call, const json_t *request, Error *error) {
    CLEANUP(stored_workflow_clear) StoredWorkflow workflow = {};
    int r = find_workflow(call, request, &workflow, error);
    if (r < 0)
        return r;
    if (workflow.outcome == JOB_RUNNING) {
        workflow_stop(call->agent, &workflow, JOB_CANCELLED, "cancelled by hand");
        workflow_wake(call->agent, workflow.id, workflow.uid);
    }
    return call_reply_when_stored(call, answer_record);
}

static int method_list_workflows(Call *call, const json_t *request, Error *error) {
    Store *store = call->agent->store;
    uid_t scope = client_scope(call->client);
    int64_t id = 0;
    if (json_get_integer(request, "after", 0, (int64_t)JOB_ID_MAX, &id, error) < 0)
        return -EINVAL;
    json_t *records = json_array();
    while (json_array_size(records) < LIST_PAGE && (id = store_next_workflow(store, scope, id)) > 0) {
        CLEANUP(stored_workflow_clear) StoredWorkflow workflow = {};
        if (store_get_workflow(store, id, false, &workflow) >= 0)
            json_array_append_new(records, workflow_record(call->agent, &workflow));
    }
    return call_reply(call, json_pack("{so}", "workflows", records));
}

static const Method methods[] = {
    {"SubmitWorkflow", method_submit_workflow,
     STRINGS("workflow", "budget", "deadline", "for", "when", "origin"), .writes = true},
    {"ShowWorkflow", method_show_workflow, STRINGS("id", "wait")},
    {"CancelWorkflow", method_cancel_workflow, STRINGS("id"), .writes = true, .makes_room = true},
    {"ListWorkflows", method_list_workflows, STRINGS("after")},
    {},
};

const Module workflow_methods_module = {.methods = methods};
