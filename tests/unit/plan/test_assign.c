#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdatomic.h>

#include "base/memory.h"
#include "base/random.h"
#include "plan/bound.h"

#include <cmocka.h>

#define JOBS_MAX 200
#define MACHINES_MAX 8

static double paper_times[] = {2300, 2400, 2500, 2100, 2700, 2800, 2800, 2800, 2100,
                               2000, 3000, 2700, 2400, 2300, 2200, 2100, 1900, 2700};
static const Matrix paper = {6, 3, paper_times};
static uint32_t assignment[JOBS_MAX];

/* Each reading is a millisecond later, so that the work done does not depend on the host. */
static usec_t ticking(void) {
    static _Atomic usec_t now;
    return atomic_fetch_add(&now, USEC_PER_MSEC) + USEC_PER_MSEC;
}

static double search(const Matrix *matrix, usec_t duration, unsigned threads) {
    return assign_search(matrix, &(SearchLimits){duration, threads, 1, ticking}, assignment);
}

static double makespan(const Matrix *matrix) {
    return assign_score(matrix, assignment, NULL).makespan;
}

/* Whole times are small, so that they tie and may be 0. */
static Matrix random_matrix(Random *random, size_t jobs, size_t machines, bool whole) {
    static double times[JOBS_MAX * MACHINES_MAX];
    for (size_t i = 0; i < jobs * machines; i++)
        times[i] = whole ? random_below(random, 9) : random_between(random, 1, 100);
    return (Matrix){jobs, machines, times};
}

static double brute_force(const Matrix *matrix) {
    uint32_t digits[JOBS_MAX] = {};
    double least = INFINITY;
    for (size_t job = 0; job < matrix->jobs;) {
        least = fmin(least, assign_score(matrix, digits, NULL).makespan);
        for (job = 0; job < matrix->jobs && ++digits[job] == matrix->machines; job++)
            digits[job] = 0;
    }
    return least;
}

static void min_min_takes_the_papers_steps(void **state) {
    uint32_t order[6];
    double loads[3];
    assign_min_min(&paper, NULL, assignment, order);
    assert_memory_equal(assignment, ((uint32_t[]){2, 0, 2, 0, 1, 1}), sizeof(order));
    assert_memory_equal(order, ((uint32_t[]){5, 3, 2, 1, 4, 0}), sizeof(order));
    AssignScore score = assign_score(&paper, assignment, loads);
    assert_memory_equal(loads, ((double[]){4100, 4200, 4600}), sizeof(loads));
    assert_true(score.cost == 12900 && score.makespan == 4600 && fabs(score.apu - 0.934783) < 1e-6);
}

static void each_step_of_min_min_is_the_first_of_the_soonest(void **state) {
    Random random = {1};
    for (int round = 0; round < 50; round++) {
        Matrix matrix = random_matrix(&random, 20, 4, true);
        double loads[] = {3, 0, 1, 0};
        uint32_t order[20];
        assign_min_min(&matrix, loads, assignment, order);
        for (size_t step = 0; step < matrix.jobs; step++) {
            uint32_t job = order[step], machine = assignment[job];
            double end = loads[machine] + matrix_row(&matrix, job)[machine];
            for (size_t later = step; later < matrix.jobs; later++)
                for (uint32_t other = 0; other < matrix.machines; other++) {
                    double rival = loads[other] + matrix_row(&matrix, order[later])[other];
                    assert_true((COMPARE(end, rival) ?: COMPARE(job, order[later]) ?: COMPARE(machine, other)) <= 0);
                }
            loads[machine] = end;
        }
    }
}

static void the_papers_optima_are_found(void **state) {
    assert_true(search(&paper, USEC_PER_SEC, 1) == 4300 && makespan(&paper) == 4300);
    assign_cheapest(&paper, assignment);
    assert_true(assign_score(&paper, assignment, NULL).cost == 12600);
}

static void small_plans_equal_brute_force_and_bounds_stay_below(void **state) {
    Random random = {2};
    for (size_t round = 0; round < 112; round++) {
        Matrix matrix = random_matrix(&random, 1 + round % 7, 1 + round % 4, round % 3 == 0);
        double optimum = brute_force(&matrix), prices[MACHINES_MAX];
        assert_true(bound_find(&matrix, ticking, ticking() + 200 * USEC_PER_MSEC, prices) <= optimum);
        assert_true(search(&matrix, USEC_PER_SEC, 1) == optimum);
        assert_true(makespan(&matrix) == optimum);
        assert_true(search(&matrix, 0, 1) <= optimum);
    }
}

static void annealing_beats_min_min_and_nears_the_bound(void **state) {
    Matrix matrix = random_matrix(&(Random){3}, JOBS_MAX, MACHINES_MAX, false);
    assign_min_min(&matrix, NULL, assignment, NULL);
    double greedy = makespan(&matrix), bound = search(&matrix, 100 * USEC_PER_MSEC, 1);
    assert_true(bound < makespan(&matrix) && makespan(&matrix) < MIN(greedy, 1.04 * bound));
}

static void threads_stop_when_a_plan_meets_the_bound(void **state) {
    Matrix matrix = random_matrix(&(Random){4}, JOBS_MAX, 4, true);
    for (size_t i = 0; i < matrix.jobs * matrix.machines; i++)
        matrix.times[i] = (double)(1 + i / matrix.machines % 10);
    usec_t start = ticking();
    assert_true(search(&matrix, 20 * USEC_PER_SEC, 3) == 275 && makespan(&matrix) == 275);
    assert_true(ticking() - start < 20 * USEC_PER_SEC);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(min_min_takes_the_papers_steps),
        cmocka_unit_test(each_step_of_min_min_is_the_first_of_the_soonest),
        cmocka_unit_test(the_papers_optima_are_found),
        cmocka_unit_test(small_plans_equal_brute_force_and_bounds_stay_below),
        cmocka_unit_test(annealing_beats_min_min_and_nears_the_bound),
        cmocka_unit_test(threads_stop_when_a_plan_meets_the_bound),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
