#include "plan/workflow.h"

#include <math.h>

#include "base/memory.h"
#include "plan/charge.h"

/* A century, which leaves room to add up every stage's time. */
#define OPTION_USEC_MAX (36500 * USEC_PER_DAY)

#define NO_OPTION SIZE_MAX

/* A task's move from one undominated option to the next faster. Its last leads to NO_OPTION. */
typedef struct Upgrade {
    usec_t from_time;
    int64_t extra_cost;
    size_t stage, task, option;
} Upgrade;

/* The slowest first, and then the earliest task. */
typedef struct Upgrades {
    Upgrade *items;
    size_t count;
} Upgrades;

void plan_problem_clear(PlanProblem *problem) {
    for (size_t i = 0; i < problem->stage_count; i++) {
        for (size_t j = 0; j < problem->stages[i].task_count; j++)
            free(problem->stages[i].tasks[j].items);
        free(problem->stages[i].tasks);
    }
    free(problem->stages);
    *problem = (PlanProblem){};
}

void workflow_plan_clear(WorkflowPlan *plan) {
    free(TAKE(plan->choices));
}

TimeCost option_on_pool(usec_t size_usec, double speed, int64_t price) {
    usec_t time = llround(fmin((double)size_usec / speed, OPTION_USEC_MAX));
    return (TimeCost){time, charge_for(time, price)};
}

/* The faster of equals. The task's count if none is that fast. */
static size_t cheapest_within(const Alternatives *task, usec_t time) {
    size_t best = task->count;
    for (size_t i = 0; i < task->count; i++) {
        const TimeCost *option = &task->items[i], *other = &task->items[best];
        if (option->time <= time && (best == task->count || option->cost < other->cost ||
                                     (option->cost == other->cost && option->time < other->time)))
            best = i;
    }
    return best;
}

static int64_t least_cost(const PlanStage *stage) {
    int64_t cost = 0;
    for (const Alternatives *task = stage->tasks; task < stage->tasks + stage->task_count; task++)
        cost += task->items[cheapest_within(task, USEC_NEVER)].cost;
    return cost;
}

static usec_t least_time(const PlanStage *stage) {
    usec_t time = 0;
    for (const Alternatives *task = stage->tasks; task < stage->tasks + stage->task_count; task++) {
        usec_t fastest = USEC_NEVER;
        for (size_t i = 0; i < task->count; i++)
            fastest = MIN(fastest, task->items[i].time);
        time = MAX(time, fastest);
    }
    return time;
}

int64_t workflow_least(const PlanProblem *problem, LimitType type) {
    int64_t sum = 0;
    for (size_t i = 0; i < problem->stage_count; i++)
        sum += (type == LIMIT_BUDGET ? least_cost : least_time)(&problem->stages[i]);
    return sum;
}

static void add_upgrades(Upgrades *upgrades, const Alternatives *task, size_t stage, size_t number) {
    TimeCost from = task->items[cheapest_within(task, USEC_NEVER)];
    for (size_t to; (to = cheapest_within(task, from.time - 1)) < task->count; from = task->items[to]) {
        GROW(upgrades->items, upgrades->count);
        upgrades->items[upgrades->count++] =
            (Upgrade){from.time, task->items[to].cost - from.cost, stage, number, to};
    }
    GROW(upgrades->items, upgrades->count);
    upgrades->items[upgrades->count++] = (Upgrade){from.time, 0, stage, number, NO_OPTION};
}

static int compare_upgrades(const void *first, const void *second) {
    const Upgrade *a = first, *b = second;
    return COMPARE(b->from_time, a->from_time) ?: COMPARE(a->task, b->task);
}

static Upgrades list_upgrades(const PlanStage *stages, size_t stage_count) {
    Upgrades upgrades = {};
    size_t number = 0;
    for (size_t i = 0; i < stage_count; i++)
        for (size_t j = 0; j < stages[i].task_count; j++)
            add_upgrades(&upgrades, &stages[i].tasks[j], i, number++);
    if (upgrades.count > 0)
        qsort(upgrades.items, upgrades.count, sizeof(Upgrade), compare_upgrades);
    return upgrades;
}

Alternatives stage_alternatives(const PlanStage *stage) {
    Upgrades upgrades = list_upgrades(stage, 1);
    TimeCost *items = NEW_ARRAY(TimeCost, upgrades.count + 1), *end = items + upgrades.count + 1,
             *first = end;
    TimeCost fastest = {least_time(stage), least_cost(stage)};
    for (size_t i = 0; i < upgrades.count && upgrades.items[i].from_time > fastest.time; i++) {
        if (first == end || first->time != upgrades.items[i].from_time)
            *--first = (TimeCost){upgrades.items[i].from_time, fastest.cost};
        fastest.cost += upgrades.items[i].extra_cost;
    }
    *--first = fastest;
    free(upgrades.items);
    size_t count = (size_t)(end - first);
    return (Alternatives){memmove(items, first, count * sizeof(TimeCost)), count};
}

