#include "core/orders/ratio.h"

#include <math.h>

#include "base/memory.h"

#define REVIEW_LEAST_USEC (100 * USEC_PER_MSEC)
#define FACTOR_NEGLIGIBLE 1.005

static usec_t service_usec(const Job *job, usec_t now) {
    usec_t run_usec = job_is_started(job) ? job_attempt_usec(job, now) : 0;
    return MAX(predict_service_usec(job, run_usec), 1);
}

static double ratio_of(const Job *job, usec_t service, usec_t now) {
    return 1 + (double)job_waited_usec(job, now) / (double)service;
}

void ratio_scale_weight(Order *order, Job *job, double boost, usec_t now) {
    usec_t service = service_usec(job, now), run_usec = job_attempt_usec(job, now);
    double factor = MIN(ratio_of(job, service, now), boost);
    order_scale_weight(order, job, factor);
    /* The gaps grow with the run, so a long job is reviewed only a few dozen times. */
    usec_t gap = MAX(service - run_usec, MAX(run_usec / 4, REVIEW_LEAST_USEC));
    job->rank = factor > FACTOR_NEGLIGIBLE ? (double)(now + gap) : INFINITY;
}

usec_t ratio_review_weights(Order *order, double boost, usec_t now) {
    double next = INFINITY;
    list_foreach (Job, job, &order->core->started, started) {
        if (!job->progress.seated)
            continue;
        if (job->rank <= (double)now)
            ratio_scale_weight(order, job, boost, now);
        next = MIN(next, job->rank);
    }
    return isinf(next) ? USEC_NEVER : (usec_t)next;
}

char *ratio_explain(const Job *job, usec_t now) {
    usec_t service = service_usec(job, now);
    return string_format("It has waited %.1f s and should run for %.1f s in all: a response ratio of %.2f.",
                         usec_to_seconds(job_waited_usec(job, now)), usec_to_seconds(service),
                         ratio_of(job, service, now));
}
