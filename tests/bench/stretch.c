/* Usage: stretch TRACE LENGTH SPEED|auto RUNTIME_SCALE OUTPUT
 * Writes the part of a trace that takes LENGTH seconds at that speed and has the most jobs, and describes it
 * as JSON. With `auto`, the speed fits the whole trace into the length, or else a week of it.
 *
 * The part has only whole requests, and only what every queue can be told: no plain jobs, no dependencies and
 * none of the optional columns. Subjects and kinds get names that the agent accepts. */
#include <inttypes.h>
#include <math.h>

#include "format/units.h"
#include "trace_file.h"

#define LENGTH_MAX 86400
#define SPEED_MAX 1000000
#define AUTO_SPAN_MAX_USEC (7 * USEC_PER_DAY)

typedef struct Request {
    usec_t opened_at, closed_at;
    size_t jobs; /* 0 if it cannot be played */
    uint32_t subject;
} Request;

/* A name of the trace, and the number that stands for it. */
typedef struct Alias {
    const char *name;
    uint32_t uid, number;
    usec_t busy_until;
} Alias;

typedef struct Stretch {
    Trace source;
    Request *requests; /* from 1, in order of opening */
    usec_t from, span_usec;
    int64_t speed;
    double runtime_scale;
    Index subjects, kinds;
    uint32_t subject_count;
} Stretch;

static void stretch_clear(Stretch *stretch) {
    trace_clear(&stretch->source);
    free(stretch->requests);
    index_clear(&stretch->subjects, free);
    index_clear(&stretch->kinds, free);
}

static int alias_compare(const void *first, const void *second) {
    const Alias *a = first, *b = second;
    return COMPARE(a->uid, b->uid) ?: strcmp(a->name, b->name);
}

static Alias *alias_of(Index *aliases, const char *name, uint32_t uid) {
    Alias probe = {name, uid}, *alias = index_find(aliases, &probe);
    if (!alias) {
        *(alias = NEW(Alias)) = probe;
        index_add(aliases, alias);
    }
    return alias;
}

/* Returns the time from the first opening to the last closing. */
static usec_t find_requests(Stretch *stretch) {
    const Trace *source = &stretch->source;
    usec_t first = USEC_NEVER, last = 0;
    size_t left_out = 0;
    stretch->requests = NEW_ARRAY(Request, source->request_count + 1);
    for (const TraceJob *job = source->jobs; job < source->jobs + source->count; job++) {
        Request *request = &stretch->requests[job->request];
        if (job->closed_at == USEC_NEVER ||
            (request->jobs == 0 && job->closed_at == job->terms.submitted_at)) {
            left_out++;
            continue;
        }
        if (request->jobs++ == 0)
            request->opened_at = job->terms.submitted_at;
        request->closed_at = job->closed_at;
        first = MIN(first, request->opened_at);
        last = MAX(last, request->closed_at);
    }
    if (left_out == source->count)
        errx(EXIT_FAILURE,
             "the trace has no requests: no job has a window that closes after it is submitted");
    if (left_out > 0)
        warnx("left out %zu of the jobs, which have no window that closes after they are submitted",
              left_out);
    if (source->dependency_count > 0)
        warnx("left out the dependencies");
    return last - first;
}

static bool is_inside(const Request *request, usec_t from, usec_t span_usec) {
    return request->jobs > 0 && request->opened_at >= from && request->closed_at <= from + span_usec;
}

static int closing_compare(const void *a, const void *b) {
    return COMPARE(((const Request *)a)->closed_at, ((const Request *)b)->closed_at);
}

/* Tries each opening as the beginning. Requests come in as they close, and go out as they open. */
static void find_busiest(Stretch *stretch) {
    CLEANUP(freep) Request *by_opening = NEW_ARRAY(Request, stretch->source.request_count);
    CLEANUP(freep) Request *by_closing = NEW_ARRAY(Request, stretch->source.request_count);
    size_t count = 0, held = 0, most = 0;
    for (uint32_t i = 1; i <= stretch->source.request_count; i++)
        if (is_inside(&stretch->requests[i], stretch->requests[i].opened_at, stretch->span_usec))
            by_opening[count++] = stretch->requests[i];
    if (count == 0)
        errx(EXIT_FAILURE, "no request fits into %s; raise LENGTH or SPEED",
             format_duration(stretch->span_usec).text);
    memcpy(by_closing, by_opening, count * sizeof(Request));
    qsort(by_closing, count, sizeof(Request), closing_compare);
    for (size_t opened = 0, closed = 0; opened < count; held -= by_opening[opened++].jobs) {
        usec_t from = by_opening[opened].opened_at;
        while (closed < count && by_closing[closed].closed_at <= from + stretch->span_usec)
            held += by_closing[closed++].jobs;
        if (held > most) {
            most = held;
            stretch->from = from;
        }
    }
}

