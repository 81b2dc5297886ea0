/* Jobs that no host has room for step out of the order, so that they hold up nobody who wants something else.
 * Those that want much the same form a line, of which a round tries only as many as find a host, and one. */
#include "base/memory.h"
#include "dispatch/internal.h"

typedef struct LineKey {
    uintptr_t account;
    uint64_t cpus;
    uint64_t memory_bits; /* so that sizes within a factor of two are one line */
    uint64_t hosts; /* a hash of its pin, its planned speed, its resources and the hosts that it avoids */
} LineKey;

typedef struct Line {
    LineKey key;
    Heap jobs;
    Failure failure;
    Link of_all;
} Line;

/* FNV-1a. Jobs whose hashes collide only wait for each other. */
static uint64_t mix(uint64_t hash, const void *data, size_t size) {
    for (size_t i = 0; i < size; i++)
        hash = (hash ^ ((const unsigned char *)data)[i]) * UINT64_C(0x100000001b3);
    return hash;
}

static LineKey key_of(const FleetJob *job, usec_t now) {
    uint64_t hash = UINT64_C(0xcbf29ce484222325), memory_bytes = (uint64_t)job->job->terms.memory_bytes;
    hash = mix(hash, job->pin, job->pin ? strlen(job->pin) + 1 : 0);
    hash = mix(hash, &job->planned_speed, sizeof(job->planned_speed));
    for (size_t i = 0; i < job->want_count; i++) {
        hash = mix(hash, job->wants[i].name, strlen(job->wants[i].name) + 1);
        hash = mix(hash, &job->wants[i].count, sizeof(job->wants[i].count));
    }
    for (size_t i = 0; i < job->refusal_count; i++)
        if (job->refusals[i].until > now)
            hash = mix(hash, &job->refusals[i].host, sizeof(job->refusals[i].host));
    return (LineKey){(uintptr_t)job->job->account, job->job->terms.cpus,
                     memory_bytes > 0 ? 64 - (uint64_t)__builtin_clzll(memory_bytes) : 0, hash};
}

int line_compare(const void *first, const void *second) {
    return memcmp(first, second, sizeof(LineKey));
}

void line_free(void *item) {
    heap_clear(&((Line *)item)->jobs);
    free(item);
}

static Line *line_find(const Dispatcher *self, const FleetJob *job, usec_t now) {
    if (self->lines.count == 0)
        return NULL;
    LineKey key = key_of(job, now);
    return index_find(&self->lines_by_key, &key);
}

/* By copies of its level, since the core changes that without notice. It then puts the job back in the order.
 */
static bool goes_before(const void *first, const void *second) {
    const FleetJob *a = first, *b = second;
    return (COMPARE(a->line_class, b->line_class) ?: COMPARE(a->line_priority, b->line_priority)
                                                  ?: COMPARE(b->job->id, a->job->id)) > 0;
}

static Line *line_obtain(Dispatcher *self, const FleetJob *job, usec_t now) {
    Line *line = line_find(self, job, now);
    if (!line) {
        line = NEW(Line);
        *line = (Line){key_of(job, now), HEAP_INIT(FleetJob, line_place, goes_before)};
        index_add(&self->lines_by_key, line);
        list_append(&self->lines, &line->of_all);
    }
    return line;
}

void line_join(Dispatcher *self, FleetJob *job, usec_t now) {
    Line *line = line_obtain(self, job, now);
    line->failure.stood_aside = true;
    job_stand_aside(self->core, job->job, now);
    job->line = line;
    job->line_class = job->job->class;
    job->line_priority = job->job->terms.priority;
    heap_put(&line->jobs, job);
}

void line_leave(FleetJob *job) {
    if (job->line)
        heap_remove(&TAKE(job->line)->jobs, job);
}

Failure *line_failure(Dispatcher *self, const FleetJob *job, usec_t now) {
    return &line_obtain(self, job, now)->failure;
}

/* The core itself returns a job that is held to the order, once it could run. */
static void wake_first(Core *core, Line *line, usec_t now) {
    for (FleetJob *job; (job = heap_top(&line->jobs));) {
        line_leave(job);
        if (job_could_run(core, job->job)) {
            job_wake(core, job->job, now);
            return;
        }
    }
}

void line_wake_next(Dispatcher *self, const FleetJob *job, usec_t now) {
    Line *line = line_find(self, job, now);
    if (line)
        wake_first(self->core, line, now);
}

/* Its jobs are pinned to a host that is as full as it was, so there is nothing to get or to save up. */
static bool is_asleep(const Dispatcher *self, const Line *line) {
    const FleetJob *first = heap_top(&line->jobs);
    const Host *host = line->failure.closest;
    return first && first->pin && host && line->failure.round >= self->anew_round &&
           host_free_slots(host) <= 0 && !list_contains(&self->changed, &host->changed);
}

void lines_wake(Dispatcher *self, usec_t now) {
    list_foreach (Line, line, &self->lines, of_all) {
        if (is_asleep(self, line))
            continue;
        /* When a refusal has run out, its jobs belong to another line. */
        for (const FleetJob *job; (job = heap_top(&line->jobs)) && line_find(self, job, now) != line;)
            wake_first(self->core, line, now);
        wake_first(self->core, line, now);
        if (line->jobs.count > 0 || line->failure.round + 1 == self->core->round)
            continue;
        index_remove(&self->lines_by_key, line);
        list_remove(&self->lines, &line->of_all);
        line_free(line);
    }
}
