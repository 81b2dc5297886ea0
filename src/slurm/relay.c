#include "slurm/relay.h"

#include <sys/signalfd.h>

/* Linux has 31 real-time signals, which is ten for each audience. */
static const int relayed[] = {SIGHUP,  SIGINT,  SIGQUIT, SIGUSR1, SIGUSR2,
                              SIGALRM, SIGTERM, SIGCONT, SIGSTOP, SIGURG};
#define RELAYED_COUNT ((int)COUNT_OF(relayed))

int relay_encode(Relay relay, Error *error) {
    for (int i = 0; i < RELAYED_COUNT; i++) {
        if (relayed[i] != relay.signal)
            continue;
        /* The launcher cannot catch SIGSTOP, and takes SIGTERM for the end that every process is told of. */
        if (relay.audience == AUDIENCE_SCRIPT && relay.signal != SIGSTOP && relay.signal != SIGTERM)
            return relay.signal;
        return SIGRTMIN + (int)relay.audience * RELAYED_COUNT + i;
    }
    return error_set(
        error, ENOTSUP,
        "signal %d is not supported; use HUP, INT, QUIT, USR1, USR2, ALRM, TERM, CONT, STOP or URG",
        relay.signal);
}

Relay relay_decode(int received) {
    int code = received - SIGRTMIN;
    return code < 0 ? (Relay){received, AUDIENCE_SCRIPT}
                    : (Relay){relayed[code % RELAYED_COUNT], (Audience)(code / RELAYED_COUNT)};
}

int relays_catch(sigset_t *ret_earlier_mask, Error *error) {
    sigset_t caught;
    sigemptyset(&caught);
    sigaddset(&caught, SIGCHLD);
    sigaddset(&caught, SIGPIPE);
    for (int i = 0; i < RELAYED_COUNT; i++)
        sigaddset(&caught, relayed[i]);
    for (int code = 0; code < (AUDIENCE_ALL + 1) * RELAYED_COUNT; code++)
        sigaddset(&caught, SIGRTMIN + code);
    signal(SIGCHLD, SIG_DFL);
    sigprocmask(SIG_BLOCK, &caught, ret_earlier_mask);
    sigdelset(&caught, SIGPIPE);
    int fd = signalfd(-1, &caught, SFD_CLOEXEC | SFD_NONBLOCK);
    return fd < 0 ? error_errno(error, -errno, "cannot catch signals") : fd;
}
