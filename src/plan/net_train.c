/* The scores of a job's machines go through a softmax, and the residuals are its distance from Min-Min's
 * choice. So the net learns to rank machines, which is all that a plan asks of it. */
#include "plan/net_train.h"

#include <cminpack-1/cminpack.h>
#include <math.h>

#include "base/memory.h"
#include "base/random.h"

#define JOBS_MIN 12
#define JOBS_MAX 40
#define MACHINES_MIN 2
#define MACHINES_MAX 8
/* Min-Min's choices can be separated perfectly, so without a pull towards 0 the weights grow without end. */
#define DECAY 0.003

typedef struct Choice {
    size_t machines, chosen;
    NetInput inputs[MACHINES_MAX];
} Choice;

typedef struct Choices {
    Choice *items;
    size_t count, pairs;
} Choices;

typedef struct Training {
    const NetTrainingOptions *training_options;
    Choices training, validation;
    NetOutcome outcome;
} Training;

static int compare_times(const void *a, const void *b) {
    return COMPARE(*(const double *)a, *(const double *)b);
}

/* A job's size times a factor for each machine. In half of them the machines have one order of speed. */
static Matrix draw_matrix(Random *random, double times[JOBS_MAX * MACHINES_MAX]) {
    Matrix matrix = {.times = times};
    matrix.jobs = JOBS_MIN + random_below(random, JOBS_MAX - JOBS_MIN + 1);
    matrix.machines = MACHINES_MIN + random_below(random, MACHINES_MAX - MACHINES_MIN + 1);
    double spread = pow(10, random_between(random, 0.3, 2));
    bool consistent = random_below(random, 2);
    for (double *row = times; row < times + matrix.jobs * matrix.machines; row += matrix.machines) {
        double size = random_between(random, 1, 100);
        for (size_t i = 0; i < matrix.machines; i++)
            row[i] = size * random_between(random, 1, spread);
        if (consistent)
            qsort(row, matrix.machines, sizeof(double), compare_times);
    }
    return matrix;
}

/* Replays Min-Min's plan in the order in which it was made, to see the loads at each choice. */
static void add_choices(Choices *choices, const Matrix *matrix) {
    uint32_t plan[JOBS_MAX], order[JOBS_MAX];
    assign_min_min(matrix, NULL, plan, order);
    double loads[MACHINES_MAX] = {};
    for (size_t step = 0; step < matrix->jobs; step++) {
        size_t job = order[step];
        Choice choice = {matrix->machines, plan[job]};
        net_inputs(matrix_row(matrix, job), loads, matrix->machines, choice.inputs);
        GROW(choices->items, choices->count);
        choices->items[choices->count++] = choice;
        choices->pairs += matrix->machines;
        loads[plan[job]] += matrix_row(matrix, job)[plan[job]];
    }
}

static void find_shares(const Net *net, const Choice *choice, double *ret,
                        double (*ret_gradients)[NET_WEIGHTS]) {
    double top = -INFINITY, sum = 0;
    for (size_t i = 0; i < choice->machines; i++) {
        ret[i] = net_score(net, choice->inputs[i], ret_gradients ? ret_gradients[i] : NULL);
        top = MAX(top, ret[i]);
    }
    for (size_t i = 0; i < choice->machines; i++) {
        ret[i] = exp(ret[i] - top);
        sum += ret[i];
    }
    for (size_t i = 0; i < choice->machines; i++)
        ret[i] /= sum;
}

/* Returns their mean square. `ret` may be NULL. */
static double find_residuals(const Net *net, const Choices *choices, double *ret) {
    double sum = 0, shares[MACHINES_MAX];
    for (const Choice *choice = choices->items; choice < choices->items + choices->count; choice++) {
        find_shares(net, choice, shares, NULL);
        for (size_t i = 0; i < choice->machines; i++) {
            double residual = shares[i] - (i == choice->chosen);
            sum += residual * residual;
            if (ret)
                *ret++ = residual;
        }
    }
    return sum / (double)choices->pairs;
}

/* Column by column, each of `rows` numbers: one for each pair, and then one for each weight's decay. */
static void find_jacobian(const Net *net, const Choices *choices, double *ret, size_t rows) {
    double shares[MACHINES_MAX], gradients[MACHINES_MAX][NET_WEIGHTS];
    for (const Choice *choice = choices->items; choice < choices->items + choices->count; choice++) {
        find_shares(net, choice, shares, gradients);
        for (size_t w = 0; w < (size_t)NET_WEIGHTS; w++) {
            double mean = 0;
            for (size_t i = 0; i < choice->machines; i++)
                mean += shares[i] * gradients[i][w];
            for (size_t i = 0; i < choice->machines; i++)
                ret[w * rows + i] = shares[i] * (gradients[i][w] - mean);
        }
        ret += choice->machines;
    }
    for (size_t w = 0; w < (size_t)NET_WEIGHTS; w++)
        for (size_t i = 0; i < (size_t)NET_WEIGHTS; i++)
            ret[w * rows + i] = i == w ? DECAY : 0;
}

