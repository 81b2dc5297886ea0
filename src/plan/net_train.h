/* Teaching the net Min-Min's choices on random matrices, by Levenberg–Marquardt. A seed repeats a run. */
#pragma once

#include "plan/net.h"

#define NET_PATIENCE 6 /* epochs in a row without a better validation error, which end training */

typedef struct NetEpoch {
    int number;
    double training_error, validation_error; /* mean squared */
} NetEpoch;

typedef struct NetTrainingOptions {
    uint64_t seed;
    size_t matrices; /* at least 5; split 60/20/20 into training, validation and test */
    int epochs_max;
    void (*progress)(const NetEpoch *epoch); /* may be NULL */
} NetTrainingOptions;

/* Against Min-Min's plan: the share of jobs on the same machine, and the ratio of the makespans. */
typedef struct NetGrade {
    double agreement, makespan_ratio;
} NetGrade;

typedef struct NetOutcome {
    Net net;
    NetEpoch kept; /* the one with the least validation error */
    int epochs;
    size_t test_matrices;
    NetGrade of_net, of_cheapest; /* means over the test matrices */
} NetOutcome;

NetOutcome net_train(const NetTrainingOptions *training_options);
void net_grade(const Net *net, const Matrix *matrix, NetGrade *ret_net, NetGrade *ret_cheapest);
