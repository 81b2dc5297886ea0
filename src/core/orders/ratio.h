/* The response ratio, (waiting + service) ÷ service, as a factor of a seated job's weight. */
#pragma once

#include "core/order.h"

/* The largest factor. Below 10, it leaves the shipped proximities' weights in their order. */
#define RATIO_BOOST_PARAMETER                                                                                \
    { "boost", PARAMETER_NUMBER, 8, 1, 100 }

/* All the time since its submission for which it has not run. */
static inline usec_t job_waited_usec(const Job *job, usec_t now) {
    return MAX(0, now - job->terms.submitted_at - progress_run_usec(&job->progress, now));
}

/* For a job that takes its seat. Its Job.rank then says when to look again. */
void ratio_scale_weight(Order *order, Job *job, double boost, usec_t now);
/* Lowers the weights of jobs that have outrun their predictions, and returns when the next one will have. */
usec_t ratio_review_weights(Order *order, double boost, usec_t now);
char *ratio_explain(const Job *job, usec_t now);
