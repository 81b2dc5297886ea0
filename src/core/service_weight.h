/* How services share the CPU. While only one user has anything running, each has the weight of its demand.
 *
 * Otherwise a user's services together weigh as one job, or have a part of their user's weight under an order
 * that gives users shares. Only those that use CPU time divide that, so the driver measures them. A service
 * that uses little keeps it all for its short turns, and takes next to none from its user's jobs. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/list.h"

/* What one user's running services amount to, as of the latest dispatch. */
typedef struct ServiceLoad {
    int64_t nearest_weight; /* the policy's, for the nearest of them; 0 if none runs */
    double cpus;            /* that they want */
    double busiest;         /* of a CPU, at most 1 */
    double claims;          /* the sum of that for each, times its weight in the policy */
    double weight;          /* of them all; the order may change it in its end() */
} ServiceLoad;

typedef struct UserServices {
    size_t count; /* that have not ended */
    ServiceLoad load;
    Link of_core;
} UserServices;

typedef struct Services {
    size_t count;
    List users;                 /* who have any */
    List due, running;          /* of jobs; the first could start */
    bool have_changed_holdings; /* since the waiting jobs were last looked at */
    bool compete;               /* one runs, and so does a job or service of another user */
} Services;

/* The slots that the load is worth. What services use is also lost to a job that has the slot, so it counts
 * twice. */
static inline double service_load_slots(const ServiceLoad *load) {
    return 2 * load->cpus;
}

/* Divides a user's weight, which stands for so many slots, between their services and their seated jobs,
 * whose weights in the policy have that sum. Sets the services' weight, and returns the jobs'. */
double service_load_divide(ServiceLoad *load, double weight, double slots, double jobs_weight);