Frontier workflow_frontier(const PlanProblem *problem) {
    CLEANUP(freep) Alternatives *stages = NEW_ARRAY(Alternatives, problem->stage_count);
    for (size_t i = 0; i < problem->stage_count; i++)
        stages[i] = stage_alternatives(&problem->stages[i]);
    Frontier frontier = frontier_build(stages, problem->stage_count, FRONTIER_STEPS_DEFAULT);
    for (size_t i = 0; i < problem->stage_count; i++)
        free(stages[i].items);
    return frontier;
}

static size_t count_tasks(const PlanProblem *problem) {
    size_t count = 0;
    for (size_t i = 0; i < problem->stage_count; i++)
        count += problem->stages[i].task_count;
    return count;
}

static TimeCost add_up(const PlanProblem *problem, const size_t *choices) {
    TimeCost total = {};
    for (size_t i = 0; i < problem->stage_count; i++) {
        usec_t slowest = 0;
        for (size_t j = 0; j < problem->stages[i].task_count; j++) {
            TimeCost option = problem->stages[i].tasks[j].items[*choices++];
            slowest = MAX(slowest, option.time);
            total.cost += option.cost;
        }
        total.time += slowest;
    }
    return total;
}

bool workflow_plan_exact(const PlanProblem *problem, PlanLimit limit, WorkflowPlan *ret) {
    CLEANUP(frontier_clear) Frontier frontier = workflow_frontier(problem);
    size_t point;
    if (!frontier_find(&frontier, limit, &point))
        return false;
    CLEANUP(freep) size_t *taken = NEW_ARRAY(size_t, problem->stage_count);
    frontier_trace(&frontier, point, taken);
    size_t *choices = NEW_ARRAY(size_t, count_tasks(problem)), *next = choices;
    for (size_t i = 0; i < problem->stage_count; i++) {
        const PlanStage *stage = &problem->stages[i];
        CLEANUP(freep) TimeCost *alternatives = stage_alternatives(stage).items;
        for (size_t j = 0; j < stage->task_count; j++)
            *next++ = cheapest_within(&stage->tasks[j], alternatives[taken[i]].time);
    }
    *ret = (WorkflowPlan){frontier.points[point], frontier.gap, choices};
    return true;
}

/* From the cheapest plan, makes those of the first `count` upgrades that the spare money pays for. A stage is
 * left alone once its slowest task can go no further. */
static void upgrade(const PlanProblem *problem, const Upgrade *upgrades, size_t count, int64_t spare,
                    size_t *ret_choices) {
    size_t tasks = 0;
    for (size_t i = 0; i < problem->stage_count; i++)
        for (size_t j = 0; j < problem->stages[i].task_count; j++)
            ret_choices[tasks++] = cheapest_within(&problem->stages[i].tasks[j], USEC_NEVER);
    CLEANUP(freep) bool *stuck = NEW_ARRAY(bool, problem->stage_count);
    for (size_t i = 0; i < count; i++) {
        size_t stage = upgrades[i].stage;
        stuck[stage] |= upgrades[i].option == NO_OPTION || upgrades[i].extra_cost > spare;
        if (stuck[stage])
            continue;
        spare -= upgrades[i].extra_cost;
        ret_choices[upgrades[i].task] = upgrades[i].option;
    }
}

/* No upgrade lengthens a plan, so the first that meets the deadline can be found by halving. */
static void upgrade_until(const PlanProblem *problem, Upgrades upgrades, usec_t deadline,
                          size_t *ret_choices) {
    size_t low = 0, high = upgrades.count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        upgrade(problem, upgrades.items, middle, INT64_MAX, ret_choices);
        if (add_up(problem, ret_choices).time <= deadline)
            high = middle;
        else
            low = middle + 1;
    }
    upgrade(problem, upgrades.items, low, INT64_MAX, ret_choices);
}

bool workflow_plan_greedy(const PlanProblem *problem, PlanLimit limit, WorkflowPlan *ret) {
    int64_t least = workflow_least(problem, limit.type);
    if (limit.value < least)
        return false;
    Upgrades upgrades = list_upgrades(problem->stages, problem->stage_count);
    size_t *choices = NEW_ARRAY(size_t, count_tasks(problem));
    if (limit.type == LIMIT_BUDGET)
        upgrade(problem, upgrades.items, upgrades.count, limit.value - least, choices);
    else
        upgrade_until(problem, upgrades, limit.value, choices);
    free(upgrades.items);
    *ret = (WorkflowPlan){.total = add_up(problem, choices), .choices = choices};
    return true;
}