/* Returns whether to go on. */
static bool end_epoch(Training *training, const Net *net, int number) {
    NetOutcome *outcome = &training->outcome;
    NetEpoch epoch = {number, find_residuals(net, &training->training, NULL),
                      find_residuals(net, &training->validation, NULL)};
    if (training->training_options->progress)
        training->training_options->progress(&epoch);
    if (number == 0 || epoch.validation_error < outcome->kept.validation_error) {
        outcome->kept = epoch;
        outcome->net = *net;
    }
    outcome->epochs = number;
    return number - outcome->kept.number < NET_PATIENCE && number < training->training_options->epochs_max;
}

/* MINPACK asks for residuals (1) at each step that it tries, and for the Jacobian (2) after each that it
 * takes. */
static int evaluate(void *userdata, int rows, int columns, const double *weights, double *residuals,
                    double *jacobian, int stride, int request) {
    Training *training = userdata;
    Net net;
    memcpy(net.weights, weights, sizeof net.weights);
    if (request == 1) {
        find_residuals(&net, &training->training, residuals);
        for (int w = 0; w < NET_WEIGHTS; w++)
            residuals[rows - NET_WEIGHTS + w] = DECAY * weights[w];
        return 0;
    }
    if (!end_epoch(training, &net, training->outcome.epochs + 1))
        return -1;
    find_jacobian(&net, &training->training, jacobian, (size_t)stride);
    return 0;
}

static void fit(Training *training, Random *random) {
    double weights[NET_WEIGHTS], scales[NET_WEIGHTS], work[4][NET_WEIGHTS];
    for (int w = 0; w < NET_WEIGHTS; w++) {
        weights[w] = random_between(random, -1, 1);
        scales[w] = 1; /* damping by μI, as in the paper */
    }
    size_t rows = training->training.pairs + (size_t)NET_WEIGHTS;
    CLEANUP(freep) double *residuals = NEW_ARRAY(double, rows), *trial = NEW_ARRAY(double, rows);
    CLEANUP(freep) double *jacobian = NEW_ARRAY(double, rows *(size_t)NET_WEIGHTS);
    int pivots[NET_WEIGHTS], evaluations, jacobians;
    const int given_scales = 2;
    const double tolerance = 1e-10, first_step = 1;
    lmder(evaluate, training, (int)rows, NET_WEIGHTS, weights, residuals, jacobian, (int)rows, tolerance,
          tolerance, 0, INT_MAX, scales, given_scales, first_step, 0, &evaluations, &jacobians, pivots,
          work[0], work[1], work[2], work[3], trial);
}

static NetGrade grade(const Matrix *matrix, const uint32_t *plan, const uint32_t *min_min) {
    size_t same = 0;
    for (size_t job = 0; job < matrix->jobs; job++)
        same += plan[job] == min_min[job];
    double theirs = assign_score(matrix, min_min, NULL).makespan,
           ours = assign_score(matrix, plan, NULL).makespan;
    return (NetGrade){(double)same / (double)matrix->jobs, theirs > 0 ? ours / theirs : 1};
}

void net_grade(const Net *net, const Matrix *matrix, NetGrade *ret_net, NetGrade *ret_cheapest) {
    CLEANUP(freep)
    uint32_t *min_min = NEW_ARRAY(uint32_t, matrix->jobs), *plan = NEW_ARRAY(uint32_t, matrix->jobs);
    assign_min_min(matrix, NULL, min_min, NULL);
    assign_net(net, matrix, NULL, plan);
    *ret_net = grade(matrix, plan, min_min);
    assign_cheapest(matrix, plan);
    *ret_cheapest = grade(matrix, plan, min_min);
}

static void add_to_mean(NetGrade *mean, NetGrade one, size_t count) {
    mean->agreement += one.agreement / (double)count;
    mean->makespan_ratio += one.makespan_ratio / (double)count;
}

NetOutcome net_train(const NetTrainingOptions *training_options) {
    Random random = {training_options->seed};
    size_t fifth = training_options->matrices / 5;
    Training training = {training_options, .outcome = {.epochs = -1, .test_matrices = fifth}};
    double times[JOBS_MAX * MACHINES_MAX];
    for (size_t i = fifth; i < training_options->matrices; i++) {
        Matrix matrix = draw_matrix(&random, times);
        add_choices(i < 2 * fifth ? &training.validation : &training.training, &matrix);
    }
    fit(&training, &random);
    free(training.training.items);
    free(training.validation.items);

    for (size_t i = 0; i < fifth; i++) {
        Matrix matrix = draw_matrix(&random, times);
        NetGrade of_net, of_cheapest;
        net_grade(&training.outcome.net, &matrix, &of_net, &of_cheapest);
        add_to_mean(&training.outcome.of_net, of_net, fifth);
        add_to_mean(&training.outcome.of_cheapest, of_cheapest, fifth);
    }
    return training.outcome;
}
