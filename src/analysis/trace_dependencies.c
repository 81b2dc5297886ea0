/* Which jobs of a trace wait for which. */
#include "analysis/trace.h"
#include "base/memory.h"
#include "format/units.h"

#define ID_SEPARATORS " \t\r\n,;|"

typedef struct Resolver {
    Trace *trace;
    const TraceJob **by_id;
} Resolver;

void trace_add_after(Trace *trace, const char *ids, bool any) {
    GROW(trace->afters, trace->after_count);
    trace->afters[trace->after_count++] =
        (TraceAfter){.ids = string_copy(ids), .line = trace->jobs[trace->count - 1].line, .any = any};
}

static int after_compare(const void *first, const void *second) {
    const TraceAfter *a = first, *b = second;
    return COMPARE(a->line, b->line) ?: COMPARE(a->any, b->any);
}

const char *trace_after(const Trace *trace, const TraceJob *job, bool any) {
    if (trace->after_count == 0)
        return NULL;
    const TraceAfter *found = bsearch(&(TraceAfter){.line = job->line, .any = any}, trace->afters,
                                      trace->after_count, sizeof(TraceAfter), after_compare);
    return found ? found->ids : NULL;
}

/* Data frames write 7 as 7.0 in a column that has empty cells. */
static size_t id_length(const char *id) {
    size_t digits = strspn(id, "0123456789");
    return digits > 0 && streq(id + digits, ".0") ? digits : strlen(id);
}

static int id_compare(const void *first, const void *second) {
    const char *a = (*(const TraceJob *const *)first)->id, *b = (*(const TraceJob *const *)second)->id;
    size_t length = id_length(a);
    return COMPARE(length, id_length(b)) ?: memcmp(a, b, length);
}

static const TraceJob **find_id(const Resolver *resolver, const char *id) {
    const TraceJob *probe = &(TraceJob){.id = id};
    return bsearch(&probe, resolver->by_id, resolver->trace->count, sizeof(TraceJob *), id_compare);
}

/* Ids may repeat in a trace, as long as no job waits for such a one. */
static const TraceJob *find_namesake(const Resolver *resolver, const TraceJob **found) {
    if (found > resolver->by_id && id_compare(found - 1, found) == 0)
        return found[-1];
    if (found + 1 < resolver->by_id + resolver->trace->count && id_compare(found + 1, found) == 0)
        return found[1];
    return NULL;
}

static int resolve_id(const Resolver *resolver, TraceDependency dependency, const char *id, Error *error) {
    Trace *trace = resolver->trace;
    const TraceJob **found = find_id(resolver, id);
    if (!found)
        return error_set(error, EINVAL, "no job has the id \"%s\"", format_excerpt(id).text);
    const TraceJob *namesake = find_namesake(resolver, found);
    if (namesake)
        return error_set(error, EINVAL, "the jobs on lines %u and %u both have the id \"%s\"",
                         MIN((*found)->line, namesake->line), MAX((*found)->line, namesake->line),
                         format_excerpt(id).text);
    if (trace->dependency_count == TRACE_DEPENDENCIES_MAX)
        return error_set(error, EFBIG, "a trace may have at most %d dependencies", TRACE_DEPENDENCIES_MAX);
    dependency.earlier = (uint32_t)(*found - trace->jobs);
    GROW(trace->dependencies, trace->dependency_count);
    trace->dependencies[trace->dependency_count++] = dependency;
    return 0;
}

/* An id may itself hold a separator, and must then stand alone. */
static int resolve_ids(const Resolver *resolver, TraceDependency dependency, const char *ids, Error *error) {
    if (find_id(resolver, ids))
        return resolve_id(resolver, dependency, ids, error);
    CLEANUP(freep) char *copy = string_copy(ids);
    int r = 0;
    for (char *rest = copy, *id; r >= 0 && (id = strsep(&rest, ID_SEPARATORS));)
        if (*id)
            r = resolve_id(resolver, dependency, id, error);
    return r;
}

/* Whether one job waits for another, through any number of steps. */
static bool waits_for(const Trace *trace, uint32_t job, uint32_t other) {
    CLEANUP(freep) uint32_t *ends = NEW_ARRAY(uint32_t, trace->count); /* of each job's dependencies */
    for (uint32_t i = 0; i < trace->dependency_count; i++)
        ends[trace->dependencies[i].job] = i + 1;
    CLEANUP(freep) uint32_t *stack = NEW_ARRAY(uint32_t, trace->dependency_count + 1);
    size_t depth = 0;
    for (stack[depth++] = job; depth > 0;) {
        job = stack[--depth];
        if (job == other)
            return true;
        for (uint32_t i = ends[job]; i > 0 && trace->dependencies[i - 1].job == job; i--)
            stack[depth++] = trace->dependencies[i - 1].earlier;
        ends[job] = 0;
    }
    return false;
}

/* As in the agent, a job can name only one that is already there. Every circle breaks that rule somewhere. */
static int check_order(const Trace *trace, TraceDependency dependency, Error *error) {
    if (dependency.earlier < dependency.job)
        return 0;
    const TraceJob *job = &trace->jobs[dependency.job], *other = &trace->jobs[dependency.earlier];
    if (job == other)
        return error_set(error, EINVAL, "a job cannot wait for itself");
    const char *fault = "is submitted later than this one";
    if (waits_for(trace, dependency.earlier, dependency.job))
        fault = "waits for this one in turn, which makes a circle";
    else if (other->terms.submitted_at == job->terms.submitted_at)
        fault = "is submitted at the same time, so its row must come first";
    return error_set(error, EINVAL, "job \"%s\" on line %u %s", format_excerpt(other->id).text, other->line,
                     fault);
}

static int blame(const Trace *trace, TraceDependency dependency, int r, Error *error) {
    return error_prefix(error, r, "line %u: %s", trace->jobs[dependency.job].line,
                        dependency.any ? "after_any" : "after");
}

int trace_resolve_dependencies(Trace *trace, Error *error) {
    if (trace->after_count == 0)
        return 0;
    CLEANUP(freep) const TraceJob **by_id = NEW_ARRAY(const TraceJob *, trace->count);
    for (size_t i = 0; i < trace->count; i++)
        by_id[i] = &trace->jobs[i];
    qsort(by_id, trace->count, sizeof(TraceJob *), id_compare);

    Resolver resolver = {trace, by_id};
    for (uint32_t i = 0; i < trace->count; i++)
        for (int any = 0; any <= 1; any++) {
            TraceDependency dependency = {.job = i, .any = any};
            const char *ids = trace_after(trace, &trace->jobs[i], any);
            int r = ids ? resolve_ids(&resolver, dependency, ids, error) : 0;
            if (r < 0)
                return blame(trace, dependency, r, error);
        }
    for (size_t i = 0; i < trace->dependency_count; i++) {
        int r = check_order(trace, trace->dependencies[i], error);
        if (r < 0)
            return blame(trace, trace->dependencies[i], r, error);
    }
    return 0;
}
