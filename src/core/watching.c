#include "core/watching.h"

#include "core/core.h"
#include "core/start_time.h"

/* A job is near this long before it is needed: its predicted run time, half as much again, and a second. */
#define LEAD_FACTOR 1.5
#define LEAD_LEAST_USEC USEC_PER_SEC

#define RECHECK_LEAST_USEC USEC_PER_SEC
/* A running job keeps its slack, so it is looked at again only after this part of its remaining time. */
#define RECHECK_PART 4

/* Once the job is near, what is learned meanwhile must not send it back. */
usec_t window_lead_usec(const Window *window, usec_t last_usec) {
    const Job *job = window->job;
    if (!job || job_is_ended(job) || (last_usec > 0 && window->proximity != PROXIMITY_DISTANT))
        return last_usec;
    return LEAD_LEAST_USEC + (usec_t)(LEAD_FACTOR * (double)predict_service_usec(job, 0));
}

/* When the clock will allow the window to open; 0 if no condition says. */
static usec_t opens_at(const Condition *conditions, size_t count) {
    usec_t latest = 0;
    for (const Condition *condition = conditions; condition < conditions + count; condition++)
        if (condition->dimension == DIMENSION_TIME || condition->dimension == DIMENSION_CALENDAR)
            latest = MAX(latest, condition->from);
    return latest;
}

Foresight window_foresee(const Window *window, const Condition *conditions, size_t count, usec_t now,
                         usec_t wall_now) {
    const Job *job = window->job;
    if (!job || job_is_ended(job))
        return (Foresight){false, USEC_NEVER};
    if (window->proximity == PROXIMITY_IN)
        return (Foresight){true, USEC_NEVER};
    usec_t needed_at = opens_at(conditions, count);
    if (needed_at <= wall_now || needed_at == USEC_NEVER || window->proximity == PROXIMITY_OUT)
        return (Foresight){false, USEC_NEVER};
    usec_t left_usec = predict_left_usec(job, job_attempt_usec(job, now));
    usec_t slack_usec = needed_at - wall_now - left_usec;
    usec_t least_usec = job->progress.state == JOB_RUNNING ? left_usec / RECHECK_PART : 0;
    if (slack_usec >= (job_is_early(job) ? MAX(job_not_before(job) - wall_now, 0) : 0))
        return (Foresight){false, wall_now + MAX(slack_usec, least_usec + RECHECK_LEAST_USEC)};
    return (Foresight){true, USEC_NEVER};
}
