/* Usage: play nigh|tsp BURN BOARD <EVENTS
 * Plays a trace in real time, with the program BURN as every job, and prints what came of it as JSON.
 * BOARD is a file to make. The events are in the order of time, and jobs are numbered from 0 as submitted:
 *     SECONDS NUMBER submit SUBJECT KIND RUNTIME
 *     SECONDS NUMBER near|in|closed */
#include <err.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/mman.h>

#include "base/memory.h"
#include "format/units.h"
#include "queue.h"

#define EXIT_INTERRUPTED 130

typedef struct Event {
    usec_t at;
    size_t job;
    char verb[8];
} Event;

static struct {
    const Queue *queue;
    sd_event *loop;
    PlayedJob *jobs;
    Event *events;
    size_t job_count, event_count, played;
    usec_t start, lag_sum;
} play;

void play_fail(const char *what, const char *why) {
    warnx("%s: %s", what, why);
    sd_event_exit(play.loop, EXIT_FAILURE);
}

static void read_event(const char *line, char *burn, char *board) {
    Event event = {};
    char at[32], number[32], subject[64], kind[64], runtime[32];
    int64_t job;
    Error error;
    int words = sscanf(line, "%31s %31s %7s %63s %63s %31s", at, number, event.verb, subject, kind, runtime);
    bool submits = streq(event.verb, "submit");
    int64_t next = (int64_t)play.job_count;
    if (words != (submits ? 6 : 3) || parse_duration(at, &event.at, &error) < 0 ||
        parse_integer(number, submits ? next : 0, submits ? next : next - 1, &job, &error) < 0)
        errx(EXIT_FAILURE, "line %zu is not an event", play.event_count + 1);
    event.job = (size_t)job;
    GROW(play.events, play.event_count);
    play.events[play.event_count++] = event;
    if (!submits)
        return;
    GROW(play.jobs, play.job_count);
    play.jobs[play.job_count++] = (PlayedJob){
        .subject = string_copy(subject),
        .kind = string_copy(kind),
        .argv = {burn, string_copy(runtime), board, string_copy(number)},
    };
}

static void make_board(const char *path) {
    size_t size = play.job_count * sizeof(BoardEntry);
    CLEANUP(closep) int fd = open(path, O_RDWR | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    if (fd < 0 || ftruncate(fd, (off_t)size) < 0)
        err(EXIT_FAILURE, "%s", path);
    const BoardEntry *entries = mmap(NULL, size, PROT_READ, MAP_SHARED, fd, 0);
    if (entries == MAP_FAILED)
        err(EXIT_FAILURE, "%s", path);
    for (size_t i = 0; i < play.job_count; i++)
        play.jobs[i].entry = &entries[i];
}

static int on_event(sd_event_source *timer, uint64_t due, void *userdata) {
    const Event *event = &play.events[play.played++];
    PlayedJob *job = &play.jobs[event->job];
    play.lag_sum += clock_usec(CLOCK_MONOTONIC) - (usec_t)due;
    if (streq(event->verb, "submit"))
        play.queue->submit(job);
    else
        play.queue->set_proximity(job, event->verb);

    /* The trace's own times count, however late the queue was told. */
    if (streq(event->verb, "in") || (streq(event->verb, "closed") && job->needed_by))
        job->needed_by = (usec_t)due;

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

static void print_outcome(void) {
    size_t needed = 0, useful = 0;
    usec_t busy = 0;
    for (size_t i = 0; i < play.job_count; i++) {
        const PlayedJob *job = &play.jobs[i];
        busy += job->entry->cpu_usec;
        needed += job->needed_by > 0;
        useful += job->entry->finished > 0 && job->entry->finished <= job->needed_by;
    }
    printf("{\"jobs\": %zu, \"needed\": %zu, \"useful\": %zu, \"busy_cpu_s\": %.3f, \"mean_lag_s\": %.6f}\n",
           play.job_count, needed, useful, usec_to_seconds(busy),
           usec_to_seconds(play.lag_sum) / (double)play.event_count);
}

int main(int argc, char **argv) {
    if (argc != 4 || !(streq(argv[1], nigh_queue.name) || streq(argv[1], tsp_queue.name)))
        errx(EXIT_FAILURE, "usage: play nigh|tsp BURN BOARD <EVENTS");
    play.queue = streq(argv[1], nigh_queue.name) ? &nigh_queue : &tsp_queue;
    for (char line[256]; fgets(line, sizeof line, stdin);)
        read_event(line, argv[2], argv[3]);
    if (play.event_count == 0)
        errx(EXIT_FAILURE, "there are no events");
    make_board(argv[3]);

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
    play.queue->close(play.jobs, play.job_count);
    if (r == EXIT_SUCCESS)
        print_outcome();
    return r < 0 ? EXIT_FAILURE : r;
}
