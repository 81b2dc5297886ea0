#include "plan/slots.h"

#include <math.h>

#include "base/memory.h"

#define STAGE_WAYS 32
#define COMBINE_STEPS_MAX 2000000
/* Sums over all tasks stay far from overflow. */
#define AMOUNT_MAX 1e15

/* A pool's slots while a stage is packed. */
typedef struct PoolSlots {
    usec_t ends[SLOTS_WIDTH_MAX];
    size_t first_free;
} PoolSlots;

static int64_t amount(double value) {
    return (int64_t)ceil(MIN(value, AMOUNT_MAX));
}

static SlotTask task_in(const SlotStage *stage, SlotTask task, size_t number, const PoolSlots *pool_slots) {
    const SlotPool *pool = &stage->pools[number];
    task.pool = number;
    task.start = pool_slots->ends[pool_slots->first_free];
    task.time = MAX(amount((double)task.size * pool->pace), 1);
    double cpu_usec = (double)task.size * pool->cpu + (double)(task.start == 0 ? stage->headroom : 0);
    task.cost = amount(cpu_usec * (double)pool->price / USEC_PER_SEC);
    return task;
}

static bool is_better(const SlotTask *a, const SlotTask *b, usec_t bound) {
    usec_t a_end = a->start + a->time, b_end = b->start + b->time;
    return (COMPARE(MAX(a_end, bound), MAX(b_end, bound)) ?: COMPARE(a->cost, b->cost)
            ?: COMPARE(a_end, b_end)) < 0;
}

static void occupy(PoolSlots *pool_slots, size_t slots, usec_t until) {
    pool_slots->ends[pool_slots->first_free] = until;
    for (size_t i = 0; i < MIN(slots, SLOTS_WIDTH_MAX); i++)
        if (pool_slots->ends[i] < pool_slots->ends[pool_slots->first_free])
            pool_slots->first_free = i;
}

/* Each task goes to the cheapest pool where it ends within the bound, or else to where it ends first. */
static TimeCost pack(const SlotStage *stage, usec_t bound) {
    CLEANUP(freep) PoolSlots *pool_slots = NEW_ARRAY(PoolSlots, stage->pool_count);
    TimeCost total = {};
    for (SlotTask *task = stage->tasks; task < stage->tasks + stage->task_count; task++) {
        bool placed = false;
        for (size_t i = 0; i < stage->pool_count; i++) {
            if (!(task->pools >> i & 1) || stage->pools[i].slots == 0)
                continue;
            SlotTask there = task_in(stage, *task, i, &pool_slots[i]);
            if (!placed || is_better(&there, task, bound))
                *task = there;
            placed = true;
        }
        occupy(&pool_slots[task->pool], stage->pools[task->pool].slots, task->start + task->time);
        total = (TimeCost){MAX(total.time, task->start + task->time), total.cost + task->cost};
    }
    return total;
}

/* Packs the stage within ever tighter bounds, which it leaves in `bounds`. */
static Alternatives alternatives(const SlotStage *stage, usec_t bounds[STAGE_WAYS]) {
    TimeCost *ways = NEW_ARRAY(TimeCost, STAGE_WAYS);
    ways[0] = pack(stage, bounds[0] = 0);
    ways[1] = pack(stage, bounds[1] = USEC_NEVER);
    double step = pow((double)ways[0].time / (double)ways[1].time, 1.0 / (STAGE_WAYS - 2));
    size_t count = 2;
    for (usec_t bound = ways[1].time; count < STAGE_WAYS && bound > ways[0].time; count++) {
        bound = MAX(MIN(ways[count - 1].time - 1, (usec_t)((double)bound * step)), ways[0].time);
        ways[count] = pack(stage, bounds[count] = bound);
    }
    return (Alternatives){ways, count};
}

TimeCost slots_plan(const SlotStage *stages, size_t stage_count, PlanLimit limit) {
    CLEANUP(freep) Alternatives *ways = NEW_ARRAY(Alternatives, stage_count);
    CLEANUP(freep) usec_t *bounds = NEW_ARRAY(usec_t, stage_count * STAGE_WAYS);
    CLEANUP(freep) size_t *choices = NEW_ARRAY(size_t, stage_count);
    for (size_t i = 0; i < stage_count; i++)
        ways[i] = alternatives(&stages[i], &bounds[i * STAGE_WAYS]);
    CLEANUP(frontier_clear) Frontier frontier = frontier_build(ways, stage_count, COMBINE_STEPS_MAX);
    size_t point;
    if (!frontier_find(&frontier, limit, &point))
        point = limit.type == LIMIT_BUDGET ? frontier.count - 1 : 0;
    frontier_trace(&frontier, point, choices);
    for (size_t i = 0; i < stage_count; i++) {
        pack(&stages[i], bounds[i * STAGE_WAYS + choices[i]]);
        free(ways[i].items);
    }
    return frontier.points[point];
}
