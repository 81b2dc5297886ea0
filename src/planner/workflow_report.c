#include "planner/workflow_report.h"

#include <inttypes.h>

#include "analysis/chart.h"
#include "format/table.h"

#define CHART_POINTS_MAX 1000

static json_t *seconds_to_json(usec_t usec) {
    return usec % USEC_PER_SEC == 0 ? json_integer(usec / USEC_PER_SEC) : json_real(usec_to_seconds(usec));
}

static json_t *total_to_json(TimeCost total) {
    return must(
        json_pack("{s:o, s:I}", "makespan", seconds_to_json(total.time), "cost", (json_int_t)total.cost));
}

static void print_json(json_t *object, usec_t gap) {
    json_object_set_new(object, "gap", seconds_to_json(gap));
    CLEANUP(freep) char *text = json_print(object);
    puts(text);
}

static void print_gap(usec_t gap) {
    if (gap > 0)
        printf("Too large to solve exactly: a plan of the same cost may be up to %.15g s faster.\n",
               usec_to_seconds(gap));
}

/* Among all pools, also for a task that is kept to one. */
static size_t choice_number(const Planning *planning, const WorkflowTask *task, size_t choice) {
    return workflow_task_first_pool(task, planning->pools, planning->pool_count) + choice;
}

static const char *pool_name(const Planning *planning, const WorkflowTask *task, size_t choice) {
    return task->options.count == 0 ? planning->pools[choice_number(planning, task, choice)].name : NULL;
}

static void print_plan_json(const Planning *planning, const WorkflowPlan *plan, const char *method) {
    json_t *choices = must(json_array()), *pools = must(json_array());
    const size_t *choice = plan->choices;
    for (size_t i = 0; i < planning->file.stage_count; i++) {
        const WorkflowStage *stage = &planning->file.stages[i];
        json_t *numbers = must(json_array()), *names = must(json_array());
        for (size_t j = 0; j < stage->task_count; j++, choice++) {
            json_array_append_new(
                numbers, json_integer((json_int_t)choice_number(planning, &stage->tasks[j], *choice)));
            json_array_append_new(names, json_pack("s?", pool_name(planning, &stage->tasks[j], *choice)));
        }
        json_array_append_new(choices, numbers);
        json_array_append_new(pools, names);
    }
    json_auto_t *object = total_to_json(plan->total);
    json_object_update_new(
        object, json_pack("{s:o, s:o, s:s}", "choices", choices, "pools", pools, "method", method));
    print_json(object, plan->gap);
}

static void add_label(Table *table, const char *name, size_t index) {
    if (name)
        table_add(table, COLOUR_NONE, name);
    else
        table_add_format(table, COLOUR_NONE, "%zu", index + 1);
}

static void add_time_cost(Table *table, TimeCost amounts) {
    table_add_format(table, COLOUR_NONE, "%.15g", usec_to_seconds(amounts.time));
    table_add_format(table, COLOUR_NONE, "%" PRId64, amounts.cost);
}

void report_plan(const Planning *planning, const WorkflowPlan *plan, const char *method, bool json) {
    if (json) {
        print_plan_json(planning, plan, method);
        return;
    }
    static const TableColumn columns[] = {{"STAGE", .shrinks = true},
                                          {"TASK", .shrinks = true},
                                          {"CHOICE"},
                                          {"SECONDS", .right = true},
                                          {"COST", .right = true}};
    CLEANUP(table_freep) Table *table = table_new(columns, COUNT_OF(columns));
    const size_t *choice = plan->choices;
    for (size_t i = 0; i < planning->file.stage_count; i++) {
        const WorkflowStage *stage = &planning->file.stages[i];
        for (size_t j = 0; j < stage->task_count; j++, choice++) {
            add_label(table, stage->name, i);
            add_label(table, stage->tasks[j].name, j);
            add_label(table, pool_name(planning, &stage->tasks[j], *choice), *choice);
            add_time_cost(table, planning->problem.stages[i].tasks[j].items[*choice]);
        }
    }
    table_print(table, table_style_of(stdout), stdout);
    printf("\nmakespan  %.15g s\ncost      %" PRId64 "\n", usec_to_seconds(plan->total.time),
           plan->total.cost);
    print_gap(plan->gap);
}

static void print_frontier_json(const Frontier *frontier) {
    json_t *points = must(json_array());
    for (size_t i = 0; i < frontier->count; i++)
        json_array_append_new(points, total_to_json(frontier->points[i]));
    json_auto_t *object = must(json_pack("{s:o}", "frontier", points));
    print_json(object, frontier->gap);
}

void report_frontier(const Frontier *frontier, bool json) {
    if (json) {
        print_frontier_json(frontier);
        return;
    }
    static const TableColumn columns[] = {{"MAKESPAN", .right = true}, {"COST", .right = true}};
    CLEANUP(table_freep) Table *table = table_new(columns, COUNT_OF(columns));
    for (size_t i = 0; i < frontier->count; i++)
        add_time_cost(table, frontier->points[i]);
    table_print(table, table_style_of(stdout), stdout);
    print_gap(frontier->gap);
}

int report_chart(const Frontier *frontier, const char *path, Error *error) {
    size_t count = MIN(frontier->count, CHART_POINTS_MAX);
    CLEANUP(freep) ChartPoint *points = NEW_ARRAY(ChartPoint, count);
    for (size_t i = 0; i < count; i++) {
        TimeCost point = frontier->points[i * (frontier->count - 1) / MAX(count - 1, 1)];
        points[i] = (ChartPoint){usec_to_seconds(point.time), (double)point.cost};
    }
    FILE *out = fopen(path, "we");
    if (!out)
        return error_errno(error, -errno, "cannot write %s", path);
    chart_write(&(Chart){CHART_STEPS, "The least cost for each deadline", "Deadline, in seconds",
                         "Cost, in credits", .series = &(ChartSeries){"frontier", points, count},
                         .series_count = 1},
                out);
    bool failed = ferror(out);
    return fclose(out) != 0 || failed ? error_errno(error, -(errno ?: EIO), "cannot write %s", path) : 0;
}
