#include "core/start_time.h"

#include "core/internal.h"

static bool starts_before(const void *first, const void *second) {
    const Job *a = first, *b = second;
    return (COMPARE(job_not_before(a), job_not_before(b)) ?: COMPARE(a->id, b->id)) < 0;
}

Heap early_heap_new(void) {
    return HEAP_INIT(Job, early_place, starts_before);
}

usec_t core_next_start(const Core *core) {
    const Job *job = heap_top(&core->early);
    return job ? job_not_before(job) : USEC_NEVER;
}

void start_time_follow(Core *core, Job *job) {
    bool is_bound = job->progress.state == JOB_QUEUED && job_not_before(job) > 0;
    (is_bound ? heap_put : heap_remove)(&core->early, job);
}

void start_time_pause(Core *core, Job *job) {
    const JobTerms *terms = &job->terms;
    usec_t pause_usec = terms->retry_first_usec;
    if (pause_usec == 0)
        return;
    for (int i = 1; i < job->progress.failures && pause_usec < terms->retry_longest_usec; i++)
        pause_usec = MIN(2 * pause_usec, terms->retry_longest_usec);
    job->progress.retry_at = job->progress.since + core->wall_offset_usec + pause_usec;
    start_time_follow(core, job);
}

void start_times_release(Core *core, usec_t now) {
    for (Job *job; (job = heap_top(&core->early)) && job_not_before(job) <= now + core->wall_offset_usec;) {
        heap_remove(&core->early, job);
        job->progress.retry_at = 0;
        /* An order that favours those who have waited long must not count the wait that was asked for. */
        if (job->progress.attempt == 0)
            job->terms.submitted_at =
                MAX(job->terms.submitted_at, job->terms.begin_at - core->wall_offset_usec);
        job_reconsider(core, job, now);
    }
}
