/* Usage: play nigh|tsp TRACE BURN BOARD
 * Plays a trace from stretch.c in real time, with the program BURN as every job, and prints what came of it
 * as JSON. BOARD is a file to make. */
#include <err.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/mman.h>

#include "base/memory.h"
#include "queue.h"
#include "trace_file.h"

#define EXIT_INTERRUPTED 130

/* In the order of those at one time: a request closes before the one that replaces it begins. */
typedef enum Verb {
    VERB_CLOSED,
    VERB_NEAR,
    VERB_IN,
    VERB_SUBMIT
} Verb;
static const char *const proximities[] = {"closed", "near", "in"};

typedef struct Event {
    usec_t at;
    Verb verb;
    PlayedJob *job; /* the first of those to submit, or the last of a request */
    size_t count;
} Event;

typedef struct PlayedRequest {
    PlayedJob *last;
    usec_t near_at, in_at;
} PlayedRequest;

static struct {
    const Queue *queue;
    sd_event *loop;
    Trace trace;
    PlayedJob *jobs;
    PlayedRequest *requests; /* from 1 */
    Event *events;
    size_t event_count, played;
    usec_t start, lag_sum;
} play;

void play_fail(const char *what, const char *why) {
    warnx("%s: %s", what, why);
    sd_event_exit(play.loop, EXIT_FAILURE);
}

static void make_jobs(char *burn, char *board) {
    play.jobs = NEW_ARRAY(PlayedJob, play.trace.count);
    play.requests = NEW_ARRAY(PlayedRequest, play.trace.request_count + 1);
    for (size_t i = 0; i < play.trace.count; i++) {
        const TraceJob *traced = &play.trace.jobs[i];
        if (traced->closed_at == USEC_NEVER)
            errx(EXIT_FAILURE, "line %u: the job's window never closes", traced->line);
        PlayedRequest *request = &play.requests[traced->request];
        play.jobs[i] = (PlayedJob){
            .traced = traced,
            .argv = {burn, string_format("%.6f", usec_to_seconds(traced->run_usec)), board,
                     string_format("%zu", i)},
            .earlier = request->last,
        };
        request->near_at = MIN(request->last ? request->near_at : USEC_NEVER, traced->near_at);
        request->in_at = MIN(request->last ? request->in_at : USEC_NEVER, traced->in_at);
        request->last = &play.jobs[i];
    }
}

static void make_board(const char *path) {
    size_t size = play.trace.count * sizeof(BoardEntry);
    CLEANUP(closep) int fd = open(path, O_RDWR | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    if (fd < 0 || ftruncate(fd, (off_t)size) < 0)
        err(EXIT_FAILURE, "%s", path);
    const BoardEntry *entries = mmap(NULL, size, PROT_READ, MAP_SHARED, fd, 0);
    if (entries == MAP_FAILED)
        err(EXIT_FAILURE, "%s", path);
    for (size_t i = 0; i < play.trace.count; i++)
        play.jobs[i].entry = &entries[i];
}

static void add_event(usec_t at, Verb verb, PlayedJob *job) {
    GROW(play.events, play.event_count);
    play.events[play.event_count++] = (Event){at, verb, job, 1};
}

static int event_compare(const void *first, const void *second) {
    const Event *a = first, *b = second;
    return COMPARE(a->at, b->at) ?: COMPARE(a->verb, b->verb) ?: COMPARE(a->job, b->job);
}

/* Jobs that a request submits at one time are one event. */
static void make_events(void) {
    for (PlayedJob *job = play.jobs; job < play.jobs + play.trace.count; job++) {
        usec_t at = job->traced->terms.submitted_at;
        if (job > play.jobs && job->earlier == job - 1 && at == job->earlier->traced->terms.submitted_at)
            play.events[play.event_count - 1].count++;
        else
            add_event(at, VERB_SUBMIT, job);
    }
    for (uint32_t i = 1; i <= play.trace.request_count; i++) {
        const PlayedRequest *request = &play.requests[i];
        usec_t closed_at = request->last->traced->closed_at;
        if (request->near_at < MIN(request->in_at, closed_at))
            add_event(request->near_at, VERB_NEAR, request->last);
        if (request->in_at < closed_at)
            add_event(request->in_at, VERB_IN, request->last);
        add_event(closed_at, VERB_CLOSED, request->last);
    }
    qsort(play.events, play.event_count, sizeof(Event), event_compare);
}

static int on_event(sd_event_source *timer, uint64_t due, void *userdata) {
    const Event *event = &play.events[play.played++];
    play.lag_sum += clock_usec(CLOCK_MONOTONIC) - (usec_t)due;
    if (event->verb == VERB_SUBMIT)
        play.queue->submit(event->job, event->count);
    else
        play.queue->set_proximity(event->job, proximities[event->verb]);
    if (play.played == play.event_count)
        return sd_event_exit(play.loop, EXIT_SUCCESS);
    sd_event_source_set_time(timer, play.start + play.events[play.played].at);
    return sd_event_source_set_enabled(timer, SD_EVENT_ONESHOT);
}

static int on_signal(sd_event_source *source, const struct signalfd_siginfo *info, void *userdata) {
    return sd_event_exit(play.loop, EXIT_INTERRUPTED);
}

static void stop_on(int signal) {
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, signal);
    sigprocmask(SIG_BLOCK, &set, NULL);
    if (sd_event_add_signal(play.loop, NULL, signal, on_signal, NULL) < 0)
        errx(EXIT_FAILURE, "cannot watch for signals");
}

