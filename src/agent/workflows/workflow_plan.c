#include "agent/workflows/workflow_plan.h"

#include "agent/workflows/workflow.h"
#include "format/units.h"
#include "plan/slots.h"

/* What starting a task and hearing of its end add to its size. */
#define OVERHEAD_USEC (20 * USEC_PER_MSEC)
/* The stated sizes count as this much evidence, so that a few tiny tasks don't overturn them. */
#define TRUST_USEC (0.5 * USEC_PER_SEC)

/* A plan that used all of the time left would be late as often as not. */
#define DEADLINE_PART 0.9

typedef struct Evidence {
    double expected_usec, run_usec, cpu_usec;
} Evidence;

size_t workflow_width(const Agent *agent, uid_t uid, const Pool *pool) {
    int64_t slots = MIN(pool_slots(agent->core, pool), agent_limits(agent, uid)->slots_max ?: SLOTS_MAX);
    return (size_t)MIN(slots, SLOTS_WIDTH_MAX);
}

/* From the tasks that ran in that pool, or for NULL in any. */
static Evidence evidence_of(const Core *core, const StoredWorkflow *workflow, size_t count,
                            const char *pool) {
    Evidence evidence = {};
    for (const WorkflowStep *step = workflow->steps; step < workflow->steps + count; step++) {
        uint8_t number = core_find_pool(core, step->pool);
        if (number == 0 || (pool && !streq(pool, step->pool)))
            continue;
        evidence.expected_usec += (double)(step->size + OVERHEAD_USEC) / core->pools[number - 1].terms.speed;
        evidence.run_usec += (double)step->run_usec;
        evidence.cpu_usec += (double)step->cpu_usec;
    }
    return evidence;
}

/* How a task's time and CPU time in this pool compare with its size. */
static SlotPool learn_pool(const Core *core, const StoredWorkflow *workflow, size_t done, const Pool *pool) {
    const PoolTerms *terms = &pool->terms;
    /* A quota makes a task wait, and waiting is free. */
    double busy = terms->quota > 0 ? MIN(terms->quota / (double)pool_slots(core, pool), 1) : 1;
    Evidence seen = evidence_of(core, workflow, done, terms->name);
    if (seen.expected_usec == 0) {
        seen = evidence_of(core, workflow, done, NULL);
        seen.cpu_usec = seen.run_usec * busy;
    }
    double sizes = (seen.expected_usec + TRUST_USEC) * terms->speed;
    return (SlotPool){.pace = (seen.run_usec + TRUST_USEC) / sizes,
                      .cpu = (seen.cpu_usec + TRUST_USEC * busy) / sizes};
}

/* At the price that the stage's own tasks will bring about, beside what is there now. */
static SlotPool pool_for_stage(const Agent *agent, uid_t uid, const Pool *pool, SlotPool learned,
                               size_t tasks) {
    const Core *core = agent->core;
    learned.slots = pool->terms.reserve ? 0 : MIN(workflow_width(agent, uid, pool), tasks);
    learned.price =
        price_at(pool->terms.price, pool_demand(core, pool) + (double)learned.slots, pool_slots(core, pool));
    return learned;
}

static int read_task(const Core *core, const WorkflowStep *step, SlotTask *ret, Error *error) {
    uint8_t only = core_find_pool(core, step->only);
    if (step->only && (only == 0 || core->pools[only - 1].terms.reserve))
        return error_set(error, EINVAL, "its pool %s is gone", format_excerpt(step->only).text);
    *ret = (SlotTask){step->size + OVERHEAD_USEC, only > 0 ? UINT64_C(1) << (only - 1) : UINT64_MAX};
    return 0;
}

static int64_t limit_left(const StoredWorkflow *workflow, size_t done) {
    if (workflow->budget == WORKFLOW_NO_LIMIT)
        return (int64_t)(DEADLINE_PART * (double)(workflow->submitted_at + workflow->deadline_usec -
                                                  clock_usec(CLOCK_REALTIME)));
    int64_t left = workflow->budget;
    for (size_t i = 0; i < done; i++)
        left -= workflow->steps[i].charge;
    return left;
}

int workflow_plan(const Agent *agent, StoredWorkflow *workflow, size_t first, TimeCost *ret, Error *error) {
    const Core *core = agent->core;
    WorkflowStep *steps = workflow->steps + first;
    size_t count = workflow->step_count - first, stage_count = steps[count - 1].stage - steps[0].stage + 1;
    bool by_budget = workflow->budget != WORKFLOW_NO_LIMIT;
    CLEANUP(freep) SlotTask *tasks = NEW_ARRAY(SlotTask, count);
    CLEANUP(freep) SlotStage *stages = NEW_ARRAY(SlotStage, stage_count);
    CLEANUP(freep) SlotPool *pools = NEW_ARRAY(SlotPool, stage_count * core->pool_count);
    for (size_t i = 0; i < count; i++) {
        if (read_task(core, &steps[i], &tasks[i], error) < 0)
            return -EINVAL;
        size_t stage = steps[i].stage - steps[0].stage;
        if (stages[stage].task_count == 0)
            stages[stage] = (SlotStage){&tasks[i], 0, &pools[stage * core->pool_count], core->pool_count,
                                        by_budget ? WORKFLOW_HEADROOM_USEC : 0};
        stages[stage].task_count++;
    }
    for (size_t i = 0; i < core->pool_count; i++) {
        SlotPool learned = learn_pool(core, workflow, first, &core->pools[i]);
        for (size_t stage = 0; stage < stage_count; stage++)
            pools[stage * core->pool_count + i] =
                pool_for_stage(agent, workflow->uid, &core->pools[i], learned, stages[stage].task_count);
    }
    *ret = slots_plan(stages, stage_count,
                      (PlanLimit){by_budget ? LIMIT_BUDGET : LIMIT_DEADLINE, limit_left(workflow, first)});
    for (size_t i = 0; i < count; i++) {
        free(steps[i].pool);
        steps[i].pool = string_copy(core->pools[tasks[i].pool].terms.name);
        steps[i].planned_start = tasks[i].start;
        steps[i].planned_usec = tasks[i].time;
        steps[i].planned_cost = tasks[i].cost;
    }
    return 0;
}
