/* A feed-forward net that scores a machine for a job, from the job's time there and the machine's load.
 * It scores one pair at a time, so one net serves any number of machines. */
#pragma once

#include "plan/assign.h"

#define NET_UNITS 15
#define NET_UNIT_WEIGHTS 4 /* of the time, of the load, the bias, and of the unit's output */
#define NET_WEIGHTS (NET_UNITS * NET_UNIT_WEIGHTS)

typedef struct Net {
    double weights[NET_WEIGHTS];
} Net;

typedef struct NetInput {
    double time, load;
} NetInput;

extern const Net net_shipped;

/* One for each machine. They do not depend on the unit of time. */
void net_inputs(const double *times, const double *loads, size_t machines, NetInput *ret);
/* Higher is better. `ret_gradient` may be NULL. */
double net_score(const Net *net, NetInput input, double ret_gradient[NET_WEIGHTS]);
/* Takes the jobs by their least time, shortest first, and gives each the machine that scores highest.
 * `ready` is as for assign_min_min(). */
void assign_net(const Net *net, const Matrix *matrix, const double *ready, uint32_t *ret);
