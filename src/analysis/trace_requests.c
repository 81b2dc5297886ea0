/* Which jobs of a trace are wanted together. */
#include "analysis/trace.h"
#include "base/memory.h"

static int request_compare(const TraceJob *a, const TraceJob *b) {
    return COMPARE(a->closed_at, b->closed_at) ?: COMPARE(a->uid, b->uid) ?: strcmp(a->user, b->user);
}

static int by_request(const void *first, const void *second) {
    const TraceJob *a = *(TraceJob *const *)first, *b = *(TraceJob *const *)second;
    return request_compare(a, b) ?: COMPARE(a, b);
}

void trace_number_requests(Trace *trace) {
    CLEANUP(freep) TraceJob **sorted = NEW_ARRAY(TraceJob *, trace->count);
    size_t count = 0;
    for (TraceJob *job = trace->jobs; job < trace->jobs + trace->count; job++)
        if (job->user)
            sorted[count++] = job;
    qsort(sorted, count, sizeof(TraceJob *), by_request);

    CLEANUP(freep) const TraceJob **firsts = NEW_ARRAY(const TraceJob *, trace->count);
    for (size_t i = 0, first = 0; i < count; i++) {
        if (request_compare(sorted[first], sorted[i]) != 0)
            first = i;
        firsts[sorted[i] - trace->jobs] = sorted[first];
    }
    for (size_t i = 0; i < trace->count; i++)
        if (firsts[i])
            trace->jobs[i].request = firsts[i]->request ?: ++trace->request_count;
}
