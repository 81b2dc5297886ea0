#include "cli/progress.h"

#include <inttypes.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/timerfd.h>

#include "base/text.h"
#include "cli/record.h"
#include "format/report_text.h"

#define REDRAW_USEC (250 * USEC_PER_MSEC)
#define SILENCE_SEC 5
#define BAR_WIDTH_MAX 30
#define BAR_WIDTH_MIN 5
#define USUAL_COLUMNS 80
/* Fewer ends than this say little about the pace. */
#define PACE_ENDS_LEAST 3
#define ERASE_REST "\033[K"

typedef struct Bar {
    usec_t begun_at; /* 0 until the first reading */
    int64_t remaining_then;
    bool drawn;
} Bar;

static double last_start_s(const json_t *progress) {
    return json_number_value(json_object_get(progress, "last_start_s"));
}

static ShortText format_left(double seconds) {
    return format_duration(((usec_t)MIN(seconds, usec_to_seconds(DURATION_MAX_USEC)) + 1) * USEC_PER_SEC);
}

/* The agent's prediction if it has one, else by the pace so far. Negative if neither says. */
static double seconds_left(const Bar *bar, const json_t *progress, usec_t now) {
    if (json_is_number(json_object_get(progress, "left_s")))
        return json_number_value(json_object_get(progress, "left_s"));
    int64_t remaining = record_integer(progress, "remaining"), ends = bar->remaining_then - remaining;
    if (ends < PACE_ENDS_LEAST || record_integer(progress, "running") == 0 || last_start_s(progress) > 0)
        return -1;
    return usec_to_seconds(now - bar->begun_at) * (double)remaining / (double)ends;
}

static char *describe(const Bar *bar, const json_t *progress, usec_t now) {
    int64_t count = record_integer(progress, "count"), failed = record_integer(progress, "unsuccessful");
    double seconds = seconds_left(bar, progress, now);
    double start_s = last_start_s(progress);
    CLEANUP(freep) char *failures = failed > 0 ? string_format(", %" PRId64 " not done", failed) : NULL;
    CLEANUP(freep)
    char *left = seconds >= 0  ? string_format(", about %s left", format_left(seconds).text)
                 : start_s > 0 ? string_format(", the last start is in %s", format_left(start_s).text)
                               : NULL;
    const char *text = record_text(json_object_get(progress, "progress"), "text");
    CLEANUP(freep) char *said = text ? string_format(": %s", text) : NULL;
    if (count == 1 && report_percent(progress) >= 0)
        return string_format("%d%%%s%s", report_percent(progress),
                             record_integer(progress, "running") == 0 ? ", frozen"
                             : left && report_percent(progress) < 100 ? left
                                                                      : "",
                             said ?: "");
    return string_format("%" PRId64 "/%" PRId64 " ended%s, %" PRId64 " running%s%s",
                         count - record_integer(progress, "remaining"), count, failures ?: "",
                         record_integer(progress, "running"), left ?: "", said ?: "");
}

/* A line that wraps could not be drawn over. */
static void cut_to_width(char *text, size_t columns) {
    for (size_t length = strlen(text); text_width(text) > columns; text[length] = '\0')
        while ((text[--length] & 0xc0) == 0x80)
            ;
}

static void draw(Bar *bar, const json_t *progress) {
    int64_t count = record_integer(progress, "count"), remaining = record_integer(progress, "remaining");
    usec_t now = clock_usec(CLOCK_MONOTONIC);
    if (count == 0)
        return;
    if (bar->begun_at == 0)
        *bar = (Bar){now, remaining};
    /* In the background it would write over the shell's prompt. */
    bar->drawn = tcgetpgrp(STDERR_FILENO) == getpgrp();
    if (!bar->drawn)
        return;
    struct winsize size = {};
    ioctl(STDERR_FILENO, TIOCGWINSZ, &size);
    int columns = (size.ws_col ?: USUAL_COLUMNS) - 1,
        width = CLAMP(columns / 4, BAR_WIDTH_MIN, BAR_WIDTH_MAX);
    char cells[BAR_WIDTH_MAX + 1] = {};
    double done = (double)(count - remaining) + json_number_value(json_object_get(progress, "partly_done"));
    for (int i = 0; i < width; i++)
        cells[i] = i < (int)(width * done / (double)count) ? '#' : '-';
    CLEANUP(freep) char *text = describe(bar, progress, now);
    CLEANUP(freep) char *line = string_format("[%s] %s", cells, text);
    CLEANUP(freep) char *shown = text_printable(line);
    cut_to_width(shown, (size_t)columns);
    fprintf(stderr, "\r%s" ERASE_REST, shown);
}