/* A live subject has one request at a time, so one that overlaps its user's last gets another subject. */
static void choose_subject(Stretch *stretch, Request *request, const TraceJob *job) {
    Alias *alias = alias_of(&stretch->subjects, job->user, job->uid);
    if (alias->number == 0 || alias->busy_until > request->opened_at)
        alias->number = ++stretch->subject_count;
    alias->busy_until = request->closed_at;
    request->subject = alias->number;
}

static usec_t shifted(const Stretch *stretch, usec_t time) {
    return time == USEC_NEVER ? time : (time - stretch->from) / stretch->speed;
}

static int add_job(Stretch *stretch, const TraceJob *job, Trace *part, Error *error) {
    Request *request = &stretch->requests[job->request];
    if (request->subject == 0)
        choose_subject(stretch, request, job);
    Alias *alias = alias_of(&stretch->kinds, job->kind, job->uid);
    alias->number = alias->number ?: (uint32_t)stretch->kinds.count;
    CLEANUP(freep) char *subject = string_format("u%u", request->subject);
    CLEANUP(freep) char *kind = string_format("k%u", alias->number);
    TraceJob copy = TRACE_JOB_INIT;
    copy.user = subject;
    copy.kind = kind;
    copy.line = (uint32_t)part->count;
    copy.terms.submitted_at = shifted(stretch, job->terms.submitted_at);
    copy.near_at = shifted(stretch, job->near_at);
    copy.in_at = shifted(stretch, job->in_at);
    copy.closed_at = shifted(stretch, job->closed_at);
    copy.run_usec = MAX(llround((double)job->run_usec * stretch->runtime_scale / (double)stretch->speed), 1);
    return trace_add(part, copy, error);
}

static void write_part(Stretch *stretch, const char *path) {
    CLEANUP(trace_clear) Trace part = {};
    const Trace *source = &stretch->source;
    usec_t end = 0;
    Error error;
    int r = 0;
    for (const TraceJob *job = source->jobs; r >= 0 && job < source->jobs + source->count; job++)
        if (is_inside(&stretch->requests[job->request], stretch->from, stretch->span_usec)) {
            r = add_job(stretch, job, &part, &error);
            end = MAX(end, shifted(stretch, job->closed_at));
        }
    if (r < 0 || trace_finish(&part, &error) < 0)
        errx(EXIT_FAILURE, "%s", error.message);
    FILE *out = fopen(path, "we");
    if (!out)
        err(EXIT_FAILURE, "cannot write %s", path);
    trace_write(&part, out);
    if (fclose(out) != 0)
        err(EXIT_FAILURE, "cannot write %s", path);
    printf("{\"span\": \"%s\", \"speed\": %" PRId64 ", \"requests\": %u, \"jobs\": %zu, \"work_s\": %.3f, "
           "\"length_s\": %.3f}\n",
           format_duration(stretch->span_usec).text, stretch->speed, part.request_count, part.count,
           part.work_seconds, usec_to_seconds(end));
}

int main(int argc, char **argv) {
    if (argc != 6)
        errx(EXIT_FAILURE, "usage: stretch TRACE LENGTH SPEED|auto RUNTIME_SCALE OUTPUT");
    CLEANUP(stretch_clear)
    Stretch stretch = {.subjects.compare = alias_compare, .kinds.compare = alias_compare};
    int64_t length;
    Error error;
    if (parse_integer(argv[2], 1, LENGTH_MAX, &length, &error) < 0)
        errx(EXIT_FAILURE, "LENGTH: %s", error.message);
    if (!streq(argv[3], "auto") && parse_integer(argv[3], 1, SPEED_MAX, &stretch.speed, &error) < 0)
        errx(EXIT_FAILURE, "SPEED: %s", error.message);
    if (parse_number(argv[4], 0.001, 100, &stretch.runtime_scale, &error) < 0)
        errx(EXIT_FAILURE, "RUNTIME_SCALE: %s", error.message);
    trace_read_or_exit(argv[1], &stretch.source);

    usec_t whole_usec = find_requests(&stretch), length_usec = length * USEC_PER_SEC;
    if (stretch.speed == 0)
        stretch.speed = (MIN(whole_usec, AUTO_SPAN_MAX_USEC) + length_usec - 1) / length_usec;
    stretch.span_usec = MIN(length_usec * stretch.speed, whole_usec);
    find_busiest(&stretch);
    write_part(&stretch, argv[5]);
    return EXIT_SUCCESS;
}
