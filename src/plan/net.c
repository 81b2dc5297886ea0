#include "plan/net.h"

#include <math.h>

#include "base/memory.h"

/* A machine with an input above 1 ends the job later than its fastest does, so how far above matters little.
 */
#define INPUT_MAX 2.0

typedef struct QueuedJob {
    double least;
    size_t job;
} QueuedJob;

static size_t index_of_least(const double *values, size_t count) {
    size_t least = 0;
    for (size_t i = 1; i < count; i++)
        if (values[i] < values[least])
            least = i;
    return least;
}

static double bounded_ratio(double value, double scale) {
    return value == 0 ? 0 : value >= INPUT_MAX * scale ? INPUT_MAX : value / scale;
}

void net_inputs(const double *times, const double *loads, size_t machines, NetInput *ret) {
    size_t fastest = index_of_least(times, machines);
    double least_load = loads[index_of_least(loads, machines)];
    double scale = loads[fastest] - least_load + times[fastest];
    for (size_t i = 0; i < machines; i++)
        ret[i] = (NetInput){bounded_ratio(times[i], scale), bounded_ratio(loads[i] - least_load, scale)};
}

double net_score(const Net *net, NetInput input, double ret_gradient[NET_WEIGHTS]) {
    double score = 0;
    for (int at = 0; at < NET_WEIGHTS; at += NET_UNIT_WEIGHTS) {
        const double *w = &net->weights[at];
        double output = tanh(w[0] * input.time + w[1] * input.load + w[2]);
        score += w[3] * output;
        if (ret_gradient) {
            double slope = w[3] * (1 - output * output);
            ret_gradient[at] = slope * input.time;
            ret_gradient[at + 1] = slope * input.load;
            ret_gradient[at + 2] = slope;
            ret_gradient[at + 3] = output;
        }
    }
    return score;
}

static size_t choose_machine(const Net *net, const NetInput *inputs, size_t machines) {
    size_t best = 0;
    double best_score = -INFINITY;
    for (size_t i = 0; i < machines; i++) {
        double score = net_score(net, inputs[i], NULL);
        if (score > best_score) {
            best = i;
            best_score = score;
        }
    }
    return best;
}

static int compare_queued_jobs(const void *first, const void *second) {
    const QueuedJob *a = first, *b = second;
    return COMPARE(a->least, b->least) ?: COMPARE(a->job, b->job);
}

void assign_net(const Net *net, const Matrix *matrix, const double *ready, uint32_t *ret) {
    size_t machines = matrix->machines;
    CLEANUP(freep) QueuedJob *queue = NEW_ARRAY(QueuedJob, matrix->jobs);
    for (size_t job = 0; job < matrix->jobs; job++) {
        const double *times = matrix_row(matrix, job);
        queue[job] = (QueuedJob){times[index_of_least(times, machines)], job};
    }
    qsort(queue, matrix->jobs, sizeof(QueuedJob), compare_queued_jobs);

    CLEANUP(freep) NetInput *inputs = NEW_ARRAY(NetInput, machines);
    CLEANUP(freep) double *loads = NEW_ARRAY(double, machines);
    if (ready)
        memcpy(loads, ready, machines * sizeof(double));
    for (size_t i = 0; i < matrix->jobs; i++) {
        const double *times = matrix_row(matrix, queue[i].job);
        net_inputs(times, loads, machines, inputs);
        size_t machine = choose_machine(net, inputs, machines);
        loads[machine] += times[machine];
        ret[queue[i].job] = (uint32_t)machine;
    }
}