/* The trace's own times count, however late the queue was told. */
static bool is_in_time(const PlayedJob *job) {
    return job->entry->finished > 0 && job->entry->finished - play.start <= job->traced->closed_at;
}

static void print_outcome(void) {
    size_t requests = 0, served = 0, needed = 0, useful = 0;
    usec_t busy = 0;
    for (uint32_t i = 1; i <= play.trace.request_count; i++) {
        size_t wanted = 0, delivered = 0;
        for (const PlayedJob *job = play.requests[i].last; job; job = job->earlier) {
            busy += job->entry->cpu_usec;
            wanted += trace_job_is_needed(job->traced);
            delivered += trace_job_is_needed(job->traced) && is_in_time(job);
        }
        requests += wanted > 0;
        served += wanted > 0 && delivered == wanted;
        needed += wanted;
        useful += delivered;
    }
    printf("{\"requests\": %zu, \"served\": %zu, \"needed\": %zu, \"useful\": %zu, \"busy_cpu_s\": %.3f, "
           "\"mean_lag_s\": %.6f}\n",
           requests, served, needed, useful, usec_to_seconds(busy),
           usec_to_seconds(play.lag_sum) / (double)play.event_count);
}

int main(int argc, char **argv) {
    if (argc != 5 || !(streq(argv[1], nigh_queue.name) || streq(argv[1], tsp_queue.name)))
        errx(EXIT_FAILURE, "usage: play nigh|tsp TRACE BURN BOARD");
    play.queue = streq(argv[1], nigh_queue.name) ? &nigh_queue : &tsp_queue;
    trace_read_or_exit(argv[2], &play.trace);
    make_jobs(argv[3], argv[4]);
    make_board(argv[4]);
    make_events();

    if (sd_event_new(&play.loop) < 0)
        errx(EXIT_FAILURE, "cannot make an event loop");
    stop_on(SIGINT);
    stop_on(SIGTERM);
    stop_on(SIGHUP);
    play.queue->open(play.loop);
    play.start = clock_usec(CLOCK_MONOTONIC);
    int r = sd_event_add_time(play.loop, NULL, CLOCK_MONOTONIC, play.start + play.events[0].at, 1, on_event,
                              NULL);
    if (r >= 0)
        r = sd_event_loop(play.loop);
    play.queue->close(play.jobs, play.trace.count);
    if (r == EXIT_SUCCESS)
        print_outcome();
    return r < 0 ? EXIT_FAILURE : r;
}
