/* Of the jobs that are left, a machine can only win with its quickest. So each machine's jobs are sorted
 * once, and a step compares one job for each machine. */
#include <math.h>

#include "base/memory.h"
#include "plan/assign.h"

#define UNMAPPED UINT32_MAX

typedef struct Entry {
    double time;
    uint32_t job;
} Entry;

static int compare_entries(const void *left, const void *right) {
    const Entry *a = left, *b = right;
    return COMPARE(a->time, b->time) ?: COMPARE(a->job, b->job);
}

static Entry *sort_columns(const Matrix *matrix) {
    size_t count = matrix->jobs * matrix->machines;
    Entry *entries = NEW_ARRAY(Entry, count);
    for (size_t machine = 0; machine < matrix->machines; machine++) {
        Entry *column = entries + machine * matrix->jobs;
        for (uint32_t job = 0; job < matrix->jobs; job++)
            column[job] = (Entry){matrix_row(matrix, job)[machine], job};
        qsort(column, matrix->jobs, sizeof(*column), compare_entries);
    }
    return entries;
}

void assign_min_min(const Matrix *matrix, const double *ready, uint32_t *ret_assignment,
                    uint32_t *ret_order) {
    CLEANUP(freep) Entry *entries = sort_columns(matrix);
    CLEANUP(freep) size_t *heads = NEW_ARRAY(size_t, matrix->machines);
    CLEANUP(freep) double *loads = NEW_ARRAY(double, matrix->machines);
    if (ready)
        memcpy(loads, ready, matrix->machines * sizeof(*loads));
    for (size_t job = 0; job < matrix->jobs; job++)
        ret_assignment[job] = UNMAPPED;
    for (size_t step = 0; step < matrix->jobs; step++) {
        Entry soonest = {INFINITY, UNMAPPED};
        uint32_t chosen = 0;
        for (uint32_t machine = 0; machine < matrix->machines; machine++) {
            const Entry *column = entries + machine * matrix->jobs;
            while (ret_assignment[column[heads[machine]].job] != UNMAPPED)
                heads[machine]++;
            Entry end = column[heads[machine]];
            end.time += loads[machine];
            if (compare_entries(&end, &soonest) < 0) {
                soonest = end;
                chosen = machine;
            }
        }
        ret_assignment[soonest.job] = chosen;
        loads[chosen] = soonest.time;
        if (ret_order)
            ret_order[step] = soonest.job;
    }
}
