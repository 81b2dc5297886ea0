/* The multiple-choice knapsack over stages, by merging sorted lists of undominated points. */
#include "base/memory.h"
#include "plan/workflow.h"

/* Over all stages; each takes eight bytes. */
#define TRAILS_MAX 8000000
#define POINTS_MAX 200000
#define POINTS_MIN 16

struct Trail {
    uint32_t parent, choice;
};

typedef struct Point {
    TimeCost at;
    Trail trail;
} Point;

/* By rising time and falling cost. */
typedef struct Points {
    Point *items;
    size_t count;
} Points;

static bool comes_first(TimeCost a, TimeCost b) {
    return a.time < b.time || (a.time == b.time && a.cost < b.cost);
}

/* The undominated among `kept` and the earlier stages' points followed by one alternative. A tie goes to the
 * newer. */
static size_t merge(Points kept, const Frontier *earlier, TimeCost step, uint32_t choice, Point *out) {
    size_t i = 0, count = 0;
    int64_t least = INT64_MAX;
    for (uint32_t j = 0; j < earlier->count; j++) {
        TimeCost next = {earlier->points[j].time + step.time, earlier->points[j].cost + step.cost};
        for (; i < kept.count && comes_first(kept.items[i].at, next); i++)
            if (kept.items[i].at.cost < least) {
                least = kept.items[i].at.cost;
                out[count++] = kept.items[i];
            }
        if (next.cost < least) {
            least = next.cost;
            out[count++] = (Point){next, {j, choice}};
        }
    }
    for (; i < kept.count; i++)
        if (kept.items[i].at.cost < least)
            out[count++] = kept.items[i];
    return count;
}

/* Keeps the fastest point, and the cheapest in each slice of time. The slices are the same each time, so
 * doing it again loses no more. */
static void thin(Points *points, usec_t slice) {
    size_t count = 1;
    for (size_t i = 1; i < points->count; i++)
        if (i + 1 == points->count ||
            points->items[i].at.time / slice != points->items[i + 1].at.time / slice)
            points->items[count++] = points->items[i];
    points->count = count;
}

static usec_t time_span(const TimeCost *items, size_t count) {
    usec_t least = USEC_NEVER, most = 0;
    for (size_t i = 0; i < count; i++) {
        least = MIN(least, items[i].time);
        most = MAX(most, items[i].time);
    }
    return most - least;
}

static void add_stage(Frontier *frontier, const Alternatives *stage, size_t points_max, Point *buffers[2]) {
    usec_t span = time_span(frontier->points, frontier->count) + time_span(stage->items, stage->count);
    usec_t slice = span / (usec_t)(points_max - 3) + 1;
    bool thinned = false;
    Points kept = {buffers[1], 0};
    for (uint32_t i = 0; i < stage->count; i++) {
        kept = (Points){buffers[i % 2], merge(kept, frontier, stage->items[i], i, buffers[i % 2])};
        if (kept.count > points_max) {
            thin(&kept, slice);
            thinned = true;
        }
    }
    Trail *trails = NEW_ARRAY(Trail, kept.count);
    for (size_t i = 0; i < kept.count; i++) {
        frontier->points[i] = kept.items[i].at;
        trails[i] = kept.items[i].trail;
    }
    frontier->count = kept.count;
    frontier->trails[frontier->stage_count++] = trails;
    frontier->gap += thinned ? slice : 0;
}

Frontier frontier_build(const Alternatives *stages, size_t stage_count, size_t steps_max) {
    size_t alternatives = 1;
    for (size_t i = 0; i < stage_count; i++)
        alternatives += stages[i].count;
    size_t points_max = MIN(steps_max / alternatives, TRAILS_MAX / (stage_count + 1));
    points_max = CLAMP(points_max, POINTS_MIN, POINTS_MAX);

    Frontier frontier = {NEW_ARRAY(TimeCost, points_max), 1, .trails = NEW_ARRAY(Trail *, stage_count)};
    CLEANUP(freep) Point *room = NEW_ARRAY(Point, 4 * points_max);
    for (size_t i = 0; i < stage_count; i++)
        add_stage(&frontier, &stages[i], points_max, (Point *[]){room, room + 2 * points_max});
    return frontier;
}

void frontier_clear(Frontier *frontier) {
    for (size_t i = 0; i < frontier->stage_count; i++)
        free(frontier->trails[i]);
    free(frontier->trails);
    free(frontier->points);
    *frontier = (Frontier){};
}

int64_t frontier_least(const Frontier *frontier, LimitType type) {
    return type == LIMIT_BUDGET ? frontier->points[frontier->count - 1].cost : frontier->points[0].time;
}

bool frontier_find(const Frontier *frontier, PlanLimit limit, size_t *ret_point) {
    if (limit.value < frontier_least(frontier, limit.type))
        return false;
    size_t point = 0;
    if (limit.type == LIMIT_BUDGET)
        while (frontier->points[point].cost > limit.value)
            point++;
    else
        while (point + 1 < frontier->count && frontier->points[point + 1].time <= limit.value)
            point++;
    *ret_point = point;
    return true;
}

void frontier_trace(const Frontier *frontier, size_t point, size_t *ret_choices) {
    for (size_t stage = frontier->stage_count; stage-- > 0;) {
        ret_choices[stage] = frontier->trails[stage][point].choice;
        point = frontier->trails[stage][point].parent;
    }
}
