#include "plan/bound.h"

#include <math.h>

#include "base/memory.h"

#define ROUNDS 3000
#define FIRST_STEP 0.3
#define LAST_STEP 1e-5
#define ROUNDING 1e-11 /* more than a sum of 100,000 doubles loses */
#define TREE_JOBS_MAX 64

double bound_least_charge(const Matrix *matrix, const double *prices, size_t job, uint32_t *ret_machine) {
    const double *row = matrix_row(matrix, job);
    double least = INFINITY;
    uint32_t cheapest = 0;
    for (uint32_t machine = 0; machine < matrix->machines; machine++) {
        double charge = prices[machine] * row[machine];
        cheapest = charge < least ? machine : cheapest;
        least = MIN(charge, least);
    }
    *ret_machine = cheapest;
    return least;
}

/* Gives each job its cheapest machine, and returns the sum of the charges. */
static double buy_cheapest(const Matrix *matrix, const double *prices, double *ret_loads) {
    double sum = 0;
    memset(ret_loads, 0, matrix->machines * sizeof(*ret_loads));
    for (size_t job = 0; job < matrix->jobs; job++) {
        uint32_t machine;
        sum += bound_least_charge(matrix, prices, job, &machine);
        ret_loads[machine] += matrix_row(matrix, job)[machine];
    }
    return sum;
}

/* A subgradient step: an overloaded machine gets dearer. */
static void adjust_prices(double *prices, const double *loads, size_t count, double level, double step) {
    double sum = 0;
    for (size_t machine = 0; machine < count; machine++)
        sum += prices[machine] *= exp(step * MIN(loads[machine] / level - 1, 2));
    for (size_t machine = 0; machine < count; machine++)
        prices[machine] /= sum;
}

/* No plan ends before its longest job, and whole times make a whole makespan. */
static double tighten(const Matrix *matrix, double bound) {
    bool whole = true;
    for (size_t job = 0; job < matrix->jobs; job++) {
        const double *row = matrix_row(matrix, job);
        double least = INFINITY;
        for (size_t machine = 0; machine < matrix->machines; machine++) {
            least = MIN(least, row[machine]);
            whole = whole && row[machine] == floor(row[machine]);
        }
        bound = MAX(bound, least);
    }
    return whole ? ceil(bound) : bound;
}

double bound_find(const Matrix *matrix, usec_t (*now)(void), usec_t deadline, double *ret_prices) {
    size_t count = matrix->machines;
    CLEANUP(freep) double *prices = NEW_ARRAY(double, count);
    CLEANUP(freep) double *loads = NEW_ARRAY(double, count);
    for (size_t machine = 0; machine < count; machine++)
        prices[machine] = 1 / (double)count;
    double best = -1, progress = 0;
    usec_t start = now();
    for (unsigned round = 1; progress < 1 && best != 0; round++) {
        double value = buy_cheapest(matrix, prices, loads);
        if (value > best) {
            best = value;
            memcpy(ret_prices, prices, count * sizeof(*prices));
        }
        if (value > 0)
            adjust_prices(prices, loads, count, value, FIRST_STEP * pow(LAST_STEP / FIRST_STEP, progress));
        double spent = (double)(now() - start) / (double)MAX(deadline - start, 1);
        progress = MAX((double)round / ROUNDS, spent);
    }
    return tighten(matrix, best * (1 - ROUNDING));
}

typedef struct Tree {
    const Matrix *matrix;
    const double *prices;
    double least[TREE_JOBS_MAX]; /* each job's least charge */
    uint32_t order[TREE_JOBS_MAX], path[TREE_JOBS_MAX];
    double *loads;
    uint32_t *best;
    double makespan; /* of the best */
    int64_t steps;   /* that are left */
} Tree;

/* `bound` is the charges of the placed jobs plus the least charges of the rest. */
// NOLINTNEXTLINE(misc-no-recursion): no deeper than TREE_JOBS_MAX
static void descend(Tree *tree, size_t depth, double bound, double makespan) {
    const Matrix *matrix = tree->matrix;
    if (depth == matrix->jobs) {
        tree->makespan = makespan;
        memcpy(tree->best, tree->path, matrix->jobs * sizeof(*tree->best));
        return;
    }
    uint32_t job = tree->order[depth];
    const double *row = matrix_row(matrix, job);
    for (uint32_t machine = 0; machine < matrix->machines && --tree->steps > 0; machine++) {
        double load = tree->loads[machine], end = MAX(makespan, load + row[machine]);
        double raised = bound + tree->prices[machine] * row[machine] - tree->least[job];
        if (end >= tree->makespan || raised * (1 - ROUNDING) >= tree->makespan)
            continue;
        tree->path[job] = machine;
        tree->loads[machine] += row[machine];
        descend(tree, depth + 1, raised, end);
        tree->loads[machine] = load;
    }
}

static int compare_dearest_first(const void *left, const void *right, void *charges) {
    const double *least = charges;
    return COMPARE(least[*(const uint32_t *)right], least[*(const uint32_t *)left]);
}

bool bound_exhaust(const Matrix *matrix, const double *prices, int64_t steps, uint32_t *assignment) {
    if (matrix->jobs > TREE_JOBS_MAX)
        return false;
    CLEANUP(freep) double *loads = NEW_ARRAY(double, matrix->machines);
    Tree tree = {matrix, prices, .loads = loads, .best = assignment, .steps = steps};
    tree.makespan = assign_score(matrix, assignment, NULL).makespan;
    double bound = 0;
    for (uint32_t job = 0; job < matrix->jobs; job++) {
        tree.order[job] = job;
        bound += tree.least[job] = bound_least_charge(matrix, prices, job, &tree.path[job]);
    }
    qsort_r(tree.order, matrix->jobs, sizeof(*tree.order), compare_dearest_first, tree.least);
    descend(&tree, 0, bound, 0);
    return tree.steps > 0;
}
