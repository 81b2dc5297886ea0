/* Turns a workflow file into a problem for the planner. It is apart from the parser, which nigh links without
 * the planner and libm. */
#include "base/memory.h"
#include "format/units.h"
#include "format/workflow.h"

bool workflow_file_needs_pools(const WorkflowFile *file) {
    for (size_t i = 0; i < file->stage_count; i++)
        for (size_t j = 0; j < file->stages[i].task_count; j++)
            if (file->stages[i].tasks[j].options.count == 0)
                return true;
    return false;
}

size_t workflow_task_first_pool(const WorkflowTask *task, const PoolRate *pools, size_t pool_count) {
    for (size_t i = 0; task->pool && task->options.count == 0 && i < pool_count; i++)
        if (streq(pools[i].name, task->pool))
            return i;
    return 0;
}

int workflow_file_check_pools(const WorkflowFile *file, const PoolRate *pools, size_t pool_count,
                              Error *error) {
    for (size_t i = 0; i < file->stage_count; i++)
        for (size_t j = 0; j < file->stages[i].task_count; j++) {
            const WorkflowTask *task = &file->stages[i].tasks[j];
            if (task->pool && task->options.count == 0 &&
                !streq(pools[workflow_task_first_pool(task, pools, pool_count)].name, task->pool))
                return error_set(
                    error, EINVAL,
                    "stage %zu: task %zu: pool: \"%s\" is unknown or a reserve; see `nigh pool list`", i + 1,
                    j + 1, format_excerpt(task->pool).text);
        }
    return 0;
}

static Alternatives task_options(const WorkflowTask *task, const PoolRate *pools, size_t pool_count) {
    size_t count = task->options.count ?: task->pool ? 1 : pool_count;
    pools += workflow_task_first_pool(task, pools, pool_count);
    TimeCost *items = NEW_ARRAY(TimeCost, count);
    for (size_t i = 0; i < count; i++)
        items[i] = task->options.count > 0 ? task->options.items[i]
                                           : option_on_pool(task->size_usec, pools[i].speed, pools[i].price);
    return (Alternatives){items, count};
}

PlanProblem workflow_file_problem(const WorkflowFile *file, const PoolRate *pools, size_t pool_count) {
    PlanProblem problem = {NEW_ARRAY(PlanStage, file->stage_count), file->stage_count};
    for (size_t i = 0; i < file->stage_count; i++) {
        const WorkflowStage *stage = &file->stages[i];
        problem.stages[i] = (PlanStage){NEW_ARRAY(Alternatives, stage->task_count), stage->task_count};
        for (size_t j = 0; j < stage->task_count; j++)
            problem.stages[i].tasks[j] = task_options(&stage->tasks[j], pools, pool_count);
    }
    return problem;
}
