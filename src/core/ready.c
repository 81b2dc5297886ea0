/* The jobs that could run, and for which somebody is blocked: those of each caller, which may have its slots,
 * and each user's plain jobs for which a person waits. */
#include "base/memory.h"
#include "core/internal.h"
#include "core/orders/priority.h"
#include "core/ties.h"

/* One that has started may hold what the others want. */
static bool borrows_before(const void *first, const void *second) {
    const Job *a = ((const Ties *)first)->job, *b = ((const Ties *)second)->job;
    return job_is_started(a) != job_is_started(b) ? job_is_started(a) : priority_goes_before(a, b);
}

static bool is_behind(const Job *a, const Job *b) {
    return (COMPARE(b->terms.priority, a->terms.priority) ?: COMPARE(a->id, b->id)) > 0;
}

static bool last_in_line(const void *a, const void *b) {
    return is_behind(((const Ties *)a)->job, ((const Ties *)b)->job);
}

void ready_init(Ties *ties) {
    ties->ready = HEAP_INIT(Ties, ready_place, borrows_before);
}

Heap ready_line_new(void) {
    return HEAP_INIT(Ties, line_place, last_in_line);
}

void ready_follow(Core *core, Job *job) {
    Ties *ties = job->ties;
    if (!ties || job->terms.service)
        return;
    const Flow *called = &ties->flows[FLOW_CALLED];
    bool in_line = job->need == PROXIMITY_IN && !job_need_window(job);
    bool is_ready = (in_line || called->origin) && !job->progress.seated && job_could_run(core, job);
    (is_ready && in_line && !job_is_guest(job) ? heap_put : heap_remove)(&job->user->awaited_line, ties);

    Heap *heap =
        is_ready && called->origin && job->guest != WHY_ON_LOAN ? &called->origin->ties->ready : NULL;
    if (ties->ready_in && ties->ready_in != heap)
        heap_remove(ties->ready_in, ties);
    ties->ready_in = heap;
    if (heap)
        heap_put(heap, ties);
}

void ready_leave(Job *job) {
    heap_remove(&job->user->awaited_line, job->ties);
    if (job->ties->ready_in)
        heap_remove(TAKE(job->ties->ready_in), job->ties);
}

bool job_leads_awaited(const Job *job) {
    const Ties *last = heap_top(&job->user->awaited_line);
    return !job_need_window(job) &&
           (job->need == PROXIMITY_IN || (last && (job_is_started(job) || is_behind(last->job, job))));
}
