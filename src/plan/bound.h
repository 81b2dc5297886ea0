/* Lower bounds on the makespan, from prices for the machines' time.
 *
 * With prices that sum to 1, the makespan is at least the price-weighted mean of the loads, and so at least
 * the sum of each job's least price × time. The best prices give the bound of the linear relaxation. */
#pragma once

#include "plan/assign.h"

/* Improves the prices until they settle or the deadline comes, and returns the bound that they prove. */
double bound_find(const Matrix *matrix, usec_t (*now)(void), usec_t deadline, double *ret_prices);

/* The least of price × time over the machines. */
double bound_least_charge(const Matrix *matrix, const double *prices, size_t job, uint32_t *ret_machine);

/* Branch and bound, which improves the assignment in place. Returns true if it got through the whole tree
 * in about so many steps, which proves the assignment the best. */
bool bound_exhaust(const Matrix *matrix, const double *prices, int64_t steps, uint32_t *assignment);
