/* Assigning independent jobs to unlike machines. An assignment is an array with each job's machine, from 0.
 */
#pragma once

#include "base/macro.h"
#include "base/time.h"

typedef struct Matrix {
    size_t jobs, machines; /* at least one of each */
    double *times;         /* job by job; finite and not negative */
} Matrix;

static inline const double *matrix_row(const Matrix *matrix, size_t job) {
    return matrix->times + job * matrix->machines;
}

void matrix_clear(Matrix *matrix);

typedef struct AssignScore {
    double cost;     /* the sum of the loads */
    double makespan; /* the largest load */
    double apu;      /* the mean of load ÷ makespan; 1 if there is no load */
} AssignScore;

/* `ret_loads` has room for each machine, or is NULL. */
AssignScore assign_score(const Matrix *matrix, const uint32_t *assignment, double *ret_loads);

/* Each job on its quickest machine, which gives the least cost. */
void assign_cheapest(const Matrix *matrix, uint32_t *ret_assignment);

/* Maps the job that can end soonest, and repeats. Ties go to the earlier job, then the earlier machine.
 * `ready` has the load that each machine starts with, or is NULL. `ret_order` gets the jobs in the order in
 * which they were mapped, or is NULL. */
void assign_min_min(const Matrix *matrix, const double *ready, uint32_t *ret_assignment, uint32_t *ret_order);

typedef struct SearchLimits {
    usec_t duration;
    unsigned threads;
    uint64_t seed;
    usec_t (*now)(void); /* any steady clock, which every thread may read */
} SearchLimits;

/* Searches for the least makespan, and never does worse than Min-Min. Returns a lower bound on the makespan
 * of every assignment, which equals this one's if it is proven the best. */
double assign_search(const Matrix *matrix, const SearchLimits *limits, uint32_t *ret_assignment);
