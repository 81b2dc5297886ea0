#include "cli/progress.h"

#include <inttypes.h>
#include <sys/ioctl.h>
#include <sys/timerfd.h>

#include "cli/record.h"

#define REDRAW_NSEC 250000000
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
    return string_format("%" PRId64 "/%" PRId64 " ended%s, %" PRId64 " running%s",
                         count - record_integer(progress, "remaining"), count, failures ?: "",
                         record_integer(progress, "running"), left ?: "");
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
    for (int i = 0; i < width; i++)
        cells[i] = i < width * (count - remaining) / count ? '#' : '-';
    CLEANUP(freep) char *text = describe(bar, progress, now);
    CLEANUP(freep) char *line = string_format("[%s] %s", cells, text);
    fprintf(stderr, "\r%.*s" ERASE_REST, columns, line);
}

static int wait_once(Client *client, const json_t *request, int timer, Bar *bar, json_t **ret, Error *error) {
    int r = client_send(client, "Wait", request, error);
    while (r >= 0) {
        timerfd_settime(timer, 0, &(struct itimerspec){.it_value.tv_nsec = REDRAW_NSEC}, NULL);
        r = client_receive(client, timer, ret, error);
        if (r != -EINTR)
            break;
        json_auto_t *progress = NULL;
        r = client_call_with(client, "WaitProgress", (Arguments){"{}"}, &progress, error);
        if (r >= 0)
            draw(bar, progress);
    }
    return r;
}

int wait_with_progress(Client *client, const json_t *request, json_t **ret, Error *error) {
    if (!isatty(STDERR_FILENO) || streq(getenv("TERM") ?: "dumb", "dumb"))
        return client_call_patiently(client, "Wait", request, ret, error);
    CLEANUP(closep) int timer = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC);
    if (timer < 0)
        return error_errno(error, -errno, "cannot make a timer");
    Bar bar = {};
    int r;
    do
        r = wait_once(client, request, timer, &bar, ret, error);
    while (r == -ECONNRESET && (r = client_reconnect(client, error)) >= 0);
    if (bar.drawn)
        fputs("\r" ERASE_REST, stderr);
    return r;
}
