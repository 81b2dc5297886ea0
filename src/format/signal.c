#include "format/signal.h"

#include <ctype.h>
#include <signal.h>
#include <strings.h>

#include "base/memory.h"
#include "format/units.h"

const char *const signal_scope_names[] = {
    [SIGNAL_TO_GROUP] = "group", [SIGNAL_TO_MAIN] = "main", [SIGNAL_TO_ALL] = "all", NULL};

/* RTMIN, RTMIN+2 or RTMAX-1; otherwise 0. */
static int real_time_number(const char *name) {
    bool from_first = strncasecmp(name, "RTMIN", 5) == 0;
    if (!from_first && strncasecmp(name, "RTMAX", 5) != 0)
        return 0;
    int64_t distance = 0;
    if (name[5] && (name[5] != (from_first ? '+' : '-') ||
                    parse_integer(name + 6, 0, SIGRTMAX - SIGRTMIN, &distance, &(Error){}) < 0))
        return 0;
    return from_first ? SIGRTMIN + (int)distance : SIGRTMAX - (int)distance;
}

static int number_of(const char *name) {
    int64_t given = 0;
    if (isdigit((unsigned char)*name))
        return parse_integer(name, 1, SIGRTMAX, &given, &(Error){}) < 0 ? 0 : (int)given;
    name += strncasecmp(name, "SIG", 3) == 0 ? 3 : 0;
    for (int number = 1; number < SIGRTMIN; number++)
        if (sigabbrev_np(number) && strcasecmp(name, sigabbrev_np(number)) == 0)
            return number;
    /* The C library calls it POLL, and `kill -l` does not. */
    return strcasecmp(name, "IO") == 0 ? SIGIO : real_time_number(name);
}

int signal_parse(const char *text, int *ret, Error *error) {
    int number = number_of(text);
    if (number == 0)
        return error_set(error, EINVAL, "\"%s\" is not a signal; give a name such as USR1, or 1 to %d",
                         format_excerpt(text).text, SIGRTMAX);
    *ret = number;
    return 0;
}

int job_signal_parse(const char *text, JobSignal *ret, Error *error) {
    const char *colon = strchr(text, ':');
    CLEANUP(freep) char *prefix = colon ? must(strndup(text, (size_t)(colon - text))) : NULL;
    int scope = SIGNAL_TO_ALL, number = 0;
    if ((prefix && parse_choice(prefix, signal_scope_names, &scope, error) < 0) ||
        signal_parse(colon ? colon + 1 : text, &number, error) < 0)
        return -EINVAL;
    *ret = (JobSignal){number, (SignalScope)scope};
    return 0;
}

int timeout_signal_parse(const char *text, TimeoutSignal *ret, Error *error) {
    const char *at = strchr(text, '@');
    if (!at)
        return error_set(error, EINVAL, "say how long before the timeout to send it, as in USR1@5m");
    CLEANUP(freep) char *name = must(strndup(text, (size_t)(at - text)));
    TimeoutSignal warning = {};
    if (job_signal_parse(name, &warning.signal, error) < 0 ||
        parse_duration(at + 1, &warning.before_usec, error) < 0)
        return -EINVAL;
    /* The job would stand still, or be gone, with no chance to act on it. */
    if (warning.signal.number == SIGKILL || warning.signal.number == SIGSTOP)
        return error_set(error, EINVAL, "a job cannot catch %s, so it is no warning",
                         sigabbrev_np(warning.signal.number));
    *ret = warning;
    return 0;
}

bool signal_asks_to_end(int number) {
    return number == SIGHUP || number == SIGINT || number == SIGQUIT || number == SIGTERM;
}
