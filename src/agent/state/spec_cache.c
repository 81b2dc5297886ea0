#include "agent/state/spec_cache.h"

#include "agent/state/module.h"
#include "base/log.h"

#define BYTES_MAX ((size_t)2 << 20)
/* The most that a byte of a line can take when parsed, as in a list of empty words. */
#define BYTES_PER_LINE_BYTE 16

typedef struct SpecCache {
    Index entries;
    size_t bytes;
} SpecCache;

typedef struct Entry {
    JobId id;
    char *line;
    Spec spec;
} Entry;

static int entry_compare(const void *a, const void *b) {
    return COMPARE(((const Entry *)a)->id, ((const Entry *)b)->id);
}

static void entry_free(void *item) {
    Entry *entry = item;
    spec_clear(&entry->spec);
    free(entry->line);
    free(entry);
}

static Entry *entry_find(const SpecCache *self, JobId id) {
    return self->entries.count > 0 ? index_find(&self->entries, &(Entry){id}) : NULL;
}

static size_t cost_bytes(const char *line) {
    return sizeof(Entry) + BYTES_PER_LINE_BYTE * strlen(line);
}

void spec_cache_add(Agent *agent, JobId id, const char *line, const Spec *spec) {
    SpecCache *self = agent->spec_cache;
    spec_cache_remove(agent, id);
    if (self->bytes + cost_bytes(line) > BYTES_MAX)
        return;
    Entry *entry = NEW(Entry);
    *entry = (Entry){id, string_copy(line), spec_copy(spec)};
    self->entries.compare = entry_compare;
    index_add(&self->entries, entry);
    self->bytes += cost_bytes(line);
}

void spec_cache_remove(Agent *agent, JobId id) {
    SpecCache *self = agent->spec_cache;
    Entry *entry = entry_find(self, id);
    if (!entry)
        return;
    self->bytes -= cost_bytes(entry->line);
    index_remove(&self->entries, entry);
    entry_free(entry);
}

int job_read_spec(const Agent *agent, const StoredJob *job, Spec *spec) {
    const Entry *entry = entry_find(agent->spec_cache, job->id);
    if (entry && streq(entry->line, job->spec)) {
        *spec = spec_copy(&entry->spec);
        return 0;
    }
    Error error;
    int r = spec_parse(spec, job->spec, strlen(job->spec), &error);
    if (r < 0) {
        log_write(LOG_ERR, job->id, 0, "left in the store, which has it in a form that cannot be read: %s",
                  error.message);
        spec_clear(spec);
    }
    return r;
}

static void spec_cache_free(Agent *agent) {
    index_clear(&agent->spec_cache->entries, entry_free);
}

const Module spec_cache_module = {
    .state = {offsetof(Agent, spec_cache), sizeof(SpecCache)},
    .free = spec_cache_free,
};
