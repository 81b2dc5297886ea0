#include "plan/assign.h"

#include "base/memory.h"

void matrix_clear(Matrix *matrix) {
    free(matrix->times);
    *matrix = (Matrix){};
}

AssignScore assign_score(const Matrix *matrix, const uint32_t *assignment, double *ret_loads) {
    CLEANUP(freep) double *loads = NEW_ARRAY(double, matrix->machines);
    AssignScore score = {};
    for (size_t job = 0; job < matrix->jobs; job++)
        loads[assignment[job]] += matrix_row(matrix, job)[assignment[job]];
    for (size_t machine = 0; machine < matrix->machines; machine++) {
        score.cost += loads[machine];
        score.makespan = MAX(score.makespan, loads[machine]);
    }
    score.apu = score.makespan > 0 ? score.cost / score.makespan / (double)matrix->machines : 1;
    if (ret_loads)
        memcpy(ret_loads, loads, matrix->machines * sizeof(*loads));
    return score;
}

void assign_cheapest(const Matrix *matrix, uint32_t *ret_assignment) {
    for (size_t job = 0; job < matrix->jobs; job++) {
        const double *row = matrix_row(matrix, job);
        uint32_t best = 0;
        for (uint32_t machine = 1; machine < matrix->machines; machine++)
            if (row[machine] < row[best])
                best = machine;
        ret_assignment[job] = best;
    }
}