typedef struct Wait {
    Client *client;
    const json_t *request;
    usec_t timeout_usec, deadline;
    int timer;
    bool has_bar;
    Bar bar;
} Wait;

static void set_timer(const Wait *wait) {
    usec_t now = clock_usec(CLOCK_MONOTONIC),
           at = MIN(wait->deadline, wait->has_bar ? now + REDRAW_USEC : USEC_NEVER);
    at = MAX(at, now + USEC_PER_MSEC);
    timerfd_settime(wait->timer, TFD_TIMER_ABSTIME,
                    &(struct itimerspec){.it_value = {at / USEC_PER_SEC, at % USEC_PER_SEC * 1000}}, NULL);
}

/* The agent has the last word on whether the time was enough, so that a timeout of 0 only looks. */
static int check_deadline(const Wait *wait, const json_t *progress, Error *error) {
    int64_t remaining = record_integer(progress, "remaining"), count = record_integer(progress, "count");
    if (remaining == 0 || clock_usec(CLOCK_MONOTONIC) < wait->deadline)
        return 0;
    if (record_text(progress, "problem"))
        return error_set(error, ETIME, "the time is up, and the fleet's jobs cannot be followed: %s",
                         record_text(progress, "problem"));
    if (count == 1)
        return error_set(error, ETIME, "the job has not ended within %s",
                         format_duration(wait->timeout_usec).text);
    return error_set(error, ETIME, "%" PRId64 " of %" PRId64 " jobs have not ended within %s", remaining,
                     count, format_duration(wait->timeout_usec).text);
}

static int wait_once(Wait *wait, json_t **ret, Error *error) {
    int r = client_send(wait->client, "Wait", wait->request, error);
    while (r >= 0) {
        set_timer(wait);
        r = client_receive(wait->client, wait->timer, ret, error);
        if (r != -EINTR)
            break;
        json_auto_t *progress = NULL;
        r = client_call_with(wait->client, "WaitProgress", (Arguments){"{}"}, &progress, error);
        if (r >= 0)
            r = check_deadline(wait, progress, error);
        if (r >= 0 && wait->has_bar)
            draw(&wait->bar, progress);
    }
    return r;
}

static void on_silence(int signal) {
    static const char message[] = "nigh: the time is up, and the agent does not answer\n";
    _exit(write(STDERR_FILENO, message, sizeof(message) - 1) < 0 ? EXIT_FAILURE : EXIT_TIMED_OUT);
}

/* For an agent that is down or stuck, and so cannot say that the jobs go on. */
static void set_alarm(usec_t timeout_usec) {
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, SIGALRM);
    signal(SIGALRM, on_silence);
    sigprocmask(SIG_UNBLOCK, &set, NULL);
    alarm((unsigned)(timeout_usec / USEC_PER_SEC) + SILENCE_SEC);
}

int wait_with_progress(Client *client, const json_t *request, usec_t timeout_usec, json_t **ret,
                       Error *error) {
    bool has_bar = isatty(STDERR_FILENO) && !streq(getenv("TERM") ?: "dumb", "dumb"),
         has_timeout = timeout_usec != USEC_NEVER;
    if (!has_bar && !has_timeout)
        return client_call_patiently(client, "Wait", request, ret, error);
    CLEANUP(closep) int timer = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC);
    if (timer < 0)
        return error_errno(error, -errno, "cannot make a timer");
    Wait wait = {client,       request,
                 timeout_usec, has_timeout ? clock_usec(CLOCK_MONOTONIC) + timeout_usec : USEC_NEVER,
                 timer,        has_bar};
    if (has_timeout)
        set_alarm(timeout_usec);
    int r;
    do
        r = wait_once(&wait, ret, error);
    while (r == -ECONNRESET && (r = client_reconnect(client, error)) >= 0);
    if (has_timeout)
        alarm(0);
    if (wait.bar.drawn)
        fputs("\r" ERASE_REST, stderr);
    return r;
}
