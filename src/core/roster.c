#include "core/roster.h"

#include "base/memory.h"
#include "core/order.h"
#include "core/orders/priority.h"

/* In the order of the listing. */
typedef enum Standing {
    STANDING_STARTED,
    STANDING_FIRST_AT_LIMIT, /* its turn for a slot has come already */
    STANDING_IN_ORDER,
    STANDING_AT_LIMIT,
    STANDING_HELD,
} Standing;

typedef struct Line Line;

typedef struct Entry {
    const Line *line;
    const Job *job;
    Standing standing;
    HeapPlace place;
} Entry;

/* The first jobs of those seen so far. */
struct Line {
    const Core *core;
    uint32_t uid;
    usec_t now;
    size_t limit;
    Entry *entries;
    Heap last_first;
};

static Standing standing_of(const Job *job) {
    if (job_is_started(job))
        return STANDING_STARTED;
    if (job->waiting)
        return STANDING_IN_ORDER;
    /* A dispatcher sets aside the jobs that it has found no host for. */
    if (!job->wait_queue)
        return job->progress.why == WHY_NO_SLOT ? STANDING_FIRST_AT_LIMIT : STANDING_HELD;
    return heap_top(&job->wait_queue->jobs) == job ? STANDING_FIRST_AT_LIMIT : STANDING_AT_LIMIT;
}

static bool goes_after(const void *first, const void *second) {
    const Entry *a = first, *b = second;
    Order *order = a->line->core->order;
    if (a->standing != b->standing)
        return a->standing > b->standing;
    if (a->standing == STANDING_STARTED || a->standing == STANDING_HELD)
        return a->job->id > b->job->id;
    return a->standing == STANDING_IN_ORDER ? order->type->before(order, b->job, a->job, a->line->now)
                                            : priority_goes_before(b->job, a->job);
}

/* Most jobs of a long queue cost one comparison, with the last that is listed. */
static void consider(void *item, void *userdata) {
    const Job *job = item;
    Line *line = userdata;
    if (job_is_ended(job) || job->terms.hosted ||
        (line->uid != ROSTER_EVERY_USER && line->uid != job->user->uid))
        return;
    Entry candidate = {line, job, standing_of(job)}, *entry = heap_top(&line->last_first);
    if (line->last_first.count < line->limit)
        entry = &line->entries[line->last_first.count];
    else if (!goes_after(entry, &candidate))
        return;
    candidate.place = entry->place;
    *entry = candidate;
    heap_put(&line->last_first, entry);
}

size_t roster_fill(const Core *core, uint32_t uid, const Job **jobs, size_t limit, usec_t now) {
    CLEANUP(freep) Entry *entries = NEW_ARRAY(Entry, limit + 1);
    Line line = {core, uid, now, limit, entries, HEAP_INIT(Entry, place, goes_after)};
    if (limit > 0)
        index_visit(&core->jobs, consider, &line);
    size_t count = line.last_first.count;
    for (Entry *entry; (entry = heap_top(&line.last_first));) {
        jobs[line.last_first.count - 1] = entry->job;
        heap_remove(&line.last_first, entry);
    }
    heap_clear(&line.last_first);
    return count;
}

const char *roster_waits_for(const Job *job) {
    if (job->progress.state != JOB_QUEUED)
        return NULL;
    Why why = job->wait_queue && !job->waiting ? (Why)job->wait_queue->limit->why : job->progress.why;
    if (job->waiting || why == WHY_NO_SLOT || why == WHY_POOL_SLOTS)
        return "slot";
    if (why == WHY_RESOURCE || why == WHY_NO_RESOURCE)
        return "resource";
    if (why == WHY_HOST_MEMORY || why == WHY_POOL_MEMORY || why == WHY_PRESSURE)
        return "memory";
    if (job->wait_queue || why == WHY_USER_FROZEN)
        return "limit";
    if (why == WHY_BEGIN || why == WHY_RETRY_DELAY)
        return "time";
    return why == WHY_DEPENDENCY ? "dependency" : why == WHY_PAUSED ? "resume" : "other";
}
